package gate

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// passingReason says why a level that no rule objects to passes.
func passingReason(s subject, level *result.Level) string {
	cell := s.cell
	pairs := cell.Evidence().UsablePairs
	switch level.Numerics {
	case result.Identical:
		return fmt.Sprintf("every token and logprob is equal in %s.", prose.Plural(pairs, "pair"))
	case result.SameText:
		return fmt.Sprintf("the text is equal in %s; this is text only, with no logprob compared.",
			prose.Plural(pairs, "pair"))
	}
	main := cell.MainView()
	if main == nil || main.Whole().ObservedKL.CI95 == nil {
		return "too little could be scored to show a difference." // which only a supplement may pass on
	}
	kl := s.policy.Tolerance.judged(main.Whole())
	if reference := trustedReference(cell); reference != nil && kl.CI95[1] > *level.Margin {
		return fmt.Sprintf("KL is %s nats, but %s.", prose.Nats(kl.Mean), nearnessOf(reference))
	}
	return fmt.Sprintf("KL is %s nats %s, under the margin of %s. "+
		"Each part that was judged on its own, such as long contexts, passes too.",
		prose.Nats(kl.Mean), natsInterval(kl.CI95), prose.Nats(*level.Margin))
}

// numericsSummary is one sentence for a comparison whose every level passes.
func numericsSummary(whole subject, verdict *result.Verdict) string {
	pairs := 0
	var furthest *result.Divergence
	kl := func(divergence *result.Divergence) float64 { return whole.policy.Tolerance.judged(divergence).Mean }
	var furthestAt *result.Cell
	for _, cell := range whole.result.Cells {
		pairs += cell.Evidence().UsablePairs
		for _, view := range cell.Views() {
			if len(view.Slices) > 0 && !view.Name.IsTwin() &&
				(furthest == nil || kl(view.Whole()) > kl(furthest)) {
				furthest, furthestAt = view.Whole(), cell
			}
		}
	}
	switch verdict.Numerics {
	case result.Identical:
		return fmt.Sprintf("Every token and logprob is equal in all %s of answers.", prose.Plural(pairs, "pair"))
	case result.SameText:
		return fmt.Sprintf("The text is equal in all %s of answers. This is text only: no logprob was compared.",
			prose.Plural(pairs, "pair"))
	}
	margin, _ := whole.policy.Tolerance.margins(furthest)
	if reference := trustedReference(furthestAt); reference != nil && kl(furthest) > margin {
		return fmt.Sprintf("The results differ from stock's, by %s nats at %s, but %s.",
			prose.Nats(kl(furthest)), furthestAt.Name(), nearnessOf(reference))
	}
	bound := "the " + verdict.Tolerance + " tolerance"
	if verdict.Numerics == result.WithinNoise {
		bound = "rounding noise"
	}
	if kl(furthest) < furthest.ObservedKL.Mean {
		bound += ", apart from spikes like stock's own"
	}
	return fmt.Sprintf("The results agree within %s: KL is at most %s nats, at %s, against a margin of %s.",
		bound, prose.Nats(kl(furthest)), furthestAt.Name(), prose.Nats(margin)) + whyRepeatsPass(whole, verdict)
}

// whyRepeatsPass is a sentence for a pass in which more repeats than rounding explains; otherwise it is empty.
func whyRepeatsPass(whole subject, verdict *result.Verdict) string {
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

func nearnessOf(reference *result.Reference) string {
	how := "about as near the reference as"
	if reference.ExcessKLCI95 != nil && reference.ExcessKLCI95[1] < 0 {
		how = "nearer the reference than"
	}
	return fmt.Sprintf("the patch is %s stock is: %s nats from it against %s",
		how, prose.Nats(reference.PatchedKL), prose.Nats(reference.StockKL))
}

// noteShortAnswers limits a pass by the cell in which both sides stopped furthest short of the tokens asked for.
func (d *draft) noteShortAnswers(measured *result.Result) {
	var shortest *result.Evidence
	least := threshold.ShortAnswerShare
	for _, cell := range measured.Cells {
		generated, asked := float64(cell.Evidence().TokensGenerated), float64(cell.Evidence().TokensAsked)
		if generated > 0 && generated < least*asked { // 0 is a server that gives neither counts nor logprobs
			shortest, least = cell.Evidence(), generated/asked
		}
	}
	if shortest == nil {
		return
	}
	pairs := float64(shortest.UsablePairs)
	generated, asked := float64(shortest.TokensGenerated)/pairs, float64(shortest.TokensAsked)/pairs
	d.Caveat = fmt.Sprintf("but both sides stopped after %.0f of the %.0f tokens asked for", generated, asked)
	d.Reasons = append(d.Reasons, fmt.Sprintf("Answers on both sides stopped after %.0f of %.0f tokens on average, "+
		"so the pass says little about longer ones.", generated, asked))
}

// speedSummary says what a passing comparison showed of speed.
func speedSummary(whole subject, verdict *result.Verdict) (sentences []string) {
	if reason := whole.result.Design.NotJudged; reason != "" {
		return []string{"Speed is not judged: " + reason + "."}
	}
	var changes []string
	for _, cell := range whole.result.Cells {
		change, _ := changeOf(cell, result.MetricThroughput)
		switch verdict.Levels[cell.Key()].Speed {
		case result.Faster, result.Slower, result.Unclear, result.Unproven, result.NoMeasurableChange:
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
func speedDoubt(whole subject, verdict *result.Verdict, settling advice) string {
	var open []*result.Cell
	advice := "Telling takes at least 2 " + unitOf(whole.result.Design) + "s a side."
	for _, cell := range whole.result.Cells {
		if slices.ContainsFunc(verdict.Checks, func(c result.Check) bool { return c.Advisory && c.Level == cell.Key() }) {
			open = append(open, cell)
			if change, _ := changeOf(cell, result.MetricThroughput); change != nil && change.CI95 != nil {
				advice = settling.String()
			}
		}
	}
	if len(open) == 0 || whole.result.Design.NotJudged != "" {
		return ""
	} else if why := whole.result.Design.Unproven; why != "" {
		advice = "Nothing is proven, since " + why + ". " + proveInTurns
	}
	return fmt.Sprintf("A loss of over %d%% is not ruled out at %s. %s",
		threshold.ToleratedLossPercent, result.Names(open), advice)
}
