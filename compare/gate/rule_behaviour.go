package gate

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate/internal/diagnosis"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// wrongAnswers holds against the patch the answers of the behaviour stage that are off, where stock's are not.
func wrongAnswers(s subject) (rulings []ruling) {
	for _, tally := range s.result.Behaviour.Checks {
		if weighed := weighTally(s, tally); weighed.status != result.Pass {
			rulings = append(rulings, ruling{topic: behaviourGate, status: weighed.status, why: weighed})
		}
	}
	return rulings
}

// weighedTally has only the wrong answers that count under the policy.
type weighedTally struct {
	result.BehaviourTally
	status result.Status
}

func weighTally(s subject, tally result.BehaviourTally) weighedTally {
	margin := sameAnswerMargin(s, tally.Kind)
	counting := func(off []result.WrongAnswer) []result.WrongAnswer {
		return slices.DeleteFunc(slices.Clone(off), func(wrong result.WrongAnswer) bool {
			return wrong.KL != nil && *wrong.KL <= margin*float64(wrong.Positions+threshold.AnswerAllowance)
		})
	}
	tally.Stock.Off, tally.Patched.Off = counting(tally.Stock.Off), counting(tally.Patched.Off)
	weighed := weighedTally{tally, result.Pass}
	stock, patched := len(tally.Stock.Off), len(tally.Patched.Off)
	certain := slices.ContainsFunc(tally.Patched.Off, isCertain)
	needed := float64(threshold.WrongAnswers)
	if tally.Kind == result.StageSeed {
		needed = max(needed, threshold.UnseededShare*float64(tally.Patched.Count))
	} else if tally.Kind == record.RepetitionPenalty ||
		slices.ContainsFunc(tally.Patched.Off, func(wrong result.WrongAnswer) bool { return wrong.KL != nil }) {
		needed = max(needed, threshold.WrongAnswerShare*float64(tally.Patched.Count))
	}
	// Stock drew other tokens, so its having fewer such wrong answers may be luck.
	byLuck := !slices.ContainsFunc(tally.Patched.Off, func(wrong result.WrongAnswer) bool { return !wrong.OwnDraw })
	switch {
	case !certain && float64(patched) < needed, tally.Kind == result.StageErrors && toleratesErrors(s, tally.Patched):
	case tally.Kind == result.StageSeed && stock > 0 && !weighed.tested(): // with seeds ignored, answers repeat by luck
	case stock == 0 && tally.Stock.Count > 0 && !byLuck,
		s.chanceOfMore(patched, tally.Patched.Count, stock, tally.Stock.Count) < threshold.Chance:
		weighed.status = result.Fail
	case byLuck && stock == 0 && tally.Stock.Count > 0, patched > threshold.WrongAnswers*max(stock, 1):
		weighed.status = result.Inconclusive
	}
	if weighed.status == result.Fail && !certain && s.result.TextOnly && needed == threshold.WrongAnswers {
		weighed.status = result.Inconclusive // only logprobs can tell a fault from a flip
	}
	return weighed
}

func isCertain(wrong result.WrongAnswer) bool { return wrong.Certain }

// sameAnswerMargin is the KL per position up to which two answers of the behaviour stage count as the same. Against
// stock's it is also above the KL of the workload's own requests, since a difference that is everywhere is for the
// numerics rules to judge.
func sameAnswerMargin(s subject, kind string) float64 {
	margin := threshold.StandardFloor
	for _, cell := range s.result.Cells {
		main := cell.MainView()
		if main == nil {
			continue
		}
		whole := main.Whole()
		_, fail := s.policy.Tolerance.margins(whole)
		if margin = max(margin, fail); kind == result.StageChatRoute || kind == result.StageCompletionsRoute ||
			slices.Contains(result.SettingChecks, kind) {
			margin = max(margin, threshold.NoiseFactor*whole.ObservedKL.Mean)
		}
	}
	return threshold.WrongAnswerMargins * margin
}

func toleratesErrors(s subject, trials result.Trials) bool {
	return slices.ContainsFunc(s.policy.Limits, func(limit Limit) bool {
		return limit.gate == maxErrorRate && 100*float64(len(trials.Off)) <= limit.bound*float64(trials.Count)
	})
}

func (w weighedTally) String() string {
	first := w.Patched.Off[max(slices.IndexFunc(w.Patched.Off, isCertain), 0)]
	text := fmt.Sprintf("The patched server %s, in %d of %s (stock: %d of %d): request %q %s.",
		result.BehaviourChecks[w.Kind].Failure, len(w.Patched.Off), prose.Plural(w.Patched.Count, "trial"),
		len(w.Stock.Off), w.Stock.Count, first.Request, first.Account)
	if w.status == result.Inconclusive {
		text += " That need not be the patch's doing: read the answers in the report."
	}
	return text
}

// behaviourFindings name the behaviour checks that fail. Wrong numerics alone can fail some checks, such as that of the
// second turn. So when the numerics differ, such a check is named only if it fails on most of its questions while both
// routes agree with stock.
func behaviourFindings(whole subject, numerics result.Numerics) (findings []result.Finding) {
	var failed []weighedTally
	routeFails := false
	for _, tally := range whole.result.Behaviour.Checks {
		if weighed := weighTally(whole, tally); weighed.status == result.Fail {
			failed = append(failed, weighed)
			routeFails = routeFails || tally.Kind == result.StageChatRoute || tally.Kind == result.StageCompletionsRoute
		}
	}
	ofNumerics := append([]string{
		result.StageChatRoute, result.StageCompletionsRoute, result.StageWithoutLogprobs, result.StageSecondTurn,
		result.StageAfterCancel, result.StageSeed, result.StageFilters,
	}, result.SettingChecks...)
	for _, tally := range failed {
		specific := !routeFails && 2*len(tally.Patched.Off) > tally.Patched.Count
		if numerics != result.Different || specific || !slices.Contains(ofNumerics, tally.Kind) {
			findings = append(findings, diagnosis.BehaviourFinding(tally.Kind, tally.Patched.Off))
		}
	}
	if wrong := wrongDraws(whole); wrong != nil && wrong.status == result.Fail {
		summary := "In the sampler, " + wrong.where() + "."
		findings = append(findings, result.Finding{Kind: result.StageSampler, Summary: summary})
	}
	return findings
}

func behaviourResults(whole subject) (results []result.BehaviourResult) {
	ids := func(off []result.WrongAnswer) (ids []string) {
		for _, wrong := range off {
			ids = append(ids, wrong.Request)
		}
		return ids
	}
	for _, tally := range whole.result.Behaviour.Checks {
		weighed := weighTally(whole, tally)
		if weighed.status == result.Pass && !weighed.tested() {
			weighed.status = ""
		}
		results = append(results, result.BehaviourResult{
			Kind: tally.Kind, Status: weighed.status, Stock: ids(weighed.Stock.Off), Patched: ids(weighed.Patched.Off),
		})
	}
	sampler := result.BehaviourResult{Kind: result.StageSampler}
	if wrong := wrongDraws(whole); wrong != nil {
		sampler.Status = wrong.status
	} else if slices.ContainsFunc(whole.result.Behaviour.Sampler, drawsCount) {
		sampler.Status = result.Pass
	}
	return append(results, sampler)
}

// tested says that both sides had trials, and that stock passed enough of them for a wrong answer of the patch to show.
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
	var gaps, settings []string
	for _, tally := range stage.Checks {
		switch weighed, words := weighTally(whole, tally), result.BehaviourChecks[tally.Kind]; {
		case weighed.tested() || weighed.status != result.Pass:
		case slices.Contains(result.SettingChecks, tally.Kind):
			settings = append(settings, words.Name)
		case tally.Kind == result.StageFilters && tally.Stock.Count == 0 && len(stage.IgnoredFilters) > 0:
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
	if len(settings) > 0 {
		sentences = append(sentences, "Not checked, for want of answers from two servers of one kind: "+
			prose.List(settings)+".")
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

// excusedWrongAnswers tells of answers that were off on the patched side alone, and too few to hold against it.
func excusedWrongAnswers(_ subject, verdict *result.Verdict) (warnings []string) {
	for _, check := range verdict.BehaviourChecks {
		if check.Status == result.Pass && len(check.Stock) == 0 && len(check.Patched) > 0 && check.Kind != result.StageSeed {
			warnings = append(warnings, fmt.Sprintf(
				"In %s the patched server %s (%s). That is too rare to hold against it.",
				prose.Plural(len(check.Patched), "trial"), result.BehaviourChecks[check.Kind].Failure,
				prose.List(check.Patched)))
		}
	}
	return warnings
}
