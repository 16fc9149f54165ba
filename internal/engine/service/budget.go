package service

import (
	"fmt"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/engine/runner"
	"github.com/reins/reins/internal/run/policy"
	"github.com/reins/reins/job"
)

// leastShare is the smallest budget that is worth starting a run with.
const leastShare = 0.01

// A budget is what the jobs of a queue have spent, and may spend.
type budget struct {
	// endedSpend is that of the jobs that this process will not run, or has run.
	endedSpend event.Spend
	// charged is what those jobs count for against the total budget.
	charged float64
	// shares is what each running job may spend.
	shares map[string]float64
	// begun is what each job that was cut off had used, which its result will include.
	begun map[string]event.Spend
}

// available returns the part of the total budget that is neither spent nor set aside.
func (q *queue) available() float64 {
	left := q.settings.TotalBudget - q.charged - q.settings.WrittenOff
	for _, share := range q.shares {
		left -= share
	}
	for id, spend := range q.begun {
		if _, running := q.shares[id]; !running {
			left -= policy.Charge(spend)
		}
	}
	return left
}

// setAside gives a waiting job its share, which is at most its own budget. A
// job's budget covers all its tries, so the share takes in what it had spent. It is 0 without a total budget.
func (q *queue) setAside(id string) (share float64) {
	if q.settings.TotalBudget == 0 {
		return 0
	}
	sharers := q.settings.slots() - len(q.shares)
	if !q.open {
		sharers = min(sharers, q.waiting.length)
	}
	share = policy.Charge(q.begun[id]) + max(q.available()/float64(sharers), leastShare)
	if own := q.queuedSpec(id).Budget; own > 0 {
		share = min(share, own)
	}
	q.shares[id] = share
	return share
}

// charge counts a job that has stopped against the total budget, for its whole share unless its cost is known.
// For a job that was itself cancelled, a cost so far is not enough.
func (b *budget) charge(j job.Job, share float64) {
	if j.Result.Spend.Complete || j.Result.Status != event.Cancelled && costKnown(j) {
		share = 0
	}
	b.charged += max(policy.Charge(j.Result.Spend), share)
	b.endedSpend = b.endedSpend.Add(j.Result.Spend)
	delete(b.shares, j.ID)
	delete(b.begun, j.ID)
}

// costKnown reports whether every agent of a job's last try told its cost, or was
// stopped by reins with a cost so far. requeue has dealt with the earlier tries.
func costKnown(j job.Job) bool {
	attempts := j.Result.Attempts
	for i, a := range attempts {
		last := i == len(attempts)-1
		inLastTry := last || !a.Started.Before(j.Started)
		// A turn that was interrupted for a message goes on in the next attempt, and is charged what was seen of it.
		wentOn := !last && attempts[i+1].Job == a.Job && attempts[i+1].Reason != event.ReasonStart
		told := a.Spend.Complete || a.Cause == event.CancelledRun && (policy.Priced(a.Spend) || wentOn)
		if inLastTry && !told {
			return false
		}
	}
	return len(attempts) > 0 || j.Result.Spend.Complete
}

// pastShare returns the share of a job that ended in an earlier call, if that may be more than it is known to have spent.
func (q *queue) pastShare(j job.Job) float64 {
	if q.settings.TotalBudget == 0 || j.Result.Spend.Complete {
		return 0
	}
	j, _ = q.Jobs.Get(j.ID) // Without its spec, its known cost is all there is.
	spec, _ := runner.DecodeSpec(j.Spec, runner.Spec{})
	return spec.Budget
}

// requeue puts a job back in the store's queue. If it was cut off without a word
// of its cost, it may have used all of its share, which is written off.
func (q *queue) requeue(j job.Job) error {
	if rest := q.pastShare(j) - policy.Charge(j.Result.Spend); rest > 0 && !costKnown(j) {
		q.settings.WrittenOff += rest
		if err := q.saveBatch(q.summary.ID, q.settings); err != nil {
			return err
		}
	}
	return q.Jobs.Requeue(j.ID)
}

// usedUp is the cause of a job for which nothing is left.
func (q *queue) usedUp() *event.Cause {
	cause := event.Failf(event.Budget, "the batch has used its total budget of $%g", q.settings.TotalBudget)
	if lost := q.settings.WrittenOff; lost > 0 {
		cause.Message += fmt.Sprintf(", counting $%.2f for runs that were cut off at an unknown cost", lost)
	}
	return cause.WithHint("the run was not started; with a higher --total-budget, " + q.continueHint())
}

// spent returns what all the jobs are known to have spent.
func (b *budget) spent() event.Spend {
	sum := b.endedSpend
	for _, spend := range b.begun {
		sum = sum.Add(spend)
	}
	return sum
}
