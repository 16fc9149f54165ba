package web_test

import (
	"errors"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/job"
)

const markup = `<script>window.ran=1</script><img src=x onerror=window.ran=1>`

// hostile posts a job with markup in its prompt, name, messages, tools, files and cause.
func (s *site) hostile() string {
	k := newTask(s.t, repository(s.t), `init '`+markup+`'; say '`+markup+`'; tool '`+markup+`'; tooldone
echo '`+markup+`' >'"><img src=x onerror=window.ran=1>'; fail '`+markup+`'`)
	k.Prompt, k.Name = markup, "</title>"+markup
	return s.await(s.post(k), job.Failed).ID
}

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	s := serve(t)
	id := s.hostile()
	for _, path := range []string{"/", "/?q=" + url.QueryEscape(`">`+markup), "/jobs/" + id, "/jobs/" + id + "/changes"} {
		contains(t, s.get(path), html.EscapeString(markup), "!<script>window", "!<img src=x")
	}
}

// click returns the page behind the link that follows a part of another page.
func (s *site) click(body, after string) string {
	s.t.Helper()
	match := regexp.MustCompile(regexp.QuoteMeta(after) + ` href="([^"]*)"`).FindStringSubmatch(body)
	if match == nil {
		s.t.Fatalf("no link follows %s in:\n%s", after, body)
	}
	return s.get(must(url.Parse(html.UnescapeString(match[1]))).RequestURI())
}

func TestLinksCarryAnyName(t *testing.T) {
	t.Parallel()
	s := serve(t)
	const name = `z &amp; b=#?%41%"<+`
	dir := filepath.Join(must(filepath.EvalSymlinks(t.TempDir())), name)
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	id, other := s.record(job.Job{Dir: dir, Batch: name}, 0), s.record(job.Job{Dir: filepath.Dir(dir) + "/z ", Batch: "z "}, 0)
	for filter, list := range map[string]string{"dir": s.click(s.get("/jobs/"+id), "<dt>Folder</dt><dd><a"), "batch": s.get("/?batch=" + url.QueryEscape(name))} {
		only := []string{"job-" + id, "!job-" + other, filter + " " + html.EscapeString(name) + " ×"}
		contains(t, list, only...)
		contains(t, s.click(list, `aria-label="Measure"><a`), only...) // The list's own links keep the filter.
		contains(t, s.click(list, `class="narrowing"`), "job-"+id, "job-"+other)
	}

	id = s.await(s.post(newTask(t, repository(t), `echo first >a; echo second >'`+name+`'; result ok`)), job.Done).ID
	changes := s.get("/jobs/" + id + "/changes")
	contains(t, s.click(changes, "<code>a</code></a></li><li><a"), `data-path="`+html.EscapeString(name)+`"`, "<code>second<", "!<code>first<")
}

func TestAnEstimateIsMarkedOnThePageAndInTheMetrics(t *testing.T) {
	t.Parallel()
	s := serve(t)
	task := newTask(t, t.TempDir(), "codex_result ok")
	task.Agent, task.Model = "codex", "gpt-5.5"
	id := s.await(s.post(task), job.Done).ID
	contains(t, s.get("/"), "Spend today</span><b>~$0.0003 est.", "Pale bars", `fill-opacity="0.4"`)
	contains(t, s.get("/jobs/"+id), "~$0.0003 est.")
	contains(t, s.get("/metrics"), `reins_estimated_usd_total{agent="codex"} 0.000255`, `!reins_spend_usd_total{`)
}

func TestTheListTellsUnknownCostFromNone(t *testing.T) {
	t.Parallel()
	s := serve(t)
	contains(t, s.get("/"), "No jobs yet", "<span>Running</span><b>0</b>")
	silent := newTask(t, t.TempDir(), "codex_result ok")
	silent.Agent, silent.Prompt = "codex", "Tidy the Wiki"
	id := s.await(s.post(silent), job.Done).ID
	s.record(job.Job{Rehearsed: true}, 0)
	contains(t, s.get("/"), "cost unknown", "Spend today</span><b>unknown", "!$0", ">rehearsed<")
	contains(t, s.get("/jobs/"+id), "cost unknown", "!$0")

	paid := s.await(s.post(newTask(t, t.TempDir(), "result ok 1.5")), job.Done).ID
	contains(t, s.get("/"), "Spend today</span><b>$1.50+", "2 runs, 1 of unknown cost", `y="0.00" height="100.00"`)
	contains(t, s.get("/?q=wiki+tidy"), "job-"+id, "!job-"+paid)
	contains(t, s.get("/?agent=claude"), "job-"+paid, "!job-"+id)
	contains(t, s.get("/?state=failed"), "No jobs match")
}

// walk follows a page's link to more, and returns the numbers that pattern finds on each page.
func (s *site) walk(path, pattern string, most int) (pages [][]int) {
	more, item := regexp.MustCompile(`class="more" href="([^"]+)"`), regexp.MustCompile(pattern)
	for {
		body := s.get(path)
		var numbers []int
		for _, match := range item.FindAllStringSubmatch(body, -1) {
			numbers = append(numbers, must(strconv.Atoi(match[1])))
		}
		if pages = append(pages, numbers); len(numbers) > most {
			s.t.Fatalf("%s shows %d", path, len(numbers))
		}
		next := more.FindStringSubmatch(body)
		if next == nil {
			return pages
		}
		path = html.UnescapeString(next[1])
	}
}

func TestLongViewsComeInPagesThatLeaveNothingOut(t *testing.T) {
	t.Parallel()
	s := serve(t)
	each := func(what string, pages [][]int, n int) {
		seen := map[int]int{}
		for _, page := range pages {
			for _, number := range page {
				seen[number]++
			}
		}
		for i := 1; i <= n; i++ {
			if seen[i] != 1 {
				t.Fatalf("%s %d is shown %d times", what, i, seen[i])
			}
		}
	}
	for i := range 60 {
		s.record(job.Job{Prompt: "task " + strconv.Itoa(i+1)}, 0)
	}
	each("job", s.walk("/", `<b>task (\d+)`, 50), 60)
	each("match", s.walk("/?q=task", `<b>task (\d+)`, 50), 60)
	each("message", s.walk("/jobs/"+s.record(job.Job{}, 700), `message (\d+)\.`, 300), 700)

	id := s.await(s.post(newTask(t, repository(t), `seq 2000 >big; printf '\0\1' >blob; : >empty
printf 'one\n-- two\nthree' >notes.txt; head -c 900000 /dev/zero | tr '\0' x >'z é"'; result ok`)), job.Done).ID
	each("line", s.walk("/jobs/"+id+"/changes", `<i>(\d+)</i><code>\d+<`, 1000), 2000)
	contains(t, s.get("/jobs/"+id+"/changes?file=blob"), `!data-path="big"`, "Binary file", "Empty file", "No newline at end of file",
		`"removed"><i>2</i><i></i><code>two<`, `"added"><i></i><i>2</i><code><mark>-- </mark>two<`, `data-path="z é&#34;"`, "834.5k more bytes", "!"+strings.Repeat("x", 70_000))
}

func TestAJobsPageTellsItsWholeStory(t *testing.T) {
	t.Parallel()
	s := serve(t)
	reset := time.Now().Add(48 * time.Hour)
	cause := event.Failf(event.UsageLimit, "the week's usage is spent")
	cause.RetryAt = &reset
	result := event.NewResult()
	result.Fail(cause)
	result.Warnings, result.Diagnostic = []string{"a hook failed"}, new("its last words")
	result.Attempts = []event.Attempt{
		{Agent: "claude", Reason: event.ReasonStart, Status: event.Succeeded},
		{Agent: "codex", Reason: event.ReasonFallback, Status: event.Failed, Cause: event.UsageLimit},
	}
	run := must(s.Jobs.Start(job.Job{Kind: "task", Batch: "b1"}))
	run.Record([]event.Event{
		{Kind: event.KindMessage, Subtype: event.SubThought, Text: "hmm"},
		{Kind: event.KindStatus, Subtype: event.SubPlan, Text: "[ ] look"},
		{Kind: event.KindTool, Subtype: event.SubResult, Actor: "t0", Text: "no rule", Tool: &event.Tool{Name: "Bash", Command: "make", ExitCode: new(2)}},
		{Kind: event.KindMessage, Text: "red \x1b[31m \u202etxet"},
	})
	if err := errors.Join(run.Finish(result), s.Jobs.SetLimit(jobstore.Limit{Agent: "codex", Cause: *cause, Until: reset})); err != nil {
		t.Fatal(err)
	}
	contains(t, s.get("/jobs/"+run.ID()), "usage is spent", cause.Hint, reset.Format("2 Jan"), "exit 75", "a hook failed", "its last words",
		"<b>codex</b> fallback", "/batches/b1", "entry thought", "[ ] look", "sub-agent", "exit 2", "no rule", "!\x1b", "!\u202e", `!id="cancel"`)
	contains(t, s.get("/jobs/"+run.ID()+"/changes"), "The changes are unknown")
	contains(t, s.get("/"), "Resets <b>"+reset.Format("Mon 2 Jan"), "<span>Failed</span><b>1</b>")

	refused := s.open(http.MethodGet, "/", nil, "Authorization", "", "Accept", "text/html")
	defer refused.Body.Close()
	contains(t, string(must(io.ReadAll(refused.Body))), "<h1>Unauthorized</h1>", "open the link")
}

func TestTheDiffIsMaskedAndThePatchExact(t *testing.T) {
	t.Parallel()
	s := serve(t)
	// Only the job has the variable, and its stored spec does not have the value.
	k := newTask(t, repository(t), `echo "key=$MY_API_KEY" >conf; result ok`)
	k.Env = append(k.Env, "MY_API_KEY=dummy-value-4711")
	id := s.await(s.post(k), job.Done).ID
	contains(t, s.get("/jobs/"+id+"/changes"), "key=[masked]", "!dummy-value-4711")
	contains(t, s.get("/v1/jobs/"+id+"/diff"), "+key=dummy-value-4711")
}

func TestAJobOfTwoAgentsIsOneRunOfItsDayAndOfTheTotal(t *testing.T) {
	s := serve(t)
	spend := event.Spend{InputTokens: new(int64(100)), CostUSD: new(0.25), Complete: true}
	result := event.NewResult()
	result.Attempts = []event.Attempt{{Agent: "claude", Spend: spend}, {Agent: "codex", Spend: spend}}
	if err := must(s.Jobs.Start(job.Job{Dir: "/work/api"})).Finish(result); err != nil {
		t.Fatal(err)
	}
	contains(t, s.get("/spend"), `$0.50</h1><p class="dim">1 run, 200 tokens`, "Today</th><td>1</td>", ": 1 run\n", "!2 runs")
	contains(t, s.get("/"), "Spend today</span><b>$0.50</b><small>1 run<")
	contains(t, s.get("/?agent=codex"), "Spend today</span><b>$0.25</b><small>1 run<")
}
