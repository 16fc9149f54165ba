package policy_test

import (
	"testing"

	"github.com/reins/reins/event"
	"github.com/reins/reins/internal/run/policy"
)

func TestABudgetCountsCostsAndEstimates(t *testing.T) {
	prices := policy.Prices{"m": {Input: 2, CacheRead: 0.5, Output: 10}}
	million := new(int64(1e6))
	tokens := event.Spend{InputTokens: million, CacheReadTokens: million, CacheWriteTokens: million, OutputTokens: million, Complete: true}
	estimated := prices.Estimate(tokens, "unknown", "vendor/m(api)")
	if policy.Charge(estimated) != 14.5 || estimated.CostUSD != nil {
		t.Fatalf("got %+v, want an estimate of $14.50 and no cost", estimated)
	}
	reported := tokens
	reported.CostUSD = new(1.0)
	if prices.Estimate(reported, "m").EstimatedUSD != nil || prices.Estimate(tokens, "unknown").EstimatedUSD != nil {
		t.Error("a reported cost, or a model without a price, has an estimate")
	}
	if sum := estimated.Add(reported); sum.Cost() != 1 || *sum.EstimatedUSD != 14.5 {
		t.Errorf("the sum mixes its cost and its estimate: %+v", sum)
	}
	attempts := []event.Attempt{{Spend: estimated}, {Spend: reported}}
	if left, cause := (policy.Caps{Budget: 20}).Left(attempts); cause != nil || left.Budget != 4.5 {
		t.Errorf("$%v is left (%v), want $4.50", left.Budget, cause)
	}
	if _, cause := (policy.Caps{Budget: 15}).Left(attempts); cause == nil {
		t.Error("a budget that is used up allows another attempt")
	}
}
