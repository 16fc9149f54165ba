// Package web is reins serve: an HTTP API that queues and runs jobs, as
// spec/openapi.json describes it, and a page that shows every job in the state folder.
package web

import (
	"cmp"
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/jobstore"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/service"
	"github.com/reins/reins/job"
	"github.com/reins/reins/spec"
)

const (
	// defaultClientTimeout is how long a client may take to send its request, or to accept one write.
	defaultClientTimeout = 30 * time.Second
	// shutdownGrace is how long requests may go on once the server's jobs have ended.
	shutdownGrace = 2 * time.Second
)

// A Config says what to serve, and to whom.
type Config struct {
	Runner *runner.Runner
	// Token is what every request must carry.
	Token string
	// Hosts are the names that a request may use for the server, besides
	// localhost and the server's own addresses.
	Hosts []string
	// Jobs is how many jobs run at once.
	Jobs int
	// Log hears of the failures that no client does.
	Log *log.Logger

	clientTimeout time.Duration
}

type server struct {
	Config
	service *service.Server
	store   *jobstore.Store
	// sending is shared by all who follow jobs.
	sending *rate.Limiter
	// acting is held for reading by each action that must not stop halfway.
	acting sync.RWMutex
}

// Serve answers requests and runs the queue until ctx ends. It then cancels the
// jobs that it is running, and returns when their agents are gone. Jobs that
// have not started stay queued for the next server.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	config.clientTimeout = cmp.Or(config.clientTimeout, defaultClientTimeout)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	backend, err := service.On(config.Runner).NewServer(ctx, config.Jobs, config.Log)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer backend.Drain()
	s := &server{Config: config, service: backend, store: config.Runner.Jobs, sending: rate.NewLimiter(busyRate, busyBurst)}
	front := &http.Server{
		Handler:        s.guard(s.mux()),
		ReadTimeout:    config.clientTimeout,
		IdleTimeout:    4 * config.clientTimeout,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       config.Log,
	}
	served := make(chan error, 1)
	go func() {
		served <- front.Serve(listener)
		stop(event.Failf(event.CancelledRun, "the server could not go on listening"))
	}()
	backend.Work()
	s.shutDown(front)
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// shutDown takes no more requests, waits for the actions in progress, and drops the other requests that outlast the grace.
func (s *server) shutDown(front *http.Server) {
	awaitRequests := func() {
		grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
		defer cancel()
		_ = front.Shutdown(grace) // Close ends what is left.
	}
	awaitRequests() // Followers of the jobs just cancelled get their results in this time.
	if !s.acting.TryLock() {
		s.acting.Lock()
		awaitRequests() // The actions' answers are still to be sent.
	}
	defer s.acting.Unlock()
	_ = front.Close() // Only the listener can fail to close, and Serve reports that.
}

// A handler answers a request, or returns why it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

type route struct {
	method, path string
	handle       handler
}

func (s *server) routes() []route {
	return []route{
		{http.MethodPost, "/v1/jobs", s.submit},
		{http.MethodGet, "/v1/jobs", s.listJobs},
		{http.MethodGet, "/v1/jobs/{id}", s.onJob(showJob)},
		{http.MethodGet, "/v1/jobs/{id}/events", s.onJob(s.streamEvents)},
		{http.MethodGet, "/v1/jobs/{id}/diff", s.onJob(s.sendDiff)},
		{http.MethodPost, "/v1/jobs/{id}/cancel", s.onJob(s.cancelJob)},
		{http.MethodPost, "/v1/jobs/{id}/messages", s.onJob(s.postMessage)},
		{http.MethodPost, "/v1/jobs/{id}/resume", s.onJob(s.resumeJob)},
		{http.MethodPost, "/v1/jobs/{id}/continue", s.onJob(s.continueFlow)},
		{http.MethodPost, "/v1/jobs/{id}/apply", s.uninterrupted(s.onJob(s.applyJob))},
		{http.MethodPost, "/v1/jobs/{id}/undo", s.uninterrupted(s.onJob(s.undoJob))},
		{http.MethodPost, "/v1/jobs/{id}/pull-request", s.uninterrupted(s.onJob(s.openPullRequest))},
		{http.MethodDelete, "/v1/jobs/{id}", s.uninterrupted(s.onJob(s.deleteJob))},
		{http.MethodGet, "/v1/batches/{id}", s.onBatch(showBatch)},
		{http.MethodPost, "/v1/batches/{id}/continue", s.onBatch(s.continueBatch)},
		{http.MethodPost, "/v1/batches/{id}/retry", s.onBatch(s.continueBatch)},
		{http.MethodPost, "/v1/batches/{id}/cancel", s.onBatch(s.cancelBatch)},
		{http.MethodGet, "/metrics", s.sendMetrics},
		{http.MethodGet, "/openapi.json", sendFile(spec.Files)},
		{http.MethodGet, "/run.schema.json", sendFile(spec.Files)},
		{http.MethodGet, "/result.schema.json", sendFile(spec.Files)},
		{http.MethodGet, "/events.schema.json", sendFile(spec.Files)},
		{http.MethodGet, "/{$}", s.listPage},
		{http.MethodGet, "/jobs/{id}", s.onJobPage("timeline", s.timeline)},
		{http.MethodGet, "/jobs/{id}/changes", s.onJobPage("changes", s.changes)},
		{http.MethodGet, "/jobs/{id}/candidates", s.onJobPage("candidates", s.candidates)},
		{http.MethodGet, "/batches/{id}", s.onBatch(s.batchPage)},
		{http.MethodGet, "/spend", s.spendPage},
		{http.MethodGet, "/assets/{name}", sendFile(files)},
	}
}

func (s *server) mux() http.Handler {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, route := range s.routes() {
		mux.Handle(route.method+" "+route.path, route.handle)
		methods[route.path] = append(methods[route.path], route.method)
	}
	for path, allowed := range methods {
		mux.Handle(path, handler(func(w http.ResponseWriter, r *http.Request) error {
			w.Header()["Allow"] = allowed
			return refuse(http.StatusMethodNotAllowed, "use "+allowed[0], "%s does not take %s", r.URL.Path, r.Method)
		}))
	}
	mux.Handle("/", handler(noRoute))
	return mux
}

func noRoute(_ http.ResponseWriter, r *http.Request) error {
	return refuse(http.StatusNotFound, "/openapi.json lists the routes", "there is nothing at %s", r.URL.Path)
}

// uninterrupted is for an action that changes files or branches. Neither a closed tab nor a shutdown stops it halfway.
func (s *server) uninterrupted(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		s.acting.RLock()
		defer s.acting.RUnlock()
		return handle(w, r.WithContext(context.WithoutCancel(r.Context())))
	}
}

// onJob finds the job that the path names.
func (s *server) onJob(handle func(http.ResponseWriter, *http.Request, job.Job) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		j, err := s.store.Get(r.PathValue("id"))
		if err != nil {
			return err
		}
		return handle(w, r, j)
	}
}

// onBatch finds the batch that the path names by its id.
func (s *server) onBatch(handle func(http.ResponseWriter, *http.Request, service.BatchState) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		id := r.PathValue("id")
		if found, _ := s.service.FindBatch(id); found != id {
			return refuse(http.StatusNotFound, "give the batch that one of its jobs names", "there is no batch %q", id)
		}
		batch, err := s.service.Batch(id)
		if err != nil {
			return err
		}
		return handle(w, r, batch)
	}
}
