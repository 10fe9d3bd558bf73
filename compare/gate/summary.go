package gate

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
)

// passingReason says why a level that no rule objects to passes.
func passingReason(cell *compare.Cell, level *Level) string {
	pairs := cell.Comparison.Evidence.UsablePairs
	switch level.Numerics {
	case Identical:
		return fmt.Sprintf("every token and logprob is equal in %s.", plural(pairs, "pair"))
	case SameText:
		return fmt.Sprintf("the text is equal in %s; this is text only, with no logprob compared.", plural(pairs, "pair"))
	}
	kl := cell.Comparison.ObservedKL
	return fmt.Sprintf("observed KL is %s nats (95%% interval %s to %s), under the margin of %s, and no slice is over its own.",
		nats(kl.Mean), nats(kl.CI95[0]), nats(kl.CI95[1]), nats(*level.Margin))
}

// numericsSummary is one sentence for a comparison whose every level passes.
func (j *judge) numericsSummary() string {
	pairs := 0
	var furthest *compare.Cell
	var real []string
	for _, cell := range j.result.Cells {
		pairs += cell.Comparison.Evidence.UsablePairs
		level := j.verdict.Levels[cell.Key()]
		if level.Numerics == j.verdict.Numerics && cell.Comparison.ObservedKL != nil &&
			(furthest == nil || cell.Comparison.ObservedKL.Mean > furthest.Comparison.ObservedKL.Mean) {
			furthest = cell
		}
		if level.Numerics == WithinTolerance {
			if whole := mainView(cell).Slices[0].All; whole.Noise != nil && whole.ObservedKL.Mean > 10**whole.Noise {
				real = append(real, cell.Key())
			}
		}
	}
	if len(real) > 0 {
		j.warn("At concurrency %s the difference is over 10 times stock's own noise: it is within the tolerance, but it is real.", list(real))
	}
	switch j.verdict.Numerics {
	case Identical:
		return fmt.Sprintf("Every token and logprob is equal in all %s of answers.", plural(pairs, "pair"))
	case SameText:
		return fmt.Sprintf("The text is equal in all %s of answers. This is text only: no logprob was compared.", plural(pairs, "pair"))
	}
	level := j.verdict.Levels[furthest.Key()]
	bound := "the " + j.verdict.Tolerance + " tolerance"
	if level.Numerics == WithinNoise {
		bound = "rounding noise"
	}
	return fmt.Sprintf("The results agree within %s: observed KL is at most %s nats, at %s, against a margin of %s.",
		bound, nats(furthest.Comparison.ObservedKL.Mean), furthest.Name(), nats(*level.Margin))
}

// speedSummary says what a passing comparison showed of speed.
func (j *judge) speedSummary() (sentences []string) {
	if reason := j.result.Design.NotJudged; reason != "" {
		return []string{"Speed is not judged: " + reason + "."}
	}
	var changes, unchanged, undecided []string
	for _, cell := range j.result.Cells {
		switch j.verdict.Levels[cell.Key()].Speed {
		case Faster, Slower:
			changes = append(changes, describeChange(changeOf(cell, compare.MetricThroughput))+" at "+cell.Name())
		case NoMeasurableChange:
			if !slices.ContainsFunc(j.verdict.Checks, func(check Check) bool { return check.Advisory && check.Level == cell.Key() }) {
				unchanged = append(unchanged, cell.Key())
			}
		}
	}
	if len(changes) > 0 {
		sentences = append(sentences, "Throughput changed by "+list(changes)+".")
	}
	if len(unchanged) > 0 {
		sentences = append(sentences, "There is no measurable change in throughput at concurrency "+list(unchanged)+".")
	}
	for _, check := range j.verdict.Checks {
		if check.Advisory {
			undecided = append(undecided, check.Level)
		} else if check.Gate != "numerics" && check.Gate != "throughput" {
			sentences = append(sentences, check.Reason)
		}
	}
	if len(undecided) > 0 {
		sentences = append(sentences, fmt.Sprintf("Speed not established at concurrency %s: a loss of %d%% is neither proven nor excluded. "+
			"More --runs, or --max-runs, would settle it.", list(undecided), toleratedLossPercent))
	}
	return sentences
}

// notCovered says what the comparison cannot speak for.
func (j *judge) notCovered() []string {
	sentences := []string{}
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	longest, prompts, unaligned, highest, leastCoverage := 0, math.MaxInt, 0, 0, 1.0
	followed, cached, sampled := false, false, false
	var thin, judged []string
	for _, cell := range j.result.Cells {
		highest = max(highest, cell.Level)
		main := mainView(cell)
		if main == nil {
			continue
		}
		sampled = sampled || cell.Comparison.Evidence.Sampled
		prompts, unaligned = min(prompts, main.Slices[0].All.ObservedKL.Units), unaligned+main.Unaligned
		coverage := 0.0
		for _, view := range views(cell) {
			longest, followed = max(longest, view.LongestContext), followed || view.Name == record.Followed
			if view.Name != record.Scored {
				coverage = max(coverage, view.Coverage)
			}
			cached = cached || slices.ContainsFunc(view.Traces, func(trace compare.Trace) bool { return trace.CacheHit })
			for _, slice := range view.Slices {
				if covered(&slice.All) {
					judged = append(judged, slice.Name)
				} else if !slices.Contains(thin, slice.Name) && slice.Kind != compare.SliceAll {
					thin = append(thin, slice.Name)
				}
			}
		}
		leastCoverage = min(leastCoverage, coverage)
	}
	if prompts == math.MaxInt {
		say("No KL was measured, so nothing bounds how far the patched distributions are from stock's.")
	} else {
		say("Contexts over %d tokens and concurrency over %d were not tested.", longest, highest)
		if leastCoverage < 1 {
			say("At one level, %.0f%% of the generated positions were not scored.", math.Ceil(100*(1-leastCoverage)))
		}
		if prompts > 3 {
			say("With %d prompts, a fault on fewer than about %.2g%% of prompts can go unseen.", prompts, 300/float64(prompts))
		}
		if thin = slices.DeleteFunc(thin, func(name string) bool { return slices.Contains(judged, name) }); len(thin) > 0 {
			say("Too few prompts (under %d) to judge apart: %s.", leastSlicePrompts, strings.Join(thin, "; "))
		}
		if !cached {
			say("No request hit the prefix cache; --suite thorough tests it.")
		}
		if unaligned > 0 {
			say("%s were left out because the server's token ids do not show their context, as within a UTF-8 character.", plural(unaligned, "position"))
		}
		if !followed && leastCoverage < 1 {
			say("Following did not run, so decoded positions after the first differing token were not compared.")
		}
		if sampled {
			say("Sampled requests were judged by their distributions alone, not by which token was drawn.")
		}
	}
	if reason := j.result.Design.NotJudged; reason != "" {
		say("Speed was not judged: %s.", reason)
	}
	return sentences
}
