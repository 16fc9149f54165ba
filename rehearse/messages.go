package rehearse

import (
	"maps"
	"net/http"
	"strconv"
)

// This file speaks Anthropic's Messages API.

func refuseMessages(r reply, header http.Header) (int, object) {
	status := r.last.Fail.status()
	kind, message := "api_error", http.StatusText(status)
	switch {
	case r.last.Fail == failCredit:
		status = 400
		kind = "invalid_request_error"
		message = "Your credit balance is too low to access the API."
	case r.last.Fail == failUsageLimit:
		header.Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		header.Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
		header.Set("Anthropic-Ratelimit-Unified-Reset", strconv.FormatInt(r.resetAt(), 10))
		kind, message = "rate_limit_error", "This account has reached its usage limit."
	case status == 429:
		kind = "rate_limit_error"
	case status == 401:
		kind = "authentication_error"
	case status == 529:
		kind, message = "overloaded_error", "Overloaded"
	}
	return status, object{"type": "error", "error": object{"type": kind, "message": message}}
}

// message returns r as a whole message, and its content.
func message(r reply, model string) (object, []object) {
	var content []object
	if r.thought != "" {
		content = append(content, object{"type": "thinking", "thinking": r.thought, "signature": "cmVoZWFyc2Fs"})
	}
	if r.text != "" {
		content = append(content, object{"type": "text", "text": r.text})
	}
	stop := r.stopReason("end_turn", "tool_use", "max_tokens", "refusal")
	for _, c := range r.calls {
		content = append(content, object{"type": "tool_use", "id": newID("toolu"), "name": c.name, "input": c.arguments})
	}
	return object{
		"type": "message", "id": newID("msg"), "role": "assistant", "model": model, "content": content, "stop_reason": stop,
		"usage": messageUsage(r.usage()),
	}, content
}

func messageUsage(input, cached, output int) object {
	return object{"input_tokens": input, "cache_read_input_tokens": cached, "cache_creation_input_tokens": 0, "output_tokens": output}
}

func answerMessages(w http.ResponseWriter, q request, r reply) {
	whole, content := message(r, q.Model)
	if r.unfinished() && (!q.Stream || len(content) == 0) {
		return
	}
	if !q.Stream {
		sendJSON(w, http.StatusOK, whole)
		return
	}
	end := object{"delta": object{"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]}
	// Only the end of a stream counts its output.
	input, cached, output := r.usage()
	maps.Copy(whole, object{"content": []object{}, "stop_reason": nil, "usage": messageUsage(input, cached, min(output, 1))})
	sendEvent(w, "message_start", object{"message": whole})
	for index, block := range content {
		var deltas []object
		switch block["type"] {
		case "thinking":
			deltas = []object{{"type": "thinking_delta", "thinking": block["thinking"]}, {"type": "signature_delta", "signature": block["signature"]}}
			block["thinking"], block["signature"] = "", ""
		case "text":
			deltas = []object{{"type": "text_delta", "text": block["text"]}}
			block["text"] = ""
		default:
			deltas = []object{{"type": "input_json_delta", "partial_json": encode(block["input"])}}
			block["input"] = object{}
		}
		sendEvent(w, "content_block_start", object{"index": index, "content_block": block})
		for _, delta := range deltas {
			sendEvent(w, "content_block_delta", object{"index": index, "delta": delta})
		}
		if r.last.Flaw == flawCut && index == len(content)-1 {
			return
		}
		sendEvent(w, "content_block_stop", object{"index": index})
	}
	if !r.last.Hang {
		sendEvent(w, "message_delta", end)
		sendEvent(w, "message_stop", object{})
	}
}
