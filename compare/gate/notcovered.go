package gate

import (
	"fmt"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// notCovered says what the comparison cannot speak for.
func notCovered(whole subject) []string {
	sentences := slices.Concat(reachOf(whole).limits(), neverTogether(whole), unsent(whole), behaviourGaps(whole))
	if whole.result.Patched.Stopped {
		sentences = append(sentences, "The run stopped at the failure, so the patch may have other faults too. "+
			"A run with --runs takes every pass.")
	}
	if isQuick(whole.result) {
		sentences = append(sentences, "This was a quick look at a few short answers. Run it without --quick before "+
			"merging, which tests more prompts, long answers, stopping and sampling.")
	}
	if phases := whole.result.UnsharedPhases; len(phases) > 0 {
		sentences = append(sentences, "Not compared, since the captures do not both have them: "+prose.List(phases)+".")
	}
	for _, cell := range whole.result.Cells {
		if whole.at(cell).needsEvidence() {
			continue
		}
		// A supplement may be meant to have only a few prompts, so of the rules on evidence only these two apply.
		// The mixed phase is not meant to be scored whole.
		for _, gap := range apply([]rule{loadNotMet, where(isScoredWhole, fewPositionsScored)}, whole.at(cell)) {
			sentences = append(sentences, "At "+cell.Name()+", "+gap.why.String())
		}
	}
	if reason := whole.result.Design.NotJudged; reason != "" {
		sentences = append(sentences, "Speed was not judged: "+reason+".")
	} else if whole.result.Design.Allowance {
		sentences = append(sentences, fmt.Sprintf("There were too few %ss to measure how speed varies between them, "+
			"so at least %.0f%% is assumed. Other work on the machine can still look like a change in speed.",
			unitOf(whole.result.Design), 100*threshold.StartAllowance))
	}
	return sentences
}

func isScoredWhole(s subject) bool { return !s.cell.Fitted() || s.cell.Phase != record.MixedPhase }

func isQuick(measured *result.Result) bool {
	return measured.Patched.Schedule != nil && measured.Patched.Schedule.Quick
}

// reach is how far the numerics were tested, over all cells.
type reach struct {
	longestContext, highestLevel int
	fewestPrompts, unaligned     int
	leastCoverage                float64
	followed, cached, sampled    bool
	longestDecode, longestAnswer int
	untwinned                    bool // some cell differs and has no twins
	twinDecode                   int
	unbrokenDecode               int             // up to which no step was passed over
	thinSlices                   []*result.Slice // that had too few prompts in every cell
	wideSlices                   []*result.Slice // that passed by their mean alone in some cell
}

func reachOf(whole subject) reach {
	r := reach{fewestPrompts: math.MaxInt, leastCoverage: 1}
	var judged []*result.Slice
	for _, cell := range whole.result.Cells {
		if cell.Patched != nil && cell.Patched.PeakConcurrency != nil &&
			(cell.OpenLoop || cell.Supplement && loadNotMet(whole.at(cell)) != nil) {
			r.highestLevel = max(r.highestLevel, *cell.Patched.PeakConcurrency)
		} else if !cell.Supplement || loadNotMet(whole.at(cell)) == nil {
			r.highestLevel = max(r.highestLevel, cell.Level)
		}
		main := cell.MainView()
		if main == nil {
			continue
		}
		r.sampled, r.unaligned = r.sampled || cell.Evidence().Sampled, r.unaligned+main.Unaligned
		if whole.at(cell).needsEvidence() {
			r.fewestPrompts = min(r.fewestPrompts, main.Whole().ObservedKL.Units)
			r.leastCoverage = min(r.leastCoverage, cell.DecodeCoverage())
		}
		r.longestAnswer = max(r.longestAnswer, cell.Evidence().LongestAnswer)
		r.untwinned = r.untwinned || lacksTwins(cell)
		for _, view := range cell.Views() {
			if view.Name.IsTwin() {
				r.twinDecode = max(r.twinDecode, reachedByEnough(view))
				continue
			}
			r.longestContext = max(r.longestContext, view.LongestContext)
			r.longestDecode = max(r.longestDecode, view.LongestDecode)
			if !view.OnOwnTokens() {
				r.unbrokenDecode = max(r.unbrokenDecode, view.LongestDecode)
			}
			r.followed = r.followed || view.Name == record.Followed
			r.cached = r.cached || slices.ContainsFunc(view.Traces, func(t result.Trace) bool { return t.CacheHit })
			for _, slice := range view.Slices {
				if view == main && weighKL(whole.at(cell), view, slice, &slice.All).merelyWide {
					wide := slice
					if cell.Supplement { // which is too small for most of its slices
						wide = &result.Slice{Name: "parts of " + cell.Phase}
					}
					r.wideSlices = append(r.wideSlices, wide)
				}
				if slice.Kind == result.SlicePeriodic {
					continue
				} else if slice.All.Covered() {
					judged = append(judged, slice)
				} else if slice.Kind != result.SliceAll {
					r.thinSlices = append(r.thinSlices, slice)
				}
			}
		}
	}
	r.sampled = r.sampled && whole.result.Behaviour == nil // the stage tests the sampler
	r.thinSlices = slices.DeleteFunc(r.thinSlices, func(thin *result.Slice) bool {
		return slices.ContainsFunc(judged, thin.SameAs)
	})
	return r
}

// reachedByEnough is the most decode steps that enough prompts of a view took for an interval.
func reachedByEnough(view *result.View) int {
	steps := view.LongestDecode
	for _, slice := range view.Slices {
		if slice.Kind == result.SliceDepth && !slice.All.Covered() {
			steps = min(steps, slice.FromDepth)
		}
	}
	return steps
}

// joinedBands names each slice once, and neighbouring bands of context length as one.
func joinedBands(all []*result.Slice) (names []string) {
	var bands []result.Slice
	for _, slice := range all {
		if slice.Kind == result.SliceContext {
			bands = append(bands, *slice)
		} else if !slices.Contains(names, slice.Name) {
			names = append(names, slice.Name)
		}
	}
	slices.SortFunc(bands, func(a, b result.Slice) int { return a.FromContext - b.FromContext })
	for len(bands) > 0 {
		from, to := bands[0].FromContext, bands[0].ToContext
		for len(bands) > 0 && bands[0].FromContext <= to+1 {
			to, bands = max(to, bands[0].ToContext), bands[1:]
		}
		names = append(names, prose.Contexts(from, to))
	}
	return names
}

func (r reach) limits() (sentences []string) {
	if r.fewestPrompts == math.MaxInt {
		return []string{"No KL was measured, so nothing bounds how far the patched distributions are from stock's."}
	}
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	say("Contexts over %d tokens, answers over %d tokens, and concurrency over %d were not tested.",
		r.longestContext, r.longestDecode, r.highestLevel)
	if r.unbrokenDecode < r.longestDecode {
		say("Past token %d, only the end of each answer was compared.", r.unbrokenDecode)
	} else if r.longestDecode < r.longestAnswer {
		say("Answers had up to %d tokens, but those past token %d were never compared.", r.longestAnswer,
			r.longestDecode)
	}
	if r.untwinned {
		say("The captures lack twin prompts, so a fault no larger than rounding was not tested for.")
	} else if r.twinDecode > 0 && r.twinDecode < r.longestDecode {
		say("A fault no larger than rounding was tested for in up to %d decode steps after a prefill.", r.twinDecode)
	}
	if r.leastCoverage < 1 {
		say("Up to %.0f%% of the generated tokens could not be compared.", math.Ceil(100*(1-r.leastCoverage)))
	}
	if r.fewestPrompts > 3 { // the rule of three: n clean trials bound a rate at 3/n, with 95% confidence
		say("With %d prompts, a fault on fewer than about %.2g%% of prompts can go unseen.",
			r.fewestPrompts, 300/float64(r.fewestPrompts))
	}
	if len(r.thinSlices) > 0 {
		say("Fewer than %d prompts tested %s: too few to rule out a fault there.",
			threshold.SlicePrompts, prose.List(joinedBands(r.thinSlices)))
	}
	if len(r.wideSlices) > 0 {
		say("KL is under the margin in %s, but on too few tokens to be sure of it.",
			prose.List(joinedBands(r.wideSlices)))
	}
	if !r.cached {
		say("No request hit the prefix cache; the mixed phase of the default suite tests it.")
	}
	if r.unaligned > 0 {
		say("The comparison skipped %s whose place in the text was unsure, as inside a multi-byte character.",
			prose.Plural(r.unaligned, "token"))
	}
	if !r.followed && r.leastCoverage < 1 {
		say("Following did not run, so decoded positions after the first differing token were not compared.")
	}
	if r.sampled {
		say("Sampled requests were judged by their distributions alone, not by which token was drawn.")
	}
	return sentences
}
