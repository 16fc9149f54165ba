package fleet

import (
	"context"
	"sync"
	"time"

	sdk "go.temporal.io/sdk/worker"
	"golang.org/x/sync/semaphore"
)

// headStart is how long one queue has a free slot to itself before the next asks for work too.
const headStart = 250 * time.Millisecond

// slots bounds the runs of a worker over all its queues.
//
// Temporal's own suppliers reserve a slot for as long as a poll lasts, so that an
// idle queue would keep it from a busy one. Here a queue may poll whenever a slot
// is free, and the try takes the slot. Now and then a poll that began earlier
// brings a task to a full worker, which hands it back.
type slots struct {
	size int
	free *semaphore.Weighted
	// turn has the queues ask one after the other, so that a backlog in two of
	// them does not bring two tasks for one slot.
	turn *semaphore.Weighted

	mu      sync.Mutex
	endTurn func()
}

func newSlots(size int) *slots {
	return &slots{size: size, free: semaphore.NewWeighted(int64(size)), turn: semaphore.NewWeighted(1), endTurn: func() {}}
}

// take takes a slot if one is free.
func (s *slots) take() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.endTurn()
	return s.free.TryAcquire(1)
}

// await takes the next slot that is free.
func (s *slots) await(ctx context.Context) error { return s.free.Acquire(ctx, 1) }

func (s *slots) release() { s.free.Release(1) }

// ReserveSlot returns when a queue may poll.
func (s *slots) ReserveSlot(ctx context.Context, _ sdk.SlotReservationInfo) (*sdk.SlotPermit, error) {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	endTurn := sync.OnceFunc(func() { s.turn.Release(1) })
	for free := false; !free; {
		if err := s.await(ctx); err != nil {
			endTurn()
			return nil, err
		}
		s.mu.Lock()
		s.release()
		if free = s.free.TryAcquire(1); free { // It is not if a resume was waiting for it.
			s.release()
			s.endTurn = endTurn
		}
		s.mu.Unlock()
	}
	time.AfterFunc(headStart, endTurn)
	return &sdk.SlotPermit{}, nil
}

func (*slots) TryReserveSlot(sdk.SlotReservationInfo) *sdk.SlotPermit { return nil }
func (*slots) MarkSlotUsed(sdk.SlotMarkUsedInfo)                      {}
func (*slots) ReleaseSlot(sdk.SlotReleaseInfo)                        {}
func (s *slots) MaxSlots() int                                        { return s.size }
