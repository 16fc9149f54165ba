package policy

import (
	"cmp"
	"math"
	"strings"

	"github.com/reins/reins/event"
)

// Prices are by the name of the model.
type Prices map[string]event.Price

// Find returns the price of the first of the models that has one. A name also
// counts without a provider, as in "openai/gpt-5.5" and "qwen3.7-plus(openai)".
func (p Prices) Find(models ...string) (event.Price, bool) {
	for _, model := range models {
		bare, _, _ := strings.Cut(model[strings.LastIndexByte(model, '/')+1:], "(")
		for _, name := range [...]string{model, bare} {
			if price, known := p[name]; known {
				return price, true
			}
		}
	}
	return event.Price{}, false
}

// Estimate returns spend with an estimate, if it has tokens but no cost, and one of the models has a price.
func (p Prices) Estimate(spend event.Spend, models ...string) event.Spend {
	if spend.CostUSD != nil || spend.Tokens() == 0 {
		return spend
	}
	price, known := p.Find(models...)
	if !known {
		return spend
	}
	count := func(tokens *int64) float64 { return float64(*cmp.Or(tokens, new(int64))) }
	millionths := count(spend.InputTokens)*price.Input + count(spend.OutputTokens)*price.Output +
		count(spend.CacheReadTokens)*cmp.Or(price.CacheRead, price.Input) + count(spend.CacheWriteTokens)*cmp.Or(price.CacheWrite, price.Input)
	spend.EstimatedUSD = new(math.Round(millionths*1e4) / 1e10)
	return spend
}

// Charge returns what a spend takes from a budget: its cost, and the estimate for the attempts that reported none.
func Charge(spend event.Spend) float64 {
	if spend.EstimatedUSD == nil {
		return spend.Cost()
	}
	return spend.Cost() + *spend.EstimatedUSD
}

// Priced reports whether a spend has a cost or an estimate.
func Priced(spend event.Spend) bool { return spend.CostUSD != nil || spend.EstimatedUSD != nil }
