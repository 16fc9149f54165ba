package rehearse

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// This file speaks OpenAI's Responses API, which xAI has too, and its Chat Completions API.

func refuseResponses(r reply, header http.Header) (int, object) {
	status := r.last.Fail.status()
	failure := object{"type": "server_error", "message": http.StatusText(status)}
	switch {
	case r.last.Fail == failCredit:
		status = 429
		failure = object{"type": "insufficient_quota", "code": "insufficient_quota", "message": "This account has run out of credits."}
	case r.last.Fail == failUsageLimit:
		at := r.resetAt()
		header.Set("X-Codex-Primary-Used-Percent", "100")
		header.Set("X-Codex-Primary-Window-Minutes", "300")
		header.Set("X-Codex-Primary-Reset-At", strconv.FormatInt(at, 10))
		failure = object{"type": "usage_limit_reached", "resets_at": at, "message": r.usageLimitMessage()}
	case status == 429:
		failure = object{"type": "requests", "code": "rate_limit_exceeded", "message": "Too many requests: the rate limit was reached."}
	case status < 500:
		failure["type"] = "invalid_request_error"
	}
	return status, object{"error": failure}
}

func answerResponses(w http.ResponseWriter, q request, r reply) {
	sequence := 0
	emit := func(kind string, data object) {
		data["sequence_number"] = sequence
		sequence++
		sendEvent(w, "response."+kind, data)
	}
	output := []object{}
	// stream sends an item whose field starts empty and arrives in one delta.
	stream := func(item object, field string, empty any, deltaKind, delta string) {
		index, started := len(output), maps.Clone(item)
		started[field] = empty
		emit("output_item.added", object{"output_index": index, "item": started})
		emit(deltaKind+".delta", object{"output_index": index, "item_id": item["id"], "content_index": 0, "summary_index": 0, "delta": delta})
		emit("output_item.done", object{"output_index": index, "item": item})
		output = append(output, item)
	}

	response := object{"id": newID("resp"), "object": "response", "created_at": time.Now().Unix(), "model": q.Model, "status": "in_progress", "output": output}
	emit("created", object{"response": response})
	if r.thought != "" {
		item := object{"type": "reasoning", "id": newID("rs"), "status": "completed", "summary": []object{{"type": "summary_text", "text": r.thought}}}
		stream(item, "summary", []object{}, "reasoning_summary_text", r.thought)
	}
	if r.text != "" {
		item := object{
			"type": "message", "id": newID("msg"), "role": "assistant", "status": "completed", "phase": "final_answer",
			"content": []object{{"type": "output_text", "text": r.text, "annotations": []object{}}},
		}
		if r.calls != nil || r.last.Hang {
			item["phase"] = "commentary"
		}
		stream(item, "content", []object{}, "output_text", r.text)
	}
	for _, c := range r.calls {
		item := object{"id": newID("fc"), "call_id": newID("call"), "name": c.name}
		if i := slices.IndexFunc(q.Tools, func(group tool) bool { return slices.Contains(toolNames(group.Tools...), c.name) }); i >= 0 {
			item["namespace"] = q.Tools[i].Name
		}
		if c.arguments == nil {
			item["type"], item["input"] = "custom_tool_call", c.text
			stream(item, "input", "", "custom_tool_call_input", c.text)
			continue
		}
		arguments := encode(c.arguments)
		item["type"], item["arguments"] = "function_call", arguments
		stream(item, "arguments", "", "function_call_arguments", arguments)
	}
	if r.unfinished() {
		return
	}
	fresh, cached, produced := r.usage()
	usage := object{
		"input_tokens": fresh + cached, "input_tokens_details": object{"cached_tokens": cached},
		"output_tokens": produced, "output_tokens_details": object{"reasoning_tokens": 0}, "total_tokens": fresh + cached + produced,
	}
	if !r.side {
		usage["cost_in_usd_ticks"] = int64(costUSD * 1e10)
	}
	status := "completed"
	if reason := r.stopReason("", "", "max_output_tokens", "content_filter"); reason != "" {
		status = "incomplete"
		response["incomplete_details"] = object{"reason": reason}
	}
	response["status"] = status
	response["output"] = output
	response["usage"] = usage
	emit(status, object{"response": response})
}

// refuseChat fails as the Responses API does, since the two share their errors.
func refuseChat(r reply, header http.Header) (int, object) {
	status, failure := refuseResponses(r, header)
	// The agents on this API retry for minutes unless they are told how long to
	// wait, which Qwen Code heeds only with a 429 or a 503.
	if header.Get("Retry-After") == "" {
		header.Set("Retry-After-Ms", "50")
	}
	if r.last.Fail == failServer {
		status = http.StatusServiceUnavailable
	}
	return status, failure
}

func answerChat(w http.ResponseWriter, q request, r reply) {
	message := object{"role": "assistant", "content": r.text}
	finish := r.stopReason("stop", "tool_calls", "length", "content_filter")
	if r.thought != "" {
		message["reasoning_content"] = r.thought
	}
	var calls []object
	for index, call := range r.calls {
		calls = append(calls, object{"index": index, "id": newID("call"), "type": "function", "function": object{"name": call.name, "arguments": encode(call.arguments)}})
		message["tool_calls"] = calls
	}
	fresh, cached, produced := r.usage()
	usage := object{
		"prompt_tokens": fresh + cached, "prompt_tokens_details": object{"cached_tokens": cached},
		"completion_tokens": produced, "total_tokens": fresh + cached + produced,
	}
	body := object{"id": newID("chatcmpl"), "object": "chat.completion", "created": time.Now().Unix(), "model": q.Model}
	if !q.Stream {
		if !r.unfinished() {
			body["choices"], body["usage"] = []object{{"index": 0, "message": message, "finish_reason": finish}}, usage
			sendJSON(w, http.StatusOK, body)
		}
		return
	}
	body["object"], body["choices"] = "chat.completion.chunk", []object{{"index": 0, "delta": message}}
	send(w, "data: "+encode(body))
	if !r.unfinished() {
		body["choices"], body["usage"] = []object{{"index": 0, "delta": object{}, "finish_reason": finish}}, usage
		send(w, "data: "+encode(body))
		send(w, "data: [DONE]")
	}
}

// listModels serves the catalogue that Grok Build starts from. It has whichever
// model the attempt asks for.
func (s *Stage) listModels(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	model := object{
		"id": cmp.Or(s.model, "grok-4.6"), "object": "model", "api_backend": "responses", "context_window": 500000,
		"reasoning_efforts": []string{"low", "medium", "high", "xhigh", "max"},
	}
	sendJSON(w, http.StatusOK, object{"object": "list", "data": []object{model}})
}
