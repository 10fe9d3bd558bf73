package gate

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// notCovered says what the comparison cannot speak for.
func notCovered(result *compare.Result) []string {
	sentences := reachOf(result).limits()
	if reason := result.Design.NotJudged; reason != "" {
		sentences = append(sentences, "Speed was not judged: "+reason+".")
	}
	return sentences
}

// reach is how far the numerics were tested, over all cells.
type reach struct {
	longestContext, highestLevel int
	fewestPrompts, unaligned     int
	leastCoverage                float64
	followed, cached, sampled    bool
	thinSlices                   []string // that had too few prompts in every cell
}

func reachOf(result *compare.Result) reach {
	r := reach{fewestPrompts: math.MaxInt, leastCoverage: 1}
	var judged []string
	for _, cell := range result.Cells {
		r.highestLevel = max(r.highestLevel, cell.Level)
		main := lookup.MainView(cell)
		if main == nil {
			continue
		}
		r.sampled, r.unaligned = r.sampled || cell.Comparison.Evidence.Sampled, r.unaligned+main.Unaligned
		r.fewestPrompts = min(r.fewestPrompts, main.Slices[0].All.ObservedKL.Units)
		r.leastCoverage = min(r.leastCoverage, decodeCoverage(cell))
		for _, view := range lookup.Views(cell) {
			r.longestContext = max(r.longestContext, view.LongestContext)
			r.followed = r.followed || view.Name == record.Followed
			r.cached = r.cached || slices.ContainsFunc(view.Traces, func(t compare.Trace) bool { return t.CacheHit })
			for _, slice := range view.Slices {
				if lookup.Covered(&slice.All) {
					judged = append(judged, slice.Name)
				} else if !slices.Contains(r.thinSlices, slice.Name) && slice.Kind != compare.SliceAll {
					r.thinSlices = append(r.thinSlices, slice.Name)
				}
			}
		}
	}
	r.thinSlices = slices.DeleteFunc(r.thinSlices, func(name string) bool { return slices.Contains(judged, name) })
	return r
}

func (r reach) limits() (sentences []string) {
	if r.fewestPrompts == math.MaxInt {
		return []string{"No KL was measured, so nothing bounds how far the patched distributions are from stock's."}
	}
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	say("Contexts over %d tokens and concurrency over %d were not tested.", r.longestContext, r.highestLevel)
	if r.leastCoverage < 1 {
		say("At one level, %.0f%% of the generated positions were not scored.", math.Ceil(100*(1-r.leastCoverage)))
	}
	if r.fewestPrompts > 3 { // the rule of three: n clean trials bound a rate at 3/n, with 95% confidence
		say("With %d prompts, a fault on fewer than about %.2g%% of prompts can go unseen.",
			r.fewestPrompts, 300/float64(r.fewestPrompts))
	}
	if len(r.thinSlices) > 0 {
		say("Too few prompts (under %d) to judge apart: %s.", threshold.SlicePrompts, strings.Join(r.thinSlices, "; "))
	}
	if !r.cached {
		say("No request hit the prefix cache; --suite thorough tests it.")
	}
	if r.unaligned > 0 {
		say("%s were left out because the server's token ids do not show their context, as within a UTF-8 character.",
			prose.Plural(r.unaligned, "position"))
	}
	if !r.followed && r.leastCoverage < 1 {
		say("Following did not run, so decoded positions after the first differing token were not compared.")
	}
	if r.sampled {
		say("Sampled requests were judged by their distributions alone, not by which token was drawn.")
	}
	return sentences
}
