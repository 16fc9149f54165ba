package fleet

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/base/eventops"
)

// An awayServer answers no heartbeat until it is back.
type awayServer struct {
	client.Client
	back time.Time
}

func (s awayServer) RecordActivityHeartbeat(context.Context, []byte, ...any) error {
	if time.Now().Before(s.back) {
		return errors.New("no answer")
	}
	return nil
}

func TestWorkOutlivesAnOutageWhileItsLeaseLasts(t *testing.T) {
	for outage, want := range map[time.Duration]struct {
		settled time.Duration
		lost    bool
	}{
		0:                {0, false},
		13 * time.Second: {14 * time.Second, false},
		time.Minute:      {leaseTerm, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			w := &worker{Client: &Client{temporal: awayServer{back: began.Add(outage)}}, alive: t.Context()}
			ctx, l := w.lease(t.Context(), nil)
			defer l.end()
			l.confirm()
			lost := ctx.Err() != nil && eventops.Interruption(ctx).Code == event.Lost
			if time.Since(began) != want.settled || lost != want.lost {
				t.Errorf("an outage of %v: settled after %v, lost %v", outage, time.Since(began), lost)
			}
		})
	}
}
