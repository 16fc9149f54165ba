package harness

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// This file reads what agents keep outside their streams, and corrects results by it.

// maxRecord is the length of the longest line that is read.
const maxRecord = 128 << 20

// isUUID accepts only the usual spelling, with four dashes and nothing around it.
func isUUID(id string) bool { return len(id) == 36 && uuid.Validate(id) == nil }

// sessionFile returns the path under dir that matches pattern once the session's
// id has replaced its "ID", or "".
func sessionFile(dir, pattern, id string) string {
	if id == "" || strings.ContainsAny(id, `/\*?[`) {
		return ""
	}
	if names := matching(dir, strings.Replace(pattern, "ID", id, 1)); len(names) > 0 {
		return filepath.Join(dir, names[0])
	}
	return ""
}

// sizeOf returns the length of a file, or 0 if it is missing.
func sizeOf(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}

// readFrom gives read a file's present content from offset on, if there is such a file. The agent's
// commands could have put a pipe or a device there, which reads as empty and does not block.
func readFrom(path string, offset int64, read func(io.Reader)) {
	if file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		defer file.Close()
		read(io.NewSectionReader(file, offset, max(sizeOf(path)-offset, 0)))
	}
}

// eachRecord visits the JSON lines of a file from offset on, and reports whether it read them all.
// A record lasts only for its visit.
func eachRecord(path string, offset int64, visit func(record jsonv.Value)) (whole bool) {
	readFrom(path, offset, func(content io.Reader) {
		var doc jsonv.Doc
		lines := bufio.NewScanner(content)
		lines.Buffer(nil, maxRecord)
		for lines.Scan() {
			visit(doc.Parse(lines.Bytes()))
		}
		whole = lines.Err() == nil
	})
	return whole
}

// lastRecord returns the last of a file's JSON lines, unless that is very long.
func lastRecord(path string) (last jsonv.Value) {
	const tail = 1 << 20
	readFrom(path, max(sizeOf(path)-tail, 0), func(content io.Reader) {
		data, _ := io.ReadAll(content) // What cannot be read is no record.
		text := strings.TrimSpace(string(data))
		last = parseRecord(text[strings.LastIndexByte(text, '\n')+1:])
	})
	return last
}

// parseRecord reads a JSON object that an agent wrote. Anything else is absent.
func parseRecord[T string | []byte](text T) jsonv.Value { return new(jsonv.Doc).Parse([]byte(text)) }

// field returns the part of a record at a path of keys, between dots.
func field(record jsonv.Value, path string) jsonv.Value {
	for key := range strings.SplitSeq(path, ".") {
		record = record.Get(key)
	}
	return record
}

// count returns the number at a path in a record, or 0.
func count(record jsonv.Value, path string) int64 {
	n, _ := field(record, path).Count()
	return n
}

// wrote reports whether a record's timestamp lies within this attempt.
func (req *request) wrote(record jsonv.Value) bool {
	stamp, _ := time.Parse(time.RFC3339, record.Get("timestamp").Str()) // Without one, it is long ago.
	return !stamp.Before(req.start)
}

// tokens are counts in the four buckets of a spend.
type tokens struct{ input, cacheRead, cacheWrite, output int64 }

// add counts the usage of one response, given its keys. Its input includes the cached tokens.
func (t *tokens) add(usage jsonv.Value, input, cacheRead, cacheWrite, output string) {
	t.input += max(count(usage, input)-count(usage, cacheRead)-count(usage, cacheWrite), 0)
	t.cacheRead += count(usage, cacheRead)
	t.cacheWrite += count(usage, cacheWrite)
	t.output += count(usage, output)
}

// spend returns t as a spend. A negative count, from a running total that has started again, makes it unknown.
func (t tokens) spend(complete bool) event.Spend {
	if min(t.input, t.cacheRead, t.cacheWrite, t.output) < 0 {
		return event.Spend{}
	}
	return event.Spend{InputTokens: &t.input, CacheReadTokens: &t.cacheRead, CacheWriteTokens: &t.cacheWrite, OutputTokens: &t.output, Complete: complete}
}

// failedAs reports whether a result's cause has one of the codes.
func failedAs(result *reins.Result, codes ...event.Code) bool {
	return result.Cause != nil && slices.Contains(codes, result.Cause.Code)
}

// failedSaying reports whether a result's cause has the words.
func failedSaying(result *reins.Result, words string) bool {
	return result.Cause != nil && strings.Contains(result.Cause.Message, words)
}

// stopped reports whether reins ended the attempt, perhaps in the middle of a response.
func stopped(result *reins.Result) bool {
	return failedAs(result, event.CancelledRun, event.Timeout, event.Stall, event.MaxTurns, event.Budget)
}

// checkFinish fails a success whose last response stopped for a reason other than its end.
func checkFinish(result *reins.Result, reason string) {
	if result.Cause != nil {
		return
	}
	switch strings.ToLower(reason) {
	case "length", "max_tokens":
		result.Fail(event.Failf(event.Incomplete, "the answer was cut off at the model's limit on output tokens"))
	case "content_filter", "safety", "recitation", "refusal":
		result.Fail(event.Failf(event.Refused, "the provider's content filter stopped the response"))
	case "error":
		result.Fail(event.Failf(event.Incomplete, "the model's last response ended in an error"))
	}
}

// keepLastTry cuts the final message down to the answer that the agent kept, if that is how it ends.
// The streams of some agents also have the tries that were thrown away, with nothing to mark them.
func keepLastTry(result *reins.Result, kept string) {
	if final := result.FinalMessage; final != nil && kept != "" && strings.HasSuffix(*final, kept) {
		result.FinalMessage = &kept
	}
}

// refusals is what an agent's sandbox refused without the stream saying so.
type refusals struct {
	words []string
	// last is set while the latest tool call is an edit that was refused.
	last string
	// failure is the output of the latest tool call, if that failed and the stream does not say how.
	failure string
}

func (r *refusals) note(words string) {
	if len(r.words) < 10 && !slices.Contains(r.words, words) {
		r.words = append(r.words, words)
	}
}

// nextCall forgets what became of the latest tool call.
func (r *refusals) nextCall() { *r = refusals{words: r.words} }

// failEdit notes that the latest tool call could not write the given files, and the words of its refusal if it
// had any. The sandbox's account takes the failure from there, and checks which of the files it keeps read-only.
func (r *refusals) failEdit(files []string, words string) {
	for _, file := range files {
		r.failure += "EROFS: '" + file + "'\n"
	}
	if words != "" {
		r.note(words)
		r.last = words
	}
}

// report fails a turn that ended on a refused edit, unless it was only meant to
// read, and warns of every other refusal.
func (r *refusals) report(req *request, result *reins.Result) {
	if r.last != "" && result.Cause == nil && req.Access != event.AccessRead {
		result.Fail(event.Failf(event.Denied, "%s", req.masked(r.last)))
	}
	for _, words := range r.words {
		if words != r.last || !failedAs(result, event.Denied) {
			result.Warnings = append(result.Warnings, "the sandbox refused a tool: "+req.masked(words))
		}
	}
}
