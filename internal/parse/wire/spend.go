package wire

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/parse/jsonv"
)

// The token buckets of an amount, which do not overlap.
const (
	freshInput = iota
	cacheRead
	cacheWrite
	outputTokens
	buckets
)

// These are more than any real count or cost, and keep sums from overflowing.
const (
	maxFigure = 1 << 53
	maxCost   = 1e6
)

// An amount is what was used, of which any figure may be unknown.
type amount struct {
	cost    float64
	tokens  [buckets]int64
	hasCost bool
	has     [buckets]bool
}

// readAmount reads the token counts that v holds under the given keys.
func readAmount(v jsonv.Value, input, read, write, output string) amount {
	var t amount
	for i, key := range [buckets]string{input, read, write, output} {
		t.tokens[i], t.has[i] = v.Get(key).Count()
		t.tokens[i] = min(t.tokens[i], maxFigure)
	}
	return t
}

// apiUsage reads a usage object in the shape of Anthropic's Messages API.
func apiUsage(v jsonv.Value) amount {
	return readAmount(v, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
}

// withCost returns t with the cost that v gives, or with none.
func (t amount) withCost(v jsonv.Value) amount {
	t.cost, t.hasCost = v.Float()
	if t.cost < 0 || t.cost > maxCost {
		t.cost, t.hasCost = 0, false
	}
	return t
}

// withoutCached returns t for an agent whose input count includes the cached tokens.
func (t amount) withoutCached() amount {
	t.tokens[freshInput] = max(t.tokens[freshInput]-t.tokens[cacheRead]-t.tokens[cacheWrite], 0)
	return t
}

func (t amount) plus(u amount) amount {
	t.cost = min(t.cost+u.cost, maxCost)
	t.hasCost = t.hasCost || u.hasCost
	for i := range buckets {
		t.tokens[i] = min(t.tokens[i]+u.tokens[i], maxFigure)
		t.has[i] = t.has[i] || u.has[i]
	}
	return t
}

// beyond returns the tokens that t has more of than u.
func (t amount) beyond(u amount) (more amount) {
	for i := range buckets {
		more.tokens[i] = max(t.tokens[i]-u.tokens[i], 0)
		more.has[i] = more.tokens[i] > 0
	}
	return more
}

func (t amount) known() bool { return t.hasCost || t.has != [buckets]bool{} }

func (t amount) zero() bool { return t.cost == 0 && t.tokens == [buckets]int64{} }

// spend returns t as a spend.
func (t amount) spend(complete bool) *event.Spend {
	spend := &event.Spend{Complete: complete}
	if t.hasCost {
		// Sums and differences of prices pick up binary noise far below this.
		t.cost = math.Round(t.cost*1e10) / 1e10
		spend.CostUSD = &t.cost
	}
	for i, field := range tokenFields(spend) {
		if t.has[i] {
			*field = &t.tokens[i]
		}
	}
	return spend
}

func tokenFields(s *event.Spend) [buckets]**int64 {
	return [buckets]**int64{&s.InputTokens, &s.CacheReadTokens, &s.CacheWriteTokens, &s.OutputTokens}
}

// A spending is what the run has used.
type spending struct {
	// totals is the agent's last account of the run, and since what its
	// responses have used after that.
	totals, since amount
	// inexact marks totals that may not be exactly this run's.
	inexact bool
	// session is the agent's running total for the session, if it keeps one.
	session amount
}

func (l *spending) spend() event.Spend {
	return *l.totals.plus(l.since).spend(l.totals.known() && !l.inexact && l.since.zero())
}

// response counts one model response, and reports what it used.
func (b *builder) response(used amount, model string) {
	b.advance()
	if b.actor == "" && !b.delegating {
		b.turns++
	}
	b.used(used, model)
}

// used reports what a response used, for a dialect that counts it apart.
func (b *builder) used(t amount, model string) {
	if t.known() {
		b.spending.since = b.spending.since.plus(t)
		b.usage(t, false, model)
	}
}

// usage emits a usage event. It counts nothing.
func (b *builder) usage(used amount, complete bool, model string) {
	e := b.emit(event.KindUsage, "", "usage unknown")
	e.Model = b.clean(model)
	e.Unknown = !used.known()
	if used.known() {
		e.Usage = used.spend(complete)
		e.Text = strconv.FormatInt(e.Usage.Tokens(), 10) + " tokens"
	}
}

// setTotals replaces the running sums with the agent's account of the whole run.
func (b *builder) setTotals(t amount, exact bool) {
	l := &b.spending
	// An agent that fails may report zeros for work that it was seen to do.
	if !t.known() || t.zero() && !l.totals.plus(l.since).zero() {
		return
	}
	if t.has == [buckets]bool{} {
		seen := l.totals.plus(l.since)
		t.tokens = seen.tokens
		t.has = seen.has
		exact = exact && seen.tokens == [buckets]int64{}
	}
	l.totals = t
	l.since = amount{}
	l.inexact = !exact
}

// ownShare records a session's running total, and returns this run's part of it.
func (b *builder) ownShare(session amount) (own amount, exact bool) {
	if !session.known() {
		return session, true
	}
	// An agent that fails before it has loaded the session reports zeros, which are no total of it.
	if !b.config.Resumed || !session.zero() {
		b.spending.session = session
	}
	if !b.config.Resumed || session.zero() {
		return session, true
	}
	base := b.config.Baseline
	if base == nil {
		b.warn("the spend is the session's total, because what it had used before this run is unknown")
		return session, false
	}
	own, exact = session, base.Complete
	if base.CostUSD != nil && own.hasCost {
		own.cost -= *base.CostUSD
		if math.Abs(own.cost) < 1e-9 {
			own.cost = 0
		}
	} else if own.cost > 0 {
		exact = false
	}
	for i, before := range tokenFields(base) {
		if *before != nil && own.has[i] {
			own.tokens[i] -= **before
		} else if own.tokens[i] > 0 {
			exact = false
		}
	}
	if own.cost < 0 || slices.Min(own.tokens[:]) < 0 {
		return session, false // the agent's counter has started again
	}
	return own, exact
}

// pricedTurns returns a summary such as "7 turns, $0.01" if a terminal frame has both figures.
func pricedTurns(f jsonv.Value) *string {
	turns, counted := f.Get("num_turns").Count()
	cost, priced := f.Get("total_cost_usd").Float()
	if !counted || !priced {
		return nil
	}
	if turns == 1 {
		return new(fmt.Sprintf("1 turn, $%.2f", cost))
	}
	return new(fmt.Sprintf("%d turns, $%.2f", turns, cost))
}

// summary lists t's tokens, if its input and output are known.
func (t amount) summary() *string {
	if !t.has[freshInput] || !t.has[outputTokens] {
		return nil
	}
	return new(fmt.Sprintf("%d input tokens, %d cache read tokens, %d cache creation tokens, %d output tokens",
		t.tokens[freshInput], t.tokens[cacheRead], t.tokens[cacheWrite], t.tokens[outputTokens]))
}
