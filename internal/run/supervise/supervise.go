// Package supervise sees one agent process to its end. It gives the process its
// prompt, turns its output into events, and stops it when it passes a limit.
package supervise

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
	"github.com/reins/reins/internal/parse/wire"
	"github.com/reins/reins/internal/process/proc"
	"github.com/reins/reins/internal/process/sandbox"
	"github.com/reins/reins/internal/run/live"
	"github.com/reins/reins/internal/run/relay"
)

// An Attempt is a process that has been started, and how to treat it.
type Attempt struct {
	Process *proc.Process
	// Path is the process's program.
	Path string
	// Stream describes its output. The dialect must be a known one.
	Stream wire.Config
	// Turn has its prompt, and the rest of what a two-way dialect asks for.
	Turn   wire.Turn
	Events *relay.Events
	// Box, unless nil, watches the events for what a sandbox refused.
	Box *sandbox.Box
	Limits
	// Inbox has the run's messages, and InPrompt those that the prompt holds.
	Inbox    *live.Inbox
	InPrompt []*live.Message
	// NoMessages, unless nil, says why the agent can take none.
	NoMessages *event.Cause

	// These are those of reins.Spec and reins.Command, and may be nil.
	Used         func(sessionID string) event.Spend
	OnPermission func(wire.Permission) bool
	Watch        func(line string) *event.Cause
	Retrying     func(sessionID string) string
	Amend        func(*event.Result)
	// Judge has the last word on the result, before its done event is sent.
	Judge func(*event.Result, wire.State)
}

// A supervisor is the state of a running [Attempt]. Its fields change only inside act.
type supervisor struct {
	Attempt
	reader *wire.Reader

	mu     sync.Mutex
	state  wire.State
	ending wire.Ending
	// recording is the ticket of the last block that was read.
	recording ticket
	times
	// alarm is set for the next limit.
	alarm *time.Timer
	// exiting is set once the process has exited or been signalled, and
	// finished once its output has been read too.
	exiting, finished bool
	// vendorLimit is the vendor's limit that the agent was waiting out when it was stopped.
	vendorLimit *event.Cause
	// input is a two-way agent's standard input.
	input *relay.Writer
}

// Run returns the attempt's result, once the process's whole tree is gone and
// its last event is sent. Cancelling ctx stops the process.
func Run(ctx context.Context, a Attempt) event.Result {
	s := &supervisor{Attempt: a}
	s.act(func() {
		s.advanced = time.Now()
		s.alarm = time.AfterFunc(time.Hour, func() { s.act(func() {}) })
		s.connect()
		s.reader, _ = wire.NewReader(s.Stream) // It fails only for an unknown dialect.
	})
	defer context.AfterFunc(ctx, func() { s.act(func() { s.stop(eventops.Interruption(ctx)) }) })()
	if a.Turn.Confined && a.Stream.Dialect != event.Plain { // A plain agent does not show whether its model has answered.
		s.watchModelHost()
	}
	defer s.listen()()
	return s.finish(s.drain())
}

// act calls f under the lock and then checks the limits. It reports false if
// the attempt has finished, and it did neither.
func (s *supervisor) act(f func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.finished {
		f()
		s.alarm.Reset(s.check(time.Now()))
	}
	return !s.finished
}

// finish gives the verdict on a process that is gone, and sends the last events.
func (s *supervisor) finish(stderr string) event.Result {
	s.mu.Lock()
	s.finished = true
	s.alarm.Stop()
	s.closeInput()
	_ = s.Process.Stdin.Close() // This ends any write that the agent left unread. It may be closed already, or nil.
	s.mu.Unlock()

	exit := s.Process.Gone()
	survivors := errors.Is(exit.Err, proc.ErrSurvivors)
	s.ending.ExitCode = exit.Code
	s.ending.Stderr = stderr
	if s.ending.Stopped == nil && exit.Err != nil && !survivors {
		s.ending.Stopped = processFailure(s.Path, exit.Err)
	}
	s.ending.Amend = func(result *event.Result) {
		if s.Amend != nil {
			s.Amend(result)
		}
		if s.vendorLimit != nil { // Amend had to see the stall, to know that reins stopped the agent.
			result.Fail(s.vendorLimit)
		}
		s.Judge(result, s.reader.State())
	}
	s.recording.next().await() // A callback's events may be on their way.
	events, result := s.reader.Finish(s.ending)
	done := events[len(events)-1]
	s.send(events[:len(events)-1])

	if s.ending.Lingered && len(s.Turn.Servers) == 0 { // Gemini CLI waits for its MCP servers, which is no fault.
		s.warn(&result, "the agent did not exit after its result, so reins stopped it")
	}
	if !s.Process.Contained {
		s.warn(&result, "this program cannot host a keeper, so processes that left the agent's group may have survived")
	}
	if survivors {
		s.warn(&result, exit.Err.Error())
	}
	s.Events.Send(done)
	return result
}

func (s *supervisor) warn(result *event.Result, text string) {
	result.Warnings = append(result.Warnings, text)
	s.Events.Send(eventops.Note(s.Stream.Dialect, event.KindWarning, text))
}

// NotStarted sends the events and returns the result of an attempt whose process err kept from starting.
func NotStarted(config wire.Config, to *relay.Events, err error) event.Result {
	reader, _ := wire.NewReader(config) // It fails only for an unknown dialect.
	events, result := reader.Finish(wire.Ending{
		Stopped: event.CauseOf(err, event.StartFailed),
		Amend:   func(result *event.Result) { result.Spend = event.Spend{Complete: true} },
	})
	to.Send(events...)
	return result
}

// processFailure explains why the program at path could not be started, or seen to its end.
func processFailure(path string, err error) *event.Cause {
	cause := event.Failf(event.StartFailed, "cannot start %s: %v", path, err)
	switch {
	case errors.Is(err, proc.ErrLost):
		return event.Failf(event.Lost, "%v; outside reins's sandbox, detached processes may be left", err)
	case errors.As(err, new(*proc.SandboxError)):
		return sandbox.Failure(err)
	case errors.Is(err, syscall.E2BIG):
		cause.Hint = "its arguments or environment are too large; pass long text as the prompt or an attachment"
	case errors.Is(err, syscall.ENOENT):
		cause.Hint = "the program, or the interpreter on its first line, is missing; check PATH, which is short under cron"
	case errors.Is(err, syscall.EACCES), errors.Is(err, syscall.ENOEXEC):
		cause.Hint = "it is not an executable for this machine; check its permissions, or install it again"
	}
	return cause
}
