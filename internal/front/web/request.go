package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/paths"
	"github.com/reins/reins/internal/base/userfile"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/job"
)

// A refusal is a cause with the HTTP status that it is sent with.
type refusal struct {
	status int
	Cause  *event.Cause `json:"cause"`
}

func (r refusal) Error() string { return r.Cause.Error() }

func refuse(status int, hint, format string, args ...any) refusal {
	return refusal{status, event.Failf(event.Usage, format, args...).WithHint(hint)}
}

// conflict makes a failure the refusal of an action that the state of a job or of its repository rules out.
func conflict(err error) error {
	if err == nil {
		return nil
	}
	return refusal{http.StatusConflict, event.CauseOf(err, event.StartFailed)}
}

func refusalOf(err error) refusal {
	if known, ok := errors.AsType[refusal](err); ok {
		return known
	}
	cause, status := event.CauseOf(err, event.StartFailed), http.StatusInternalServerError
	switch {
	case errors.Is(err, service.ErrKey):
		status = http.StatusUnprocessableEntity
	case errors.Is(err, service.ErrSpec) && cause.Code != event.Busy:
		status = http.StatusBadRequest
	case errors.Is(err, job.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, job.ErrState), cause.Code == event.Busy, cause.Code == event.Unsupported:
		status = http.StatusConflict
	case cause.Code == event.Usage:
		status = http.StatusBadRequest
	}
	return refusal{status, cause}
}

// ServeHTTP runs h, and sends its error as a page to a browser and as JSON to others.
func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if err == nil {
		return
	}
	if refused := refusalOf(err); strings.Contains(r.Header.Get("Accept"), "text/html") {
		_ = refused.render(w)
	} else {
		_ = sendJSON(w, refused.status, refused, nil) // A cause always encodes.
	}
}

// sendJSON sends v, unless there is a failure, which it returns.
func sendJSON(w http.ResponseWriter, status int, v any, failure error) error {
	body, err := json.Marshal(v)
	if err = cmp.Or(failure, err); err != nil {
		return err
	}
	return send(w, status, "application/json", append(body, '\n'))
}

// send returns nil, as a [handler] does that has answered.
func send(w http.ResponseWriter, status int, contentType string, body []byte) error {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body) // There is nobody to tell that the client has gone.
	return nil
}

const maxBody = 4 << 20

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "put long text in a file, and name that in prompt_file or the message", "the body is larger than %d MiB", maxBody>>20)
	if r.ContentLength > maxBody {
		return nil, tooLarge
	}
	body, err := userfile.ReadAll("the body", http.MaxBytesReader(w, r.Body, maxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	} else if err != nil {
		return nil, refuse(http.StatusBadRequest, "send the whole body, as text", "%v", err)
	}
	return body, nil
}

func readMessage(w http.ResponseWriter, r *http.Request, message any) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	if err := userfile.Decode(body, message); err != nil {
		return refuse(http.StatusBadRequest, `send an object such as {"text": "use the new API"}`, "%v", err)
	}
	return nil
}

// params reads the parameters of a request, and keeps the first refusal of one.
type params struct {
	url.Values
	err error
}

func paramsOf(r *http.Request) *params { return &params{Values: r.URL.Query()} }

func (p *params) refuse(hint, format string, args ...any) {
	p.err = cmp.Or[error](p.err, refuse(http.StatusBadRequest, hint, format, args...))
}

// number reads a number from 1 to most.
func (p *params) number(name string, usual, most int) int {
	n, err := strconv.Atoi(cmp.Or(p.Get(name), strconv.Itoa(usual)))
	if err != nil || n < 1 || n > most {
		p.refuse(fmt.Sprint("leave it out for ", usual), "%s must be a number from 1 to %d", name, most)
	}
	return n
}

// position reads a place in a log, a patch or a batch. It is 0 when that is empty.
func (p *params) position(name string) int64 {
	n, err := strconv.ParseUint(cmp.Or(p.Get(name), "0"), 10, 62)
	if err != nil {
		p.refuse("pass one that the server gave", "%s must be a whole number, and %q is not", name, p.Get(name))
	}
	return int64(n)
}

// moment reads an age or a time. It is zero when that is empty.
func (p *params) moment(name string) (t time.Time) {
	var age runner.Duration
	if text := p.Get(name); age.Set(text) == nil {
		t = time.Now().Add(-time.Duration(age))
	} else if text != "" && t.UnmarshalText([]byte(text)) != nil {
		p.refuse("give an age such as 12h, or a time such as 2027-01-31T08:00:00Z", "%s cannot be %q", name, text)
	}
	return t
}

func (p *params) filter() job.Filter {
	dir := p.Get("dir")
	if filepath.IsAbs(dir) {
		dir = paths.Resolve(dir)
	} else if dir != "" {
		p.refuse("start it with /", "dir must be an absolute path, and %q is not", dir)
	}
	return job.Filter{
		State: job.State(p.Get("state")), Agent: p.Get("agent"), Dir: dir, Batch: p.Get("batch"),
		After: p.Get("cursor"), Since: p.moment("since"), EndedSince: p.moment("ended"),
	}
}
