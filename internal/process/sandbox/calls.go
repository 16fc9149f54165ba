package sandbox

import (
	"slices"
	"sync"
	"time"

	"github.com/reins/reins/event"
)

// calls is what a box has seen of its agent's tool calls.
type calls struct {
	mu sync.Mutex
	// answered is set once the model has been heard from.
	answered bool
	// blamed has the hosts that were refused just before the agent last reported a failure.
	blamed []string
	// last is the main agent's latest call that could be refused something.
	last call
	// suspect has the output of failed calls that may tell of a refusal.
	suspect []string
}

// A call is a tool call that has ended.
type call struct {
	failed bool
	output string
	// It ran between after and ended, as far as the stream shows.
	after, ended time.Time
}

// Observe notes the events of the box's agent, which must come in order.
func (b *Box) Observe(events []event.Event) {
	c := &b.calls
	c.mu.Lock()
	defer c.mu.Unlock()
	var now time.Time
	for i := range events {
		e := &events[i]
		c.answered = c.answered || e.Kind == event.KindTool || e.Kind == event.KindUsage || e.Kind == event.KindMessage && e.Delta
		if !c.answered && (e.Kind == event.KindError || e.Subtype == event.SubRetry) {
			c.blamed = b.refusedSinceLastUse()
		}
		if e.Kind != event.KindTool || e.Subtype != event.SubResult || e.Tool.Class == event.ToolRead || e.Tool.Class == event.ToolSearch {
			continue
		}
		if now.IsZero() {
			now = time.Now()
		}
		this := call{failed: e.Tool.OK != nil && !*e.Tool.OK, after: c.last.ended, ended: now}
		if this.failed {
			this.output = e.Text
		}
		if len(c.suspect) < maxListed && this.failed && mayTellOfRefusal(e.Text) && !slices.Contains(c.suspect, e.Text) {
			c.suspect = append(c.suspect, e.Text)
		}
		if e.Actor == "" && (e.Tool.Class != event.ToolOther || this.failed) { // Ticking off a plan is no command.
			c.last = this
		}
	}
}

// Answered reports whether the agent's model has been heard from.
func (b *Box) Answered() bool {
	b.calls.mu.Lock()
	defer b.calls.mu.Unlock()
	return b.calls.answered
}

// ObserveFailure notes the output of a last command that failed, where no event tells of it.
func (b *Box) ObserveFailure(output string) {
	b.calls.mu.Lock()
	defer b.calls.mu.Unlock()
	b.calls.last = call{failed: true, output: output, after: b.calls.last.after, ended: time.Now()}
}

// maxModelWait is how long an agent may go on asking for a refused host before its model has answered.
const maxModelWait = 4 * time.Second

// refusedSinceLastUse returns the hosts that were refused after the agent last used any connection.
func (b *Box) refusedSinceLastUse() (addresses []string) {
	_, lastUsed := b.proxy.AgentConnections()
	for _, r := range b.proxy.Refused() {
		if r.Last.After(lastUsed) {
			addresses = append(addresses, r.Address)
		}
	}
	return addresses
}

// ModelRefused returns the cause if the sandbox seems to keep the agent from its
// model. That takes an agent that has not heard from the model, and a refused host
// after which it reported a failure or used no other connection. An agent that is
// running must also have asked again, since the host may be only an MCP server's.
func (b *Box) ModelRefused(running bool) *event.Cause {
	b.calls.mu.Lock()
	defer b.calls.mu.Unlock()
	if b.calls.answered {
		return nil
	}
	suspects := b.calls.blamed
	if open, _ := b.proxy.AgentConnections(); !open { // An open one may be waiting for a slow model.
		suspects = slices.Concat(suspects, b.refusedSinceLastUse())
	}
	var refusals []refusal
	for _, r := range b.refusedHosts() {
		asked := r.Last.Sub(r.First)
		persists := asked > maxModelWait/2 && time.Since(r.First) > maxModelWait
		if slices.Contains(b.calls.blamed, r.Address) { // A reported failure leaves less doubt.
			persists = asked > maxModelWait/4
		}
		if slices.Contains(suspects, r.Address) && (r.AgentOnly && persists || !running) {
			refusals = append(refusals, refusal{what: r.Address, flag: r.Flag})
		}
	}
	return denial("the agent could not reach its model:", refusals)
}
