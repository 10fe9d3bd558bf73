package gate

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// passingReason says why a level that no rule objects to passes.
func passingReason(cell *compare.Cell, level *Level) string {
	pairs := cell.Comparison.Evidence.UsablePairs
	switch level.Numerics {
	case Identical:
		return fmt.Sprintf("every token and logprob is equal in %s.", prose.Plural(pairs, "pair"))
	case SameText:
		return fmt.Sprintf("the text is equal in %s; this is text only, with no logprob compared.",
			prose.Plural(pairs, "pair"))
	}
	kl := cell.Comparison.ObservedKL
	return fmt.Sprintf("observed KL is %s nats (95%% interval %s to %s), under the margin of %s, "+
		"and no slice is over its own.",
		prose.Nats(kl.Mean), prose.Nats(kl.CI95[0]), prose.Nats(kl.CI95[1]), prose.Nats(*level.Margin))
}

// numericsSummary is one sentence for a comparison whose every level passes.
func numericsSummary(result *compare.Result, verdict *Verdict) string {
	pairs := 0
	var furthest *compare.Cell
	for _, cell := range result.Cells {
		pairs += cell.Comparison.Evidence.UsablePairs
		level := verdict.Levels[cell.Key()]
		if level.Numerics == verdict.Numerics && cell.Comparison.ObservedKL != nil &&
			(furthest == nil || cell.Comparison.ObservedKL.Mean > furthest.Comparison.ObservedKL.Mean) {
			furthest = cell
		}
	}
	switch verdict.Numerics {
	case Identical:
		return fmt.Sprintf("Every token and logprob is equal in all %s of answers.", prose.Plural(pairs, "pair"))
	case SameText:
		return fmt.Sprintf("The text is equal in all %s of answers. This is text only: no logprob was compared.",
			prose.Plural(pairs, "pair"))
	}
	level := verdict.Levels[furthest.Key()]
	bound := "the " + verdict.Tolerance + " tolerance"
	if level.Numerics == WithinNoise {
		bound = "rounding noise"
	}
	return fmt.Sprintf("The results agree within %s: observed KL is at most %s nats, at %s, against a margin of %s.",
		bound, prose.Nats(furthest.Comparison.ObservedKL.Mean), furthest.Name(), prose.Nats(*level.Margin))
}

// speedSummary says what a passing comparison showed of speed.
func speedSummary(result *compare.Result, verdict *Verdict) (sentences []string) {
	if reason := result.Design.NotJudged; reason != "" {
		return []string{"Speed is not judged: " + reason + "."}
	}
	var changes, unchanged, undecided []string
	for _, cell := range result.Cells {
		switch verdict.Levels[cell.Key()].Speed {
		case Faster, Slower:
			changes = append(changes, describeChange(lookup.Change(cell, compare.MetricThroughput))+" at "+cell.Name())
		case NoMeasurableChange:
			open := func(check Check) bool { return check.Advisory && check.Level == cell.Key() }
			if !slices.ContainsFunc(verdict.Checks, open) {
				unchanged = append(unchanged, cell.Key())
			}
		}
	}
	if len(changes) > 0 {
		sentences = append(sentences, "Throughput changed by "+prose.List(changes)+".")
	}
	if len(unchanged) > 0 {
		sentences = append(sentences, "There is no measurable change in throughput at concurrency "+prose.List(unchanged)+".")
	}
	for _, check := range verdict.Checks {
		if check.Advisory {
			undecided = append(undecided, check.Level)
		} else if check.Gate != numericsGate && check.Gate != throughputGate {
			sentences = append(sentences, check.Reason)
		}
	}
	if len(undecided) > 0 {
		sentences = append(sentences, fmt.Sprintf("Speed not established at concurrency %s: a loss of %d%% is "+
			"neither proven nor excluded. More --runs, or --max-runs, would settle it.",
			prose.List(undecided), threshold.ToleratedLossPercent))
	}
	return sentences
}
