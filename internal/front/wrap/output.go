package wrap

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/term"
	"github.com/reins/reins/internal/run/relay"
)

// The wrapper's own lines.
type (
	errorLine struct {
		Kind      string     `json:"kind"`
		ErrorKind string     `json:"errorKind"`
		Message   string     `json:"message"`
		RetryAt   *time.Time `json:"retry_at,omitempty"`
	}
	usageLine struct {
		Kind    string       `json:"kind"`
		Unknown bool         `json:"unknown"`
		Model   string       `json:"model"`
		Usage   *event.Spend `json:"usage,omitempty"`
	}
	statusLine struct {
		OK        bool   `json:"ok"`
		Detail    string `json:"detail"`
		SessionID string `json:"session_id,omitempty"`
	}
	healthLine struct {
		OK      bool   `json:"ok"`
		Version string `json:"version"`
	}
)

// classify returns the contract's errorKind and exit code for cause.
func classify(cause *event.Cause) (kind string, exit int) {
	switch exit = cause.ExitCode(); {
	case exit == 2:
		return "usage", exit
	case exit == 124:
		return "timeout", exit
	case cause.Code == event.Unavailable, cause.Code == event.CancelledRun:
		return string(cause.Code), exit
	case cause.Code.Temporary():
		return "quota", exit
	}
	return string(cause.Code), 3
}

// relayed returns a writer to dst that never blocks or fails. The call waits for it at its end, and then warns of any failure.
func (w *wrapper) relayed(dst io.Writer, failure string) io.Writer {
	writer := relay.NewWriter(dst)
	w.atExit = append(w.atExit, func() {
		err := writer.Close()
		if file, ok := dst.(*os.File); ok {
			err = errors.Join(err, file.Close())
		}
		if err != nil {
			w.say("warning", failure+": "+err.Error())
		}
	})
	return writer
}

// openTranscript repeats all further output at the end of a file.
func (w *wrapper) openTranscript(path string) error {
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // Opening the file gives the better error.
	// A pipe that nobody reads must fail, and not wait.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
	if err == nil {
		w.out.to = io.MultiWriter(w.out.to, w.relayed(file, "the transcript was cut short"))
		w.own = append(w.own, path)
	}
	return err
}

// An output is standard output, and the transcript that repeats it.
type output struct {
	to      io.Writer
	midLine bool
}

func (o *output) Write(p []byte) (int, error) {
	if len(p) > 0 {
		o.midLine = p[len(p)-1] != '\n'
	}
	return o.to.Write(p)
}

// endLine ends a line that the engine left unfinished.
func (o *output) endLine() {
	if o.midLine {
		_, _ = o.Write([]byte("\n")) // A relay never fails.
	}
}

func (o *output) line(v any) {
	o.endLine()
	encoder := json.NewEncoder(o)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // Every line's type can be encoded.
}

// conclude writes the lines that end every call.
func (o *output) conclude(c *Call, result event.Result) {
	status := statusLine{OK: true, Detail: c.engine + " completed"}
	if cause := result.Cause; cause != nil {
		kind, _ := classify(cause)
		o.line(errorLine{Kind: "error", ErrorKind: kind, Message: cause.Message, RetryAt: cause.RetryAt})
		status = statusLine{Detail: cause.Message}
	}
	usage := usageLine{Kind: "usage", Unknown: true, Model: c.model}
	// A summary shows that the engine gave totals, even if they are not exact.
	if spend := result.Spend; spend != (event.Spend{Complete: spend.Complete}) && (spend.Complete || result.Summary != nil) {
		usage.Unknown = false
		usage.Usage = &spend
	}
	o.line(usage)
	status.SessionID = *cmp.Or(result.SessionID, new(""))
	o.line(status)
}

// longestStem leaves room for the rest of a log's name on any file system.
const longestStem = 100

// openLogs creates the readable log and the raw stream's copy: under the root if it can, and else in a temporary folder.
func (w *wrapper) openLogs() error {
	stem := regexp.MustCompile(`[^a-zA-Z0-9-]`).ReplaceAllString(w.masker().String(w.slug), "_")
	pattern := stem[:min(len(stem), longestStem)] + time.Now().Format("-20060102-150405") + "-*.log"
	if dir := filepath.Join(w.root, "tmp", "logs"); w.root != "" && os.MkdirAll(dir, 0o700) == nil && w.createLogs(dir, pattern) == nil {
		return nil
	}
	dir, err := paths.TempDir("", "reins-logs-")
	if err != nil {
		return err
	}
	return w.createLogs(dir, pattern)
}

func (w *wrapper) createLogs(dir, pattern string) error {
	readable, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return err
	}
	raw, err := os.OpenFile(strings.TrimSuffix(readable.Name(), ".log")+".jsonl", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	w.log = w.relayed(readable, "the logs are incomplete")
	w.rawLog = w.relayed(raw, "the logs are incomplete")
	w.own = append(w.own, dir)
	w.say("log", readable.Name())
	return nil
}

func note(log io.Writer, text string) {
	fmt.Fprintf(log, "[%s] %s\n", time.Now().Format(time.TimeOnly), strings.ReplaceAll(term.Text(text), "\n", "\n  | "))
}

// noteCommand logs the argument list that is about to run.
func (w *wrapper) noteCommand(command reins.Command) {
	masker := w.masker()
	words := []string{"dispatch:"}
	for _, arg := range append([]string{command.Path}, command.Args...) {
		arg = masker.String(arg)
		if quoted := strconv.Quote(arg); len(quoted) > len(arg)+2 || strings.Contains(arg, " ") {
			arg = quoted
		}
		words = append(words, arg)
	}
	note(w.log, strings.Join(words, " "))
}

func (w *wrapper) noteOutcome(result event.Result) {
	outcome := string(result.Status) + ", " + term.Spend(result.Spend)
	if result.Cause != nil {
		outcome += "\n" + result.Cause.Error() + "\nhint: " + result.Cause.Hint
	} else if result.FinalMessage != nil {
		outcome += "\n" + *result.FinalMessage
	}
	note(w.log, outcome)
}
