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
func passingReason(s subject, level *Level) string {
	cell := s.cell
	pairs := cell.Comparison.Evidence.UsablePairs
	switch level.Numerics {
	case Identical:
		return fmt.Sprintf("every token and logprob is equal in %s.", prose.Plural(pairs, "pair"))
	case SameText:
		return fmt.Sprintf("the text is equal in %s; this is text only, with no logprob compared.",
			prose.Plural(pairs, "pair"))
	}
	main := lookup.MainView(cell)
	if main == nil || main.Slices[0].All.ObservedKL.CI95 == nil {
		return "too little could be scored to show a difference." // which only a supplement may pass on
	}
	kl := s.policy.Tolerance.judged(&main.Slices[0].All)
	if reference := trustedReference(cell); reference != nil && kl.CI95[1] > *level.Margin {
		return fmt.Sprintf("KL is %s nats, but %s.", prose.Nats(kl.Mean), nearnessOf(reference))
	}
	return fmt.Sprintf("KL is %s nats (95%% interval %s to %s), under the margin of %s. "+
		"Each part that was judged on its own, such as long contexts, passes too.",
		prose.Nats(kl.Mean), prose.Nats(kl.CI95[0]), prose.Nats(kl.CI95[1]), prose.Nats(*level.Margin))
}

// numericsSummary is one sentence for a comparison whose every level passes.
func numericsSummary(whole subject, verdict *Verdict) string {
	pairs := 0
	var furthest *compare.Divergence
	kl := func(divergence *compare.Divergence) float64 { return whole.policy.Tolerance.judged(divergence).Mean }
	var furthestAt *compare.Cell
	for _, cell := range whole.result.Cells {
		pairs += cell.Comparison.Evidence.UsablePairs
		for _, view := range lookup.Views(cell) {
			if len(view.Slices) > 0 && !view.Name.IsTwin() &&
				(furthest == nil || kl(&view.Slices[0].All) > kl(furthest)) {
				furthest, furthestAt = &view.Slices[0].All, cell
			}
		}
	}
	switch verdict.Numerics {
	case Identical:
		return fmt.Sprintf("Every token and logprob is equal in all %s of answers.", prose.Plural(pairs, "pair"))
	case SameText:
		return fmt.Sprintf("The text is equal in all %s of answers. This is text only: no logprob was compared.",
			prose.Plural(pairs, "pair"))
	}
	margin, _ := whole.policy.Tolerance.margins(furthest)
	if reference := trustedReference(furthestAt); reference != nil && kl(furthest) > margin {
		return fmt.Sprintf("The results differ from stock's, by %s nats at %s, but %s.",
			prose.Nats(kl(furthest)), furthestAt.Name(), nearnessOf(reference))
	}
	bound := "the " + verdict.Tolerance + " tolerance"
	if verdict.Numerics == WithinNoise {
		bound = "rounding noise"
	}
	if kl(furthest) < furthest.ObservedKL.Mean {
		bound += ", apart from spikes like stock's own"
	}
	return fmt.Sprintf("The results agree within %s: KL is at most %s nats, at %s, against a margin of %s.",
		bound, prose.Nats(kl(furthest)), furthestAt.Name(), prose.Nats(margin)) + whyRepeatsPass(whole, verdict)
}

// whyRepeatsPass is a sentence for a pass in which more repeats than rounding explains; otherwise it is empty.
func whyRepeatsPass(whole subject, verdict *Verdict) string {
	for _, cell := range whole.result.Cells {
		part, limit := cell.Comparison.SystematicKL, verdict.Levels[cell.Key()].SystematicLimit
		switch {
		case part == nil || part.Mean <= *limit || !whole.at(cell).needsEvidence():
		case whole.policy.Tolerance.onlyRounding && systematicallyNearer(whole.at(cell)):
			return " What repeats in twin prompts is more than rounding, but " + nearnessOf(cell.Comparison.Reference) + "."
		default:
			return " What repeats in twin prompts may be more than rounding, which this tolerance accepts."
		}
	}
	return ""
}

func nearnessOf(reference *compare.Reference) string {
	how := "about as near the reference as"
	if reference.ExcessKLCI95 != nil && reference.ExcessKLCI95[1] < 0 {
		how = "nearer the reference than"
	}
	return fmt.Sprintf("the patch is %s stock is: %s nats from it against %s",
		how, prose.Nats(reference.PatchedKL), prose.Nats(reference.StockKL))
}

// shortAnswers are the mean tokens of an answer in a cell where both sides stopped far short of what was asked.
type shortAnswers struct{ generated, asked float64 }

// stoppedEarly is of the cell that fell furthest short; nil if none did.
func stoppedEarly(result *compare.Result) (short *shortAnswers) {
	least := threshold.ShortAnswerShare
	for _, cell := range result.Cells {
		evidence := cell.Comparison.Evidence
		generated, asked := float64(evidence.TokensGenerated), float64(evidence.TokensAsked)
		if generated > 0 && generated < least*asked { // 0 is a server that gives neither counts nor logprobs
			pairs := float64(evidence.UsablePairs)
			short, least = &shortAnswers{generated / pairs, asked / pairs}, generated/asked
		}
	}
	return short
}

func (s *shortAnswers) caveat() string {
	return fmt.Sprintf("but both sides stopped after %.0f of the %.0f tokens asked for", s.generated, s.asked)
}

func (s *shortAnswers) String() string {
	return fmt.Sprintf("Answers on both sides stopped after %.0f of %.0f tokens on average, "+
		"so the pass says little about longer ones.", s.generated, s.asked)
}

// speedSummary says what a passing comparison showed of speed.
func speedSummary(whole subject, verdict *Verdict) (sentences []string) {
	if reason := whole.result.Design.NotJudged; reason != "" {
		return []string{"Speed is not judged: " + reason + "."}
	}
	var changes []string
	for _, cell := range whole.result.Cells {
		change, _ := changeOf(cell, compare.MetricThroughput)
		if slices.Contains([]Speed{Faster, Slower, Unclear, NoMeasurableChange}, verdict.Levels[cell.Key()].Speed) {
			changes = append(changes, describeChange(change)+" at "+cell.Name())
		}
	}
	if len(changes) > 0 {
		sentences = append(sentences, "Throughput changed by "+prose.List(changes)+".")
	}
	for _, check := range verdict.Checks {
		if !check.Advisory && !slices.Contains([]string{numericsGate, behaviourGate, throughputGate}, check.Gate) {
			sentences = append(sentences, check.Reason)
		}
	}
	return sentences
}

// speedDoubt names the levels of a pass whose speed is undecided. Settling is the design that would decide them all.
func speedDoubt(whole subject, verdict *Verdict, settling advice) string {
	var open []*compare.Cell
	advice := "Telling takes at least 2 " + unitOf(whole.result.Design) + "s a side."
	for _, cell := range whole.result.Cells {
		if slices.ContainsFunc(verdict.Checks, func(c Check) bool { return c.Advisory && c.Level == cell.Key() }) {
			open = append(open, cell)
			if change, _ := changeOf(cell, compare.MetricThroughput); change != nil && change.CI95 != nil {
				advice = settling.String()
			}
		}
	}
	if len(open) == 0 || whole.result.Design.NotJudged != "" {
		return ""
	}
	return fmt.Sprintf("A loss of over %d%% is not ruled out at %s. %s",
		threshold.ToleratedLossPercent, lookup.Names(open), advice)
}
