package rehearse

import (
	"net/http"
	"strconv"
	"time"
)

// This file speaks Google's Gemini API.

func refuseGemini(r reply, _ http.Header) (int, object) {
	status := r.last.Fail.status()
	failure := object{"code": status, "message": http.StatusText(status)}
	switch {
	case r.last.Fail == failCredit:
		failure["message"] = "This account has run out of credits."
	case r.last.Fail == failUsageLimit:
		failure["message"] = r.usageLimitMessage()
		failure["details"] = []object{{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": []object{{"quotaId": "RequestsPerDay"}}}}
	case status == 429 && r.resetIn() > 0:
		failure["details"] = []object{{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": strconv.Itoa(int(r.resetIn()/time.Second)) + "s"}}
	}
	if name, ok := map[int]string{401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL"}[status]; ok {
		failure["status"] = name
	}
	return status, object{"error": failure}
}

func answerGemini(w http.ResponseWriter, q request, r reply) {
	if q.method == "countTokens" {
		sendJSON(w, http.StatusOK, object{"totalTokens": inputTokens})
		return
	}
	var parts []object
	if r.thought != "" {
		parts = append(parts, object{"text": r.thought, "thought": true})
	}
	if r.text != "" {
		parts = append(parts, object{"text": r.text})
	}
	for _, c := range r.calls {
		parts = append(parts, object{"functionCall": object{"id": newID("call"), "name": c.name, "args": c.arguments}})
	}
	candidate := object{"content": object{"role": "model", "parts": parts}}
	body := object{"responseId": newID("resp"), "modelVersion": q.Model, "candidates": []object{candidate}}
	if !r.unfinished() {
		fresh, cached, produced := r.usage()
		candidate["finishReason"] = r.stopReason("STOP", "STOP", "MAX_TOKENS", "SAFETY")
		body["usageMetadata"] = object{
			"promptTokenCount": fresh + cached, "cachedContentTokenCount": cached, "candidatesTokenCount": produced, "totalTokenCount": fresh + cached + produced,
		}
	}
	if q.method == "streamGenerateContent" {
		send(w, "data: "+encode(body))
	} else if !r.unfinished() {
		sendJSON(w, http.StatusOK, body)
	}
}
