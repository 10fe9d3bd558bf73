package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	ruleAlternatives = 5
	ruleLogprobBound = 0.05
)

// ruleFailures says which of the rules in use elsewhere reject a patch. A failed request fails them all.
type ruleFailures struct {
	// Text: some pair of answers differs.
	Text bool `json:"equal_text"`
	// TopFive: at a pair's first differing token, one side's token is not in the other's top 5.
	TopFive bool `json:"top_five"`
	// Logprob: at some level, the mean absolute logprob difference over the common prefixes is not under 0.05.
	Logprob bool `json:"mean_logprob"`
}

// pair is one request, level and run on both sides.
type pair struct{ stock, patched *record.Response }

// applyRules uses the timed passes only, since none of the rules forces tokens.
func applyRules(stock *record.Capture, patchedDir string) (ruleFailures, error) {
	patched, err := record.Open(patchedDir)
	if err != nil {
		return ruleFailures{}, err
	}
	type key struct {
		record.PassKey
		request string
	}
	answers := map[key]*record.Response{}
	err = eachTimed(stock, func(r *record.Response) error {
		answers[key{r.PassKey, r.Request}] = r
		return nil
	})
	if err != nil {
		return ruleFailures{}, err
	}
	var pairs []pair
	err = eachTimed(patched, func(r *record.Response) error {
		answer := answers[key{r.PassKey, r.Request}]
		if answer == nil || answer.Error != nil {
			return fmt.Errorf("stock has no answer to %s in %s", r.Request, r.PassKey)
		}
		pairs = append(pairs, pair{answer, r})
		return nil
	})
	return judgePairs(pairs), err
}

func eachTimed(capture *record.Capture, visit func(*record.Response) error) error {
	for i := range capture.Passes {
		if pass := &capture.Passes[i]; pass.View == record.Timed {
			if err := capture.EachResponse(pass, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func judgePairs(pairs []pair) (failures ruleFailures) {
	sums, counts := map[int]float64{}, map[int]float64{}
	for _, p := range pairs {
		if p.patched.Error != nil {
			return ruleFailures{true, true, true}
		}
		failures.Text = failures.Text || p.stock.Text != p.patched.Text
		for i := range min(len(p.stock.IDs), len(p.patched.IDs)) {
			if ours, theirs := p.stock.IDs[i], p.patched.IDs[i]; ours != theirs {
				failures.TopFive = failures.TopFive || !inTopFive(p.stock, i, theirs) || !inTopFive(p.patched, i, ours)
				break
			}
			sums[p.stock.Level] += math.Abs(float64(p.stock.Logprobs[i] - p.patched.Logprobs[i]))
			counts[p.stock.Level]++
		}
	}
	for level, sum := range sums {
		failures.Logprob = failures.Logprob || !(sum/counts[level] < ruleLogprobBound)
	}
	return failures
}

func inTopFive(r *record.Response, position int, id int32) bool {
	var first int32
	for _, count := range r.TopCounts[:position] {
		first += count
	}
	return slices.Contains(r.TopIDs[first:first+min(r.TopCounts[position], ruleAlternatives)], id)
}
