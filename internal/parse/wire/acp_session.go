package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

const (
	acpVersion = 1
	// historyPause is the silence that ends a loaded session's history, which
	// some agents go on sending after their reply.
	historyPause = 150 * time.Millisecond
	// syncPatience is how long an agent has to turn down an unknown request.
	syncPatience = time.Second
	// signInRequired is the protocol's code for a missing login, and JSON-RPC's for any server error.
	signInRequired = -32000
	// signInPatience is how long an agent has to sign in, in case it waits for a person after all.
	signInPatience = 20 * time.Second
)

// acpSetup is the state of the steps before the prompt.
type acpSetup struct {
	// opening is the way in which a session was last asked for.
	opening request
	// signIn is the id of the way to sign in that gets one try, or "" once there is none left.
	signIn string
	// refusal is the failure that led to that try, and stands if it fails.
	refusal       failure
	model, effort choice
	// legacyModels marks an agent that lists its models outside its options, and steers one that takes messages within a turn.
	legacyModels, steers bool
}

// A choice is a session's option, and the value that it must be given.
type choice struct {
	// option is its id, if the agent lists it.
	option string
	// value is empty if there is nothing to do.
	value string
}

// choose finds the option of a category, and its value that goes by the name wanted.
func choose(result jsonv.Value, category, wanted string) (c choice, current string) {
	c.value = wanted
	for option := range result.Get("configOptions").Items() {
		if option.Get("category").Is(category) || option.Get("id").Equals(category) {
			c = choice{option.Get("id").Str(), cmp.Or(offered(option, "value", wanted), offered(option, "name", wanted), wanted)}
			current = option.Get("currentValue").Str()
			break
		}
	}
	if wanted == "" || c.value == current {
		c.value = ""
	}
	return c, current
}

// offered returns the value of the first of an option's offers that has wanted under key, or "". Offers may come in groups.
func offered(option jsonv.Value, key, wanted string) (value string) {
	for offer := range option.Get("options").Items() {
		value = cmp.Or(value, offered(offer, key, wanted))
		if offer.Get(key).Equals(wanted) {
			value = cmp.Or(value, offer.Get("value").Str())
		}
	}
	return value
}

func (a *acp) recognise(result jsonv.Value) request {
	switch {
	case result.Get("stopReason").IsString():
		return requestPrompt
	case result.Get("protocolVersion").Exists():
		return requestInitialize
	case result.Get("sessionId").IsString() && !a.b.config.Resumed:
		return requestNewSession
	}
	return 0
}

func (a *acp) replied(to request, result, fault jsonv.Value) {
	code, _ := fault.Get("code").Int()
	switch {
	case to == requestPrompt:
		a.promptEnded(result, fault)
	case to == requestSync:
		a.prompt()
	case to == requestSignIn && !fault.Exists():
		a.open(a.setup.opening)
	case to == requestResume && code == methodNotFound: // some advertise it all the same
		a.open(requestLoad)
	case to == requestModelOption && fault.Exists() && (code == methodNotFound || a.setup.model.option == ""):
		a.setModel()
	case fault.Exists():
		a.refused(to, fault)
	case to == requestInitialize && a.b.sessionID == nil:
		a.initialized(result)
	case to == requestNewSession || to == requestResume || to == requestLoad:
		a.opened(to, result)
	case to == requestModelOption || to == requestSetModel:
		if result.Get("configOptions").Exists() { // the levels depend on the model
			a.setup.effort, _ = choose(result, "thought_level", a.turn.Effort)
		}
		a.confirm(&a.setup.model, result, "model", event.UnknownModel)
	case to == requestEffort:
		a.confirm(&a.setup.effort, result, "thought_level", event.Unsupported)
	default:
		a.b.unknown(jsonv.Value{})
	}
}

// refused fails the run for an error in a request before the prompt.
func (a *acp) refused(at request, fault jsonv.Value) {
	f := acpFailure(fault)
	var what string
	switch at {
	case requestSignIn:
		what, f.code = a.setup.refusal.message+"; signing in failed: ", event.Auth
	case requestResume, requestLoad:
		what = "the agent could not resume the session: "
		f.fallback = cmp.Or(f.fallback, event.UnknownSession)
	case requestModelOption, requestSetModel:
		what, f.fallback = "the agent could not select the model: ", event.UnknownModel
	case requestEffort:
		what, f.fallback = "the agent could not set the effort: ", event.Unsupported
	case requestInitialize, requestNewSession:
		f.fallback = cmp.Or(f.fallback, event.StartFailed)
	}
	f.code, f.message = f.classify(), what+f.message
	code, _ := fault.Get("code").Int()
	opening := at == requestNewSession || at == requestResume || at == requestLoad
	if !opening || code != signInRequired || f.code != event.Auth || a.setup.signIn == "" {
		a.failWith(fault, f)
		return
	}
	a.call(requestSignIn, "authenticate", object{"methodId": a.setup.signIn})
	a.setup.signIn, a.setup.refusal = "", f
	a.b.retrying = f // A saved stream may end here.
	a.unlessAnswered(signInPatience, func() { a.fail("not_signed_in", f) })
}

// unattendedMethod returns the id of a way to sign in that needs neither a browser nor a terminal, or "".
func unattendedMethod(product string, methods jsonv.Value) string {
	// These find a key by themselves. Asked to sign in, they rewrite the user's
	// settings, and Gemini CLI deletes the saved login.
	if product == geminiProduct || product == qwenProduct {
		return ""
	}
	for method := range methods.Items() {
		kind, meta := method.Get("type"), method.Get("_meta")
		if kind.Is("terminal") || meta.Get("type").Is("terminal") || meta.Get("terminal-auth").Exists() {
			continue
		}
		// Few agents give a type, so the id has to tell. Cursor's method uses its saved login.
		id := method.Get("id").Str()
		plain := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(id))
		named := slices.ContainsFunc([]string{"apikey", "cachedtoken", "cursorlogin"}, func(word string) bool { return strings.Contains(plain, word) })
		if named || kind.Is("env_var") {
			return id
		}
	}
	return ""
}

func (a *acp) initialized(result jsonv.Value) {
	a.inTurn = false
	a.product = a.b.name(result.Get("agentInfo").Get("name"))
	if result.Get("_meta").Get("grokShell").True() {
		a.product = grokProduct
	}
	a.setup.steers = result.Get("_meta").Get("steering").Get("supported").True()
	a.setup.signIn = unattendedMethod(a.product, result.Get("authMethods"))
	version, stated := result.Get("protocolVersion").Int()
	lacking := a.lacks(result.Get("agentCapabilities"))
	switch {
	case stated && version != acpVersion:
		a.fail("protocol_version", failure{
			code: event.Unsupported, message: fmt.Sprintf("the agent speaks version %d of ACP, and reins version %d", version, acpVersion),
		})
	case lacking != "":
		a.fail("not_supported", failure{code: event.Unsupported, message: "the agent does not take " + lacking})
	case !a.b.config.Resumed:
		a.open(requestNewSession)
	case result.Get("agentCapabilities").Get("sessionCapabilities").Get("resume").IsObject():
		a.open(requestResume)
	default:
		a.open(requestLoad)
	}
}

// open asks for a session in one of the three ways.
func (a *acp) open(way request) {
	a.setup.opening = way
	params := object{"cwd": a.b.config.Dir, "mcpServers": acpServers(a.turn.Servers)}
	if a.turn.Permit != nil {
		a.forGrok(params, object{"yoloMode": false, "autoMode": false}) // the user's settings may approve everything
	}
	if way != requestNewSession {
		params["sessionId"] = a.b.config.SessionID
	}
	methods := map[request]string{requestNewSession: "session/new", requestResume: "session/resume", requestLoad: "session/load"}
	a.call(way, methods[way], params)
}

func (a *acp) opened(by request, result jsonv.Value) {
	b, s := a.b, &a.setup
	b.config.Resumed = b.config.Resumed || by != requestNewSession
	a.session = cmp.Or(b.name(result.Get("sessionId")), b.config.SessionID, a.session)
	if a.session == "" && a.live() {
		a.fail("no_session", failure{code: event.StartFailed, message: "the agent opened a session without an id"})
		return
	}
	models := result.Get("models")
	s.opening = by
	s.model, b.model = choose(result, "model", a.turn.Model)
	s.effort, _ = choose(result, "thought_level", a.turn.Effort)
	s.legacyModels = s.model.option == "" && models.IsObject()
	b.model = cmp.Or(b.model, b.name(models.Get("currentModelId")))
	if b.model == s.model.value {
		s.model.value = ""
	}
	b.model = cmp.Or(s.model.value, b.model)
	b.started(orNil(a.session), "session started")
	a.configure()
}

// configure takes the next step towards the prompt.
func (a *acp) configure() {
	switch s := &a.setup; {
	case s.model.value != "" && s.legacyModels:
		a.setModel()
	case s.model.value != "": // some agents take the option without listing it
		a.setOption(requestModelOption, cmp.Or(s.model.option, "model"), s.model.value)
	case s.effort.value != "" && s.effort.option == "":
		a.fail("no_effort", failure{code: event.Unsupported, message: "the agent offers no choice of effort for this model"})
	case s.effort.value != "":
		a.setOption(requestEffort, s.effort.option, s.effort.value)
	case s.opening == requestLoad && a.turn.After != nil:
		a.awaitSilence()
	default:
		a.prompt()
	}
}

func (a *acp) setOption(id request, option, value string) {
	a.call(id, "session/set_config_option", object{"sessionId": a.session, "configId": option, "value": value})
}

func (a *acp) setModel() {
	a.call(requestSetModel, "session/set_model", object{"sessionId": a.session, "modelId": a.setup.model.value})
}

// confirm marks a choice as made and goes on, unless the agent's reply shows another value.
func (a *acp) confirm(c *choice, result jsonv.Value, category string, otherwise event.Code) {
	left, current := choose(result, category, c.value)
	if left.value != "" && current != "" {
		a.fail("not_set", failure{code: otherwise, message: fmt.Sprintf("the agent kept %q when asked for %q", current, c.value)})
		return
	}
	if category == "model" {
		a.b.model = cmp.Or(current, c.value, a.b.model)
	}
	c.value = ""
	a.configure()
}

// unlessAnswered gives up the request in flight, and calls then, if its reply has not come after a delay.
func (a *acp) unlessAnswered(delay time.Duration, then func()) {
	if pending := a.awaited; a.turn.After != nil && pending != 0 {
		a.turn.After(delay, func() {
			if a.awaited == pending {
				a.awaited = 0
				then()
			}
		})
	}
}

// awaitSilence prompts once the history has stopped coming. The request that it
// sends first means nothing, but its reply shows a saved stream's reader where
// the history ends.
func (a *acp) awaitSilence() {
	heard := a.historyUpdates
	a.turn.After(historyPause, func() {
		if a.historyUpdates != heard {
			a.awaitSilence()
			return
		}
		a.call(requestSync, "_reins/sync", object{})
		a.unlessAnswered(syncPatience, a.prompt)
	})
}

// prompt begins the turn. In a saved stream any request may have been the last
// before it, so each begins it afresh.
func (a *acp) prompt() {
	b := a.b
	a.acpTurn = acpTurn{inTurn: true}
	b.spending = spending{}
	b.turns = 0
	b.lastTool = ""
	b.denials = nil
	b.owesAnswer = false
	b.tools.clear()
	b.beginTurn()
	text := a.turn.Prompt
	if a.turn.Instructions != "" { // the protocol has no system prompt
		text = "<instructions>\n" + a.turn.Instructions + "\n</instructions>\n\n" + text
	}
	params := object{"sessionId": a.session, "prompt": a.turn.content(text, acpImage)}
	a.call(requestPrompt, "session/prompt", a.forGrok(params, object{"verbatim": true})) // it would cut a long prompt
}
