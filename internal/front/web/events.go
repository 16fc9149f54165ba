package web

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/reins/reins/job"
)

// While the server runs jobs, all their followers together get so many bytes a
// second, and so many at once. A crowd then cannot take the processors from the jobs.
const (
	busyRate  = 25 << 20
	busyBurst = 1 << 20
)

// streamEvents sends a job's log as server-sent events. Each follower reads the
// file for itself, so a slow one holds up nobody.
func (s *server) streamEvents(w http.ResponseWriter, r *http.Request, j job.Job) error {
	p := paramsOf(r)
	p.Set("after", cmp.Or(r.Header.Get("Last-Event-ID"), p.Get("after")))
	after := p.position("after")
	last, err := s.store.LastSeq(j.ID)
	if err = cmp.Or(p.err, err); err != nil {
		return err
	}
	if j.State.Ended() && after >= last {
		w.WriteHeader(http.StatusNoContent) // It tells an EventSource not to connect again.
		return nil
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	if r.Method == http.MethodHead {
		return nil
	}
	var frames []byte
	var sent time.Time
	flush := func() error {
		switch {
		case len(frames) == 0 && time.Since(sent) < s.clientTimeout/2:
			return nil
		case len(frames) == 0:
			frames = []byte(": keep-alive\n\n")
		case s.service.Running() > 0:
			_ = s.sending.WaitN(r.Context(), min(len(frames), busyBurst)) // The write finds a client gone.
		}
		_, err := w.Write(frames)
		frames = frames[:0]
		sent = time.Now()
		return cmp.Or(err, http.NewResponseController(w).Flush())
	}
	add := func(seq int64, line []byte) error {
		frames = fmt.Appendf(frames, "id: %d\ndata: %s\n\n", seq, line)
		if len(frames) < 32<<10 {
			return nil
		}
		return flush()
	}
	if s.store.Follow(r.Context(), j.ID, after, add, flush) != nil {
		panic(http.ErrAbortHandler) // Only a job that has ended has a stream that ends well.
	}
	return nil
}
