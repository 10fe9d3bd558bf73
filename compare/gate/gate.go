// Package gate judges a comparison against a policy. Every label in a report comes from here.
package gate

import (
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/gate/internal/diagnosis"
	"github.com/inferpair/inferpair/compare/result"
)

// Judge gives the verdict on a comparison. It is an error if the policy cannot apply to it.
func Judge(measured *result.Result, policy Policy) (*result.Verdict, error) {
	if err := checkJudgeable(measured); err != nil {
		return nil, err
	}
	if !policy.Joined {
		if err := policy.CheckAgainst(measured); err != nil {
			return nil, err
		}
	}
	whole := newSubject(measured, policy)
	draft := newDraft(whole.policy)
	for _, ruling := range apply(sideRules, whole) {
		draft.addCheck(nil, ruling)
		if ruling.status == result.Fail {
			draft.Numerics = result.Different
		}
	}
	for _, cell := range measured.Cells {
		draft.addNumerics(whole.at(cell), applyAmongCases(numericsRules, whole.at(cell)))
	}
	if measured.Behaviour != nil {
		draft.addBehaviour(whole)
	}
	for _, ruling := range apply(capacityRules, whole) {
		draft.addCheck(nil, ruling)
	}
	for _, cell := range measured.Cells {
		for _, ruling := range applyAmongCases(outcomeRules, whole.at(cell)) {
			draft.addCheck(cell, ruling)
		}
	}
	return draft.conclude(whole), nil
}

// draft collects rulings into a verdict.
type draft struct {
	result.Verdict
	reasons []reason
	settled bool // the patch fails, whatever else the servers might be asked
	// settling is the largest design that any undecided level's speed asks for, which serves them all.
	settling advice
}

func newDraft(policy Policy) *draft {
	return &draft{Verdict: result.Verdict{
		Status: result.Pass, Numerics: result.Identical, Tolerance: policy.Tolerance.name, SpeedEstablished: true,
		Levels: map[string]*result.Level{}, Findings: []result.Finding{},
	}}
}

// addCheck records a ruling as a check of its own. The cell is nil for the comparison as a whole.
func (d *draft) addCheck(cell *result.Cell, ruling ruling) {
	text := ruling.why.String()
	// A patch that is only too slow may yet be accepted, so what it computes must still be found out.
	d.settled = d.settled || ruling.status == result.Fail && cell == nil && ruling.topic != cacheGate
	d.SpeedEstablished, d.WantsRuns = d.SpeedEstablished && !ruling.speedOpen, d.WantsRuns || ruling.wantsRuns
	if ruling.advisory && ruling.advice != nil && ruling.advice.units >= d.settling.units {
		d.settling = *ruling.advice
	}
	// Checks share a sentence of the verdict only if they say the same, so the text is the topic.
	check := result.Check{Gate: ruling.topic, Status: ruling.status, Advisory: ruling.advisory, Reason: text}
	check.WantsRuns, check.NeedsRuns = ruling.wantsRuns, ruling.needsRuns
	d.record(cell, check, reason{cell: cell, status: ruling.status, topic: text, text: text})
}

// addBehaviour records a check for each objection to the behaviour stage, or one that passes.
func (d *draft) addBehaviour(whole subject) {
	rulings := applyAmongCases(behaviourRules, whole)
	if len(rulings) == 0 {
		why := remark("Stopping, sampling and the rest of what was checked are like stock's.")
		rulings = []ruling{{topic: behaviourGate, status: result.Pass, why: why}}
	}
	d.Behaviour, d.BehaviourChecks = result.Pass, behaviourResults(whole)
	for _, ruling := range rulings {
		d.addCheck(nil, ruling)
		d.Behaviour = worseStatus(d.Behaviour, ruling.status)
	}
}

// addNumerics records the rulings on a cell's numerics as one check, and labels the cell.
func (d *draft) addNumerics(s subject, rulings []ruling) {
	status, reasons := decisive(s.cell, rulings)
	level := labelLevel(s, status)
	// A failure that twins prove at one level can be located only by comparing it with twins at the others, so the
	// servers are asked for those first.
	twinsToCome := len(s.cell.Twins()) > 0 && canHaveTwins(s.result) &&
		slices.ContainsFunc(s.result.Cells, lacksTwins)
	doubts := missingPasses(s, status)
	final := func(r ruling) bool {
		return r.status == result.Fail && !r.unconfirmed && (!r.byNoise || len(doubts) == 0)
	}
	if slices.ContainsFunc(rulings, final) {
		d.settled = d.settled || !twinsToCome
	} else {
		for _, ruling := range rulings {
			d.Doubts = append(d.Doubts, ruling.doubts...)
		}
		d.Doubts = append(d.Doubts, doubts...)
	}
	d.Levels[s.cell.Key()], d.Numerics = level, worse(d.Numerics, level.Numerics)
	var texts []string
	for _, reason := range reasons {
		texts = append(texts, reason.text)
	}
	if status == result.Pass {
		texts = []string{passingReason(s, level)}
	}
	d.record(s.cell, result.Check{Gate: numericsGate, Status: status, Reason: strings.Join(texts, " Also, ")}, reasons...)
}

func (d *draft) record(cell *result.Cell, check result.Check, reasons ...reason) {
	if cell != nil {
		check.Level, check.Reason = cell.Key(), "At "+cell.Name()+", "+check.Reason
	}
	d.Checks = append(d.Checks, check)
	if check.Status != result.Pass && !check.Advisory {
		d.Status, d.reasons = worseStatus(d.Status, check.Status), append(d.reasons, reasons...)
	}
}

// objects says that a check of this name has given a reason already.
func (d *draft) objects(gate string) bool {
	return slices.ContainsFunc(d.Checks, func(c result.Check) bool { return c.Gate == gate && c.Status != result.Pass })
}

// conclude puts the verdict into words.
func (d *draft) conclude(whole subject) *result.Verdict {
	verdict := &d.Verdict
	verdict.Reasons = sentences(d.reasons, result.Fail)
	// A list of all that a crash or an early stop left unmeasured would bury the failure.
	if patched := whole.result.Patched; len(patched.Crashes) == 0 && (!patched.Stopped || verdict.Status != result.Fail) {
		verdict.Reasons = append(verdict.Reasons, sentences(d.reasons, result.Inconclusive)...)
	}
	if verdict.Numerics.Passes() {
		verdict.Reasons = append(verdict.Reasons, numericsSummary(whole, verdict))
		if whole.policy.Tolerance.onlyRounding && slices.ContainsFunc(whole.result.Cells, lacksTwins) {
			verdict.Caveat = "but small faults were not tested"
		}
		if d.noteShortAnswers(whole.result); isQuick(whole.result) {
			verdict.Caveat = "but this was only a quick look"
		}
	}
	rises := notableRises(whole)
	for _, rise := range rises {
		if verdict.Rises = append(verdict.Rises, rise.headline()); !d.objects(rise.gate) {
			verdict.Reasons = append(verdict.Reasons, rise.String())
		}
	}
	headlines, accounts := overloads(whole)
	verdict.Rises, verdict.Reasons = append(verdict.Rises, headlines...), append(verdict.Reasons, accounts...)
	if verdict.Status == result.Pass {
		verdict.Reasons = append(verdict.Reasons, speedSummary(whole, verdict)...)
		if verdict.SpeedDoubt = speedDoubt(whole, verdict, d.settling); verdict.SpeedDoubt != "" {
			verdict.Reasons = append(verdict.Reasons, verdict.SpeedDoubt)
		}
	}
	verdict.WantsRuns = verdict.WantsRuns && verdict.Status != result.Fail
	if d.settled {
		verdict.Doubts = nil
	}
	verdict.NotCovered = notCovered(whole)
	if verdict.Numerics == result.Different {
		verdict.Findings = diagnosis.Explain(whole.result, chargesOf(whole, verdict.Levels))
	}
	verdict.Reasons = append(verdict.Reasons, formatAdvice(whole, verdict)...)
	if verdict.Behaviour == result.Fail {
		d.addFindings(behaviourFindings(whole, verdict.Numerics))
	}
	d.addFindings(leftTheGPU(whole, verdict))
	for _, warning := range warnings {
		verdict.Warnings = append(verdict.Warnings, warning(whole, verdict)...)
	}
	return verdict
}
