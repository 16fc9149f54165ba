package wire

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reins/reins/internal/parse/jsonv"
)

// A request is the id of one of reins's requests. Each that leads up to the prompt has a
// fixed id, so that a saved stream, which lacks the requests, still shows
// what each reply answers.
type request int64

// Both protocols begin with these requests.
const (
	requestInitialize request = iota + 1
	requestNewSession
	requestPrompt
)

// The further ones have ids that another client's first requests do not.
const (
	requestResume request = iota + 101
	requestLoad
	requestModelOption
	requestSetModel
	requestEffort
	requestSync
	requestSignIn
	// Requests in the middle of a turn are numbered from here, each with an id of its own.
	firstAside
)

const methodNotFound = -32601

// An object is part of an outgoing message.
type object = map[string]any

// A protocol gives meaning to JSON-RPC messages.
type protocol interface {
	notified(method, params jsonv.Value)
	// requested reports false if it does not know the method, and otherwise
	// sees to it that the request is answered.
	requested(id any, method, params jsonv.Value) bool
	// replied gets the reply to a request, which failed if fault exists.
	replied(to request, result, fault jsonv.Value)
	// recognise returns the request that a result in a saved stream must answer,
	// whatever its id, or 0.
	recognise(result jsonv.Value) request
}

// An rpc is reins's end of a JSON-RPC connection. Up to the prompt it has one
// request in flight at most. Without a [Turn] it follows the same course and sends nothing.
type rpc struct {
	b        *builder
	protocol protocol
	turn     Turn
	awaited  request
	// asides has the handler, or nil, of the reply to each request made beside the prompt.
	asides []func(result, fault jsonv.Value)
	// asked holds the permission requests that await their answers.
	asked []*question
	// stopping is set once the agent has been asked to end its turn.
	stopping bool
}

func newRPC(b *builder, p protocol) rpc {
	return rpc{b: b, protocol: p, turn: *cmp.Or(b.config.Turn, &Turn{})}
}

func (c *rpc) live() bool { return c.turn.Send != nil }

func (c *rpc) frame(f jsonv.Value) {
	c.b.actor = ""
	// Only a request has a method, which keeps the agent's ids apart from ours.
	switch method, id := f.Get("method"), f.Get("id"); {
	case !method.IsString():
		c.reply(id, f.Get("result"), f.Get("error"))
	case !id.Exists():
		c.protocol.notified(method, f.Get("params"))
	case !c.protocol.requested(agentsID(id), method, f.Get("params")):
		c.send(object{"id": agentsID(id), "error": object{"code": methodNotFound, "message": "Method not found"}})
		c.b.unknown(method)
	}
}

// agentsID returns the id of one of the agent's requests, to be sent back as it was written.
func agentsID(id jsonv.Value) jsontext.Value { return bytes.Clone(id.Raw()) }

func (c *rpc) reply(id, result, fault jsonv.Value) {
	n, numbered := id.Int()
	if !numbered {
		n, _ = strconv.ParseInt(id.Str(), 10, 64)
	}
	to := request(n)
	if !id.Exists() && fault.IsObject() { // the agent could not read our request
		to = cmp.Or(c.awaited, requestPrompt)
	}
	if !c.live() {
		to = cmp.Or(c.protocol.recognise(result), to)
	}
	switch {
	case to >= firstAside && !c.live():
	case to >= firstAside && to-firstAside < request(len(c.asides)):
		if handle := c.asides[to-firstAside]; handle != nil {
			handle(result, fault)
		}
	case to == 0 || c.live() && to != c.awaited:
		c.b.unknown(jsonv.Value{})
	default:
		c.awaited = 0
		c.protocol.replied(to, result, fault)
	}
}

func (c *rpc) call(id request, method string, params object) {
	if c.live() && !c.stopping {
		c.awaited = id
		c.send(object{"id": id, "method": method, "params": params})
	}
}

// callAside makes a request while the turn goes on. Handle, unless nil, gets its reply.
func (c *rpc) callAside(method string, params object, handle func(result, fault jsonv.Value)) {
	c.send(object{"id": firstAside + request(len(c.asides)), "method": method, "params": params})
	c.asides = append(c.asides, handle)
}

func (c *rpc) answer(id any, result object) { c.send(object{"id": id, "result": result}) }

func (c *rpc) send(message object) {
	if c.live() {
		message["jsonrpc"] = "2.0"
		c.turn.Send(encodeLine(message))
	}
}

func encodeLine(message object) []byte {
	line, _ := json.Marshal(message, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // it holds only plain values
	return append(line, '\n')
}

// fail ends the turn, or the steps before it, in failure.
func (c *rpc) fail(code string, f failure) {
	c.b.endTurn(outcome{failed: true, failure: f})
	c.b.showError(code, f.message)
	c.b.ended("failed")
}

// failWith is fail for an error reply.
func (c *rpc) failWith(fault jsonv.Value, f failure) {
	code, _ := fault.Get("code").Int()
	c.fail(strconv.FormatInt(code, 10), f)
}

func clientInfo() object { return object{"name": "reins", "version": "1"} }
