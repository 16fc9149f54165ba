package service

import (
	"fmt"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/policy"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/engine/schedule"
	"github.com/reins/reins/job"
)

// leastShare is the smallest budget that is worth starting a run with.
const leastShare = 0.01

// available returns the part of the total budget that is neither spent nor set aside.
func (b *batch) available() float64 {
	left := b.settings.TotalBudget - b.charged - b.settings.WrittenOff
	for _, share := range b.shares {
		left -= share
	}
	for id, spend := range b.begun {
		if _, running := b.shares[id]; !running {
			left -= policy.Charge(spend)
		}
	}
	return left
}

// setAside gives a waiting job its share, which is at most its own budget. A
// job's budget covers all its tries, so the share takes in what it had spent.
func (b *batch) setAside(id string) (share float64) {
	spent := policy.Charge(b.begun[id])
	sharers := b.settings.slots() - len(b.shares)
	if !b.open {
		sharers = min(sharers, len(b.waiting))
	}
	share = spent + max(b.available()/float64(sharers), leastShare)
	if own := schedule.Spec(b.service.Runner, id).Budget; own > 0 {
		share = min(share, own)
	}
	b.shares[id] = share
	return share
}

// charge counts a job that has stopped against the total budget, for at least the given amount.
func (b *batch) charge(id string, spend event.Spend, least float64) {
	b.charged += max(policy.Charge(spend), least)
	b.endedSpend = b.endedSpend.Add(spend)
	delete(b.shares, id)
	delete(b.begun, id)
}

// costKnown reports whether a job's cost is known, but for earlier tries that
// were cut off, which writeOff has dealt with. If not, it is charged its whole share.
func costKnown(result event.Result) bool {
	rest, cutOff := event.Spend{Complete: true}, false
	for i, a := range result.Attempts {
		if i < len(result.Attempts)-1 && (a.Cause == event.CancelledRun || a.Cause == event.Lost) {
			cutOff = true
		} else {
			rest = rest.Add(a.Spend)
		}
	}
	return result.Spend.Complete || cutOff && rest.Complete
}

// pastShare returns the share of a job that ended in an earlier call, if it matters.
func (b *batch) pastShare(j job.Job) float64 {
	if b.settings.TotalBudget == 0 || costKnown(*j.Result) {
		return 0
	}
	j, _ = b.service.Jobs.Get(j.ID) // Without its spec, its known cost is all there is.
	spec, _ := runner.DecodeSpec(j.Spec, runner.Spec{})
	return spec.Budget
}

// writeOff deals with a job that is about to go back in the queue. If it was cut
// off without a word of its cost, it may have used all of its share.
func (b *batch) writeOff(j job.Job) error {
	attempts := j.Result.Attempts
	if len(attempts) == 0 {
		return nil
	}
	last := attempts[len(attempts)-1]
	if last.Spend.Complete || policy.Priced(last.Spend) && last.Cause != event.Lost {
		return nil
	}
	rest := b.pastShare(j) - policy.Charge(j.Result.Spend)
	if rest <= 0 {
		return nil
	}
	b.settings.WrittenOff += rest
	return b.service.saveBatch(b.summary.ID, b.settings)
}

// usedUp is the cause of a job for which nothing is left.
func (b *batch) usedUp() *event.Cause {
	cause := event.Failf(event.Budget, "the batch has used its total budget of $%g", b.settings.TotalBudget)
	if lost := b.settings.WrittenOff; lost > 0 {
		cause.Message += fmt.Sprintf(", counting $%.2f for runs that were cut off at an unknown cost", lost)
	}
	return cause.WithHint("the run was not started; with a higher --total-budget, " + b.continueHint())
}

// addUp brings the summary's spend up to date.
func (b *batch) addUp() {
	b.summary.Spend = b.endedSpend
	for _, spend := range b.begun {
		b.summary.Spend = b.summary.Spend.Add(spend)
	}
}
