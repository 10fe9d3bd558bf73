package gate

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/behaviour"
	"github.com/inferpair/inferpair/compare/internal/diagnosis"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// lapses holds against the patch the answers of the behaviour stage that are off, where stock's are not.
func lapses(s subject) (rulings []ruling) {
	for _, tally := range s.result.Behaviour.Checks {
		if weighed := weighTally(s, tally); weighed.status != Pass {
			rulings = append(rulings, ruling{topic: behaviourGate, status: weighed.status, why: weighed})
		}
	}
	return rulings
}

// weighedTally has only the lapses that count under the policy.
type weighedTally struct {
	compare.BehaviourTally
	status Status
}

func weighTally(s subject, tally compare.BehaviourTally) weighedTally {
	margin := lapseMargin(s, tally.Kind)
	counting := func(off []compare.Lapse) []compare.Lapse {
		return slices.DeleteFunc(slices.Clone(off), func(lapse compare.Lapse) bool {
			return lapse.KL != nil && *lapse.KL <= margin*float64(lapse.Positions+threshold.AnswerAllowance)
		})
	}
	tally.Stock.Off, tally.Patched.Off = counting(tally.Stock.Off), counting(tally.Patched.Off)
	weighed := weighedTally{tally, Pass}
	stock, patched := len(tally.Stock.Off), len(tally.Patched.Off)
	certain := slices.ContainsFunc(tally.Patched.Off, isCertain)
	needed := float64(threshold.Lapses)
	if tally.Kind == behaviour.Seed {
		needed = max(needed, threshold.UnseededShare*float64(tally.Patched.Count))
	} else if slices.ContainsFunc(tally.Patched.Off, func(lapse compare.Lapse) bool { return lapse.KL != nil }) {
		needed = max(needed, threshold.LapseShare*float64(tally.Patched.Count))
	}
	// Stock drew other tokens, so its having fewer such lapses may be luck.
	byLuck := !slices.ContainsFunc(tally.Patched.Off, func(lapse compare.Lapse) bool { return !lapse.OwnDraw })
	switch {
	case !certain && float64(patched) < needed, tally.Kind == behaviour.Error && toleratesErrors(s, tally.Patched):
	case tally.Kind == behaviour.Seed && stock > 0 && !weighed.tested(): // with seeds ignored, answers repeat by luck
	case stock == 0 && tally.Stock.Count > 0 && !byLuck,
		s.chanceOfMore(patched, tally.Patched.Count, stock, tally.Stock.Count) < threshold.Chance:
		weighed.status = Fail
	case byLuck && stock == 0 && tally.Stock.Count > 0, patched > threshold.Lapses*max(stock, 1):
		weighed.status = Inconclusive
	}
	if weighed.status == Fail && !certain && s.result.TextOnly && needed == threshold.Lapses {
		weighed.status = Inconclusive // only logprobs can tell a fault from a flip
	}
	return weighed
}

func isCertain(lapse compare.Lapse) bool { return lapse.Certain }

// lapseMargin is the KL per position up to which two answers of the behaviour stage count as the same. For the two
// routes it is also above the KL of the workload's own requests, since a difference that is everywhere is for the
// numerics rules to judge.
func lapseMargin(s subject, kind string) float64 {
	margin := threshold.StandardFloor
	for _, cell := range s.result.Cells {
		main := lookup.MainView(cell)
		if main == nil {
			continue
		}
		whole := &main.Slices[0].All
		_, fail := s.policy.Tolerance.margins(whole)
		if margin = max(margin, fail); kind == behaviour.ChatRoute || kind == behaviour.CompletionsRoute {
			margin = max(margin, threshold.NoiseFactor*whole.ObservedKL.Mean)
		}
	}
	return threshold.LapseMargins * margin
}

func toleratesErrors(s subject, trials behaviour.Trials) bool {
	return slices.ContainsFunc(s.policy.Limits, func(limit Limit) bool {
		return limit.gate == MaxErrorRate && 100*float64(len(trials.Off)) <= limit.bound*float64(trials.Count)
	})
}

func (w weighedTally) String() string {
	first := w.Patched.Off[max(slices.IndexFunc(w.Patched.Off, isCertain), 0)]
	text := fmt.Sprintf("The patched server %s, in %d of %s (stock: %d of %d): request %q %s.",
		diagnosis.BehaviourChecks[w.Kind].Lapse, len(w.Patched.Off), prose.Plural(w.Patched.Count, "trial"),
		len(w.Stock.Off), w.Stock.Count, first.Request, first.Account)
	if w.status == Inconclusive {
		text += " That need not be the patch's doing: read the answers in the report."
	}
	return text
}

// behaviourFindings name the behaviour checks that fail. Wrong numerics alone can fail some checks, such as that of the
// second turn. So when the numerics differ, such a check is named only if it fails on most of its questions while both
// routes agree with stock.
func behaviourFindings(whole subject, numerics Numerics) (findings []diagnosis.Finding) {
	var failed []weighedTally
	routeFails := false
	for _, tally := range whole.result.Behaviour.Checks {
		if weighed := weighTally(whole, tally); weighed.status == Fail {
			failed = append(failed, weighed)
			routeFails = routeFails || tally.Kind == behaviour.ChatRoute || tally.Kind == behaviour.CompletionsRoute
		}
	}
	ofNumerics := []string{
		behaviour.ChatRoute, behaviour.CompletionsRoute, behaviour.WithoutLogprobs, behaviour.SecondTurn,
		behaviour.AfterCancel, behaviour.Seed, behaviour.Filters,
	}
	for _, tally := range failed {
		specific := !routeFails && 2*len(tally.Patched.Off) > tally.Patched.Count
		if numerics != Different || specific || !slices.Contains(ofNumerics, tally.Kind) {
			findings = append(findings, diagnosis.BehaviourFinding(tally.Kind, tally.Patched.Off))
		}
	}
	if wrong := wrongDraws(whole); wrong != nil && wrong.status == Fail {
		findings = append(findings, diagnosis.Finding{Kind: diagnosis.Sampler, Summary: wrong.finding()})
	}
	return findings
}

// BehaviourResult is the judgement of one check of the behaviour stage.
type BehaviourResult struct {
	Kind   string `json:"kind"`
	Status Status `json:"status,omitempty"` // empty where the check had nothing to go on
	// Stock and Patched list the requests that count as off under the policy. The sampler has none.
	Stock   []string `json:"stock_off,omitempty"`
	Patched []string `json:"patched_off,omitempty"`
}

func behaviourResults(whole subject) (results []BehaviourResult) {
	ids := func(off []compare.Lapse) (ids []string) {
		for _, lapse := range off {
			ids = append(ids, lapse.Request)
		}
		return ids
	}
	for _, tally := range whole.result.Behaviour.Checks {
		weighed := weighTally(whole, tally)
		if weighed.status == Pass && !weighed.tested() {
			weighed.status = ""
		}
		results = append(results,
			BehaviourResult{tally.Kind, weighed.status, ids(weighed.Stock.Off), ids(weighed.Patched.Off)})
	}
	sampler := BehaviourResult{Kind: diagnosis.Sampler}
	if wrong := wrongDraws(whole); wrong != nil {
		sampler.Status = wrong.status
	} else if slices.ContainsFunc(whole.result.Behaviour.Sampler, drawsCount) {
		sampler.Status = Pass
	}
	return append(results, sampler)
}

// tested says that both sides had trials, and that stock passed enough of them for a lapse of the patch to show.
func (w weighedTally) tested() bool {
	return w.Patched.Count > 0 && 2*len(w.Stock.Off) < w.Stock.Count
}

// behaviourGaps say what the stage could not check.
func behaviourGaps(whole subject) (sentences []string) {
	stage := whole.result.Behaviour
	if stage == nil && whole.result.Stock.Schedule != nil {
		return []string{"Stopping, sampling, tool calls and answers without logprobs were not checked: " +
			"the captures do not both have the behaviour stage."}
	} else if stage == nil {
		return nil
	}
	var gaps []string
	for _, tally := range stage.Checks {
		switch weighed, words := weighTally(whole, tally), diagnosis.BehaviourChecks[tally.Kind]; {
		case weighed.tested() || weighed.status != Pass:
		case tally.Kind == behaviour.Filters && tally.Stock.Count == 0 && len(stage.IgnoredFilters) > 0:
		case len(weighed.Stock.Off) > 0:
			gaps = append(gaps, words.Name+" (stock fails that too)")
		case words.Untried != "" && tally.Stock.Count > 0:
			gaps = append(gaps, words.Name+" (only stock's answers gave occasion)")
		case words.Untried != "":
			gaps = append(gaps, words.Name+" ("+words.Untried+")")
		}
	}
	for _, filter := range stage.IgnoredFilters {
		gaps = append(gaps, filter+" without logprobs (stock ignores it)")
	}
	if gaps = append(gaps, samplerGaps(stage)...); len(gaps) > 0 {
		sentences = append(sentences, "Behaviour that was not checked: "+prose.List(gaps)+".")
	}
	if stage.OtherPrompts > 0 {
		sentences = append(sentences, prose.Plural(stage.OtherPrompts, "chat")+" became other prompts on the two "+
			"sides, by a date in the template or another layout of it, and were not compared between them.")
	}
	if stage.UnknownCacheHits {
		sentences = append(sentences,
			"The server does not count cached tokens, so second turns may have missed its cache.")
	}
	return sentences
}

// excusedLapses tells of answers that were off on the patched side alone, and too few to hold against it.
func excusedLapses(_ subject, verdict *Verdict) (warnings []string) {
	for _, result := range verdict.BehaviourChecks {
		if result.Status == Pass && len(result.Stock) == 0 && len(result.Patched) > 0 && result.Kind != behaviour.Seed {
			warnings = append(warnings, fmt.Sprintf(
				"In %s the patched server %s (%s). That is too rare to hold against it.",
				prose.Plural(len(result.Patched), "trial"), diagnosis.BehaviourChecks[result.Kind].Lapse,
				prose.List(result.Patched)))
		}
	}
	return warnings
}
