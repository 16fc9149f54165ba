// The server renders all the HTML. This script fetches the same pages again and
// carries the differences over, so it never turns text into markup itself.

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

// A timeline that is followed past this many rows starts again from its tail.
const maxRows = 1500;

// The link gives the token in the fragment. Unlike the cookie, this storage is not shared with other ports.
const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) localStorage.token = given;

async function load(url) {
  const response = await fetch(url, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(30000) });
  if (!response.ok) throw Object.assign(new Error(response.statusText), { status: response.status });
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function showLink(error) {
  const live = $("main").hasAttribute("data-live");
  const lost = { 401: "Signed out: open the new link", 404: "This job is gone" }[error?.status] ?? "Reconnecting…";
  const words = error ? lost : live ? "Live" : "";
  if ($("#link").textContent !== words) $("#link").textContent = words;
  $("#link").className = error ? "lost" : "live";
}

// morph makes old look like fresh. What stays keeps its focus, selection and folds.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const named = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  let next = old.firstChild;
  const dropNext = () => {
    const gone = next;
    next = next.nextSibling;
    gone.remove();
  };
  for (const child of [...fresh.childNodes]) {
    while (next?.id && !wanted.has(next.id)) dropNext();
    const twin = child.id ? named.get(child.id) : !next?.id && next?.nodeName === child.nodeName && next;
    if (twin) morph(twin, child);
    if (twin && twin === next) next = next.nextSibling;
    else old.insertBefore(twin || child, next);
  }
  while (next) dropNext();
}

// tidy joins what the log keeps apart: a tool's start and result, a message's
// fragments, and a sub-agent and the call that started it.
function tidy() {
  const open = new Map();
  const subjects = new Map();
  for (const row of $$(".timeline > .entry")) {
    const { call, phase, actor, fragment } = row.dataset;
    const before = row.previousElementSibling;
    if (subjects.get(actor)) $(".actor", row).textContent = subjects.get(actor);
    row.classList.toggle("same-actor", !!actor && before?.dataset.actor === actor);
    if (phase === "result" && open.has(call)) {
      const start = open.get(call);
      for (const part of [".verdict", ".output"]) $(part, start).replaceWith($(part, row));
      start.dataset.phase = "whole";
      open.delete(call);
      row.remove();
    } else if (call) {
      if (phase === "start") open.set(call, row);
      subjects.set(call, $("summary code", row).textContent);
    } else if (fragment === "" && before?.dataset.fragment === "" && before.classList[1] === row.classList[1] && before.dataset.actor === actor) {
      $(".prose", before).append(...$(".prose", row).childNodes);
      row.remove();
    }
  }
}

let latest = 0;

async function refresh() {
  const turn = ++latest;
  const url = new URL(location);
  const timeline = $(".timeline");
  const atEnd = () => scrollY > 0 && innerHeight + scrollY >= document.documentElement.scrollHeight - 120;
  const restart = timeline?.childElementCount > maxRows && (atEnd() || scrollY === 0);
  if (timeline) url.search = restart ? "" : `?after=${timeline.dataset.last}`;
  let page;
  try {
    page = await load(url);
  } catch (error) {
    return showLink(error);
  }
  if (turn !== latest) return;
  const follow = timeline && atEnd();
  const focused = document.activeElement;
  if (timeline) {
    const fresh = $(".timeline", page);
    if (restart) timeline.replaceChildren();
    // While someone reads further up, a full timeline waits, unless the job has ended.
    if (timeline.childElementCount <= maxRows || !$("main[data-live]", page)) {
      timeline.append(...fresh.children);
      timeline.dataset.last = fresh.dataset.last;
      tidy();
    }
  }
  morph($("main"), $("main", page));
  document.title = page.title;
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  if (follow) scrollTo(0, document.documentElement.scrollHeight);
  showFailures();
  showLink();
}

// showFailures scrolls each check's output, once, to the line that the server has marked.
const scrolled = new WeakSet();
function showFailures() {
  for (const mark of $$("mark.failure").filter((mark) => !scrolled.has(mark))) {
    scrolled.add(mark);
    mark.parentElement.scrollTop = mark.offsetTop - mark.parentElement.clientHeight / 4;
  }
}

// runsAgain reports whether the page's job is no longer as it was when it ended.
async function runsAgain() {
  const { watch, finished } = $("main").dataset;
  const response = watch && (await fetch(watch).catch(() => null));
  if (!response) return false;
  return !response.ok || (await response.json().catch(() => ({ finished }))).finished !== finished;
}

async function keepFresh() {
  const began = performance.now();
  if (!document.hidden && ($("main[data-live]") || (await runsAgain()))) await refresh();
  // A slow answer is asked for less often.
  setTimeout(keepFresh, Math.min(10000, Math.max($("[data-live] .timeline") ? 500 : 1000, 5 * (performance.now() - began))));
}

function filter(changes) {
  const url = new URL(location);
  for (const [name, value] of Object.entries({ ...changes, cursor: "" })) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
  refresh();
}

async function showMore(link) {
  const gap = link.closest(".gap");
  if (gap.ariaBusy) return;
  gap.ariaBusy = "true";
  try {
    const pieces = [...$("#pieces", await load(link.href)).children];
    gap.replaceWith(...pieces);
    const [first] = pieces;
    const before = first?.previousElementSibling;
    if (first?.dataset.path && first.dataset.path === before?.dataset.path) {
      $(".lines", before).append(...$(".lines", first).children);
      first.remove();
    }
    tidy();
    $("[data-more]")?.focus({ preventScroll: true });
  } catch (error) {
    gap.ariaBusy = null;
    showLink(error);
  }
}

// wayBack returns the list, and the row in it, from which this page was opened.
function wayBack() {
  const { from } = $("#back").dataset;
  return sessionStorage[from] ? `${sessionStorage[from]}#${from}` : "/";
}

const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

const deliveries = {
  steered: "The agent gets the message within its turn.",
  queued: "The agent gets the message when its turn ends.",
  interrupted: "The agent was interrupted, and goes on with the message.",
};

function leave(address, words) {
  sessionStorage.told = words;
  location.assign(address);
}

const restored = (did, none) => ({ changes, dir, notes = [] }) =>
  tell("done", changes.length ? `${did} ${count(changes.length, "file")} in ${dir}.` : `${none} in ${dir}.`, ...notes);
const sent = ({ delivery }) => tell("done", deliveries[delivery]);
const resumed = ({ job }) => leave(`/jobs/${job}`, `This job goes on with the session of job ${$(".crumbs > code").textContent}.`);
// A batch's page goes with its last job.
const deleted = async ({ job }) => leave(await load(wayBack()).then(wayBack, () => "/"), `Deleted job ${job}.`);

// outcomes has, by a button's id, what to do with the answer of its route.
const outcomes = {
  send: sent,
  interrupt: sent,
  answer: resumed,
  resume: resumed,
  "follow-up": resumed,
  apply: restored("Applied the changes to", "The changes were already"),
  redo: restored("Made the changes again to", "The changes were already"),
  undo: restored("Took back the changes to", "There was nothing to take back"),
  "pull-request": ({ pull_request }) => tell("done", `The pull request is ${pull_request}`),
  delete: deleted,
  discard: deleted,
  cancel: () => tell("done", "The job was told to stop."),
  "continue-flow": () => tell("done", "The flow was continued, in this server."),
  continue: () => tell("done", "The batch was continued, in this server."),
  retry: () => tell("done", "The failed jobs were queued again, in this server."),
  "cancel-batch": ({ cancelled }) => tell("done", `Cancelled ${count(cancelled, "job")}.`),
};

function tell(tone, ...paragraphs) {
  const told = $("#told");
  told.className = `card pad outcome ${tone}`;
  told.replaceChildren(...paragraphs.filter(Boolean).map((textContent) => Object.assign(document.createElement("p"), { textContent, className: "sentence" })));
  told.scrollIntoView({ block: "nearest" });
}

function disarm(button) {
  button.classList.remove("armed");
  button.textContent = button.dataset.label;
}

// A button that asks is armed by the first press. For a moment it then takes no other, which would be a double click.
function press(button, event) {
  if (button.ariaDisabled || event.detail > 1) return;
  if (!button.dataset.asks || button.matches(".armed")) return act(button);
  button.dataset.label = button.textContent;
  button.textContent = button.dataset.asks;
  button.classList.add("armed");
  button.focus();
  button.ariaDisabled = "true";
  setTimeout(() => (button.ariaDisabled = null), 500);
}

async function act(button) {
  const box = button.closest("#composer") && $("#text");
  if (box && button.id !== "resume" && !box.value.trim()) return box.focus();
  let body = box && { text: box.value, ...(button.id === "interrupt" && { now: true }) };
  if (button.id === "continue-flow" && $("#variables")) {
    const inputs = $$("#variables input");
    if (!inputs.every((input) => input.reportValidity())) return;
    body = { env: inputs.map((input) => input.name + input.value) };
  }
  button.ariaDisabled = button.ariaBusy = "true";
  try {
    const response = await fetch(button.dataset.route, {
      method: button.dataset.method ?? "POST",
      headers: localStorage.token ? { Authorization: `Bearer ${localStorage.token}` } : {},
      body: body && JSON.stringify(body),
    });
    const answer = await response.json();
    if (response.ok && box) box.value = "";
    if (response.ok) await outcomes[button.id](answer);
    else refused(button, response.status, answer.cause);
  } catch {
    tell("failed", "The server did not answer, so this may or may not have been done.");
  }
  button.ariaDisabled = button.ariaBusy = null;
  if (button.matches(".armed")) disarm(button);
  if (!sessionStorage.told) refresh();
}

function refused(button, status, cause) {
  if (status === 401) return tell("failed", "This browser does not have the token. Open the link that reins serve printed, and try again.");
  tell("failed", cause.message, cause.hint);
  if (button.id !== "delete" || cause.code !== "dirty_scope") return;
  const discard = Object.assign(document.createElement("button"), { id: "discard", textContent: "Delete it with its work" });
  Object.assign(discard.dataset, { route: `${button.dataset.route}?force=true`, method: "DELETE", asks: "Really lose the work?" });
  $("#told").append(discard);
}

function move(step) {
  const stops = $$("[data-stop]");
  const at = stops.indexOf(document.activeElement);
  const next = at < 0 ? stops.find((stop) => stop.getBoundingClientRect().top >= 0) : stops[at + step];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

let typing;
addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  if (target.form?.id === "filters") typing = setTimeout(() => filter(Object.fromEntries(new FormData(target.form))), 120);
});

addEventListener("submit", (event) => {
  event.preventDefault();
  move(1);
});

addEventListener("focusout", ({ target }) => {
  if (target.matches(".armed")) disarm(target);
});

addEventListener("click", (event) => {
  const target = event.target.closest("[data-more], [data-route], [data-file], #back, a[id^=job-]");
  if (!target || event.metaKey || event.ctrlKey || event.shiftKey) return;
  if (target.id.startsWith("job-")) {
    sessionStorage[target.id] = location.pathname + location.search;
    return;
  }
  if (target.id === "back") location.assign(wayBack());
  else if (target.dataset.file) {
    const shown = $$(".diff").find((diff) => diff.dataset.path === target.dataset.file);
    if (!shown) return;
    shown.scrollIntoView();
    $("h2", shown).focus({ preventScroll: true });
  } else if (target.dataset.route) press(target, event);
  else showMore(target);
  event.preventDefault();
});

addEventListener("keydown", (event) => {
  const { target } = event;
  if (target.matches("textarea")) {
    if (event.key === "Escape") target.blur();
    if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) $("#composer button").click();
    return;
  }
  if (event.metaKey || event.ctrlKey || event.altKey) return;
  const keys = target.matches("input")
    ? { Escape: () => target.blur(), ArrowDown: () => move(1) }
    : {
        j: () => move(1),
        k: () => move(-1),
        "/": () => $("#q")?.focus(),
        t: () => $("#to-timeline")?.click(),
        c: () => $("#to-changes")?.click(),
        Escape: () => (target.matches(".armed") ? target.blur() : $("#back")?.click()),
        // Elsewhere the arrows go on scrolling.
        ...(target.matches("[data-stop]") && { ArrowDown: () => move(1), ArrowUp: () => move(-1) }),
      };
  if (keys[event.key] && !target.matches("select")) {
    event.preventDefault();
    keys[event.key]();
  }
});

document.addEventListener("visibilitychange", () => !document.hidden && $("main[data-live]") && refresh());

if (given || location.hash.startsWith("#job-")) {
  document.getElementById(location.hash.slice(1))?.focus();
  history.replaceState(null, "", location.pathname + location.search);
}
if (sessionStorage.told && $("#told")) tell("done", sessionStorage.told);
delete sessionStorage.told;
tidy();
showFailures();
showLink();
setTimeout(keepFresh, 500);
