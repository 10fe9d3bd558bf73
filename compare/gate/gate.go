package gate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
)

const speedIgnored = "--speed=false was given"

// Judge gives the verdict on a comparison. It is an error if the policy cannot apply to it.
func Judge(result *compare.Result, policy Policy) (*Verdict, error) {
	if err := checkJudgeable(result); err != nil {
		return nil, err
	}
	if !policy.Joined {
		if err := policy.CheckAgainst(result); err != nil {
			return nil, err
		}
	}
	policy.Tolerance = policy.Tolerance.orDefault()
	if policy.IgnoreSpeed {
		result = new(*result)
		result.Design.NotJudged = cmp.Or(result.Design.NotJudged, speedIgnored)
	}
	whole := subject{result: result, policy: policy}
	whole.unvouched = whyUnvouched(whole)
	draft := newDraft(policy)
	for _, ruling := range apply(sideRules, whole) {
		draft.addCheck(nil, ruling)
		if ruling.status == Fail {
			draft.Numerics = Different
		}
	}
	for _, cell := range result.Cells {
		draft.addNumerics(whole.at(cell), applyAmongCases(numericsRules, whole.at(cell)))
	}
	if result.Behaviour != nil {
		draft.addBehaviour(whole)
	}
	for _, cell := range result.Cells {
		for _, ruling := range applyAmongCases(outcomeRules, whole.at(cell)) {
			draft.addCheck(cell, ruling)
		}
	}
	return draft.conclude(whole), nil
}

// draft collects rulings into a verdict.
type draft struct {
	Verdict
	reasons []reason
	settled bool // the patch fails, whatever else the servers might be asked
	// settling is the largest design that any undecided level's speed asks for, which serves them all.
	settling advice
}

func newDraft(policy Policy) *draft {
	return &draft{Verdict: Verdict{
		Status: Pass, Numerics: Identical, Tolerance: policy.Tolerance.name, SpeedEstablished: true,
		Levels: map[string]*Level{}, Findings: []Finding{},
	}}
}

// addCheck records a ruling as a check of its own. The cell is nil for the comparison as a whole.
func (d *draft) addCheck(cell *compare.Cell, ruling ruling) {
	text := ruling.why.String()
	// A patch that is only too slow may yet be accepted, so what it computes must still be found out.
	d.settled = d.settled || ruling.status == Fail && cell == nil
	d.SpeedEstablished, d.WantsRuns = d.SpeedEstablished && !ruling.speedOpen, d.WantsRuns || ruling.wantsRuns
	if seen, ok := ruling.why.(loss); ok && ruling.advisory && seen.advice.units >= d.settling.units {
		d.settling = seen.advice
	}
	// Checks share a sentence of the verdict only if they say the same, so the text is the topic.
	check := Check{Gate: ruling.topic, Status: ruling.status, Advisory: ruling.advisory, Reason: text}
	check.NeedsRuns = ruling.needsRuns
	d.record(cell, check, reason{cell: cell, status: ruling.status, topic: text, text: text})
}

// addBehaviour records a check for each objection to the behaviour stage, or one that passes.
func (d *draft) addBehaviour(whole subject) {
	rulings := applyAmongCases(behaviourRules, whole)
	if len(rulings) == 0 {
		why := remark("Stopping, sampling and the rest of what was checked are like stock's.")
		rulings = []ruling{{topic: behaviourGate, status: Pass, why: why}}
	}
	d.Behaviour, d.BehaviourChecks = Pass, behaviourResults(whole)
	for _, ruling := range rulings {
		d.addCheck(nil, ruling)
		d.Behaviour = worseStatus(d.Behaviour, ruling.status)
	}
}

// addNumerics records the rulings on a cell's numerics as one check, and labels the cell.
func (d *draft) addNumerics(s subject, rulings []ruling) {
	status, reasons := decisive(s.cell, rulings)
	level := labelLevel(s, status)
	// What twins prove of one level cannot be located until the others have theirs.
	twinsToCome := len(lookup.Twins(s.cell)) > 0 && canHaveTwins(s.result) &&
		slices.ContainsFunc(s.result.Cells, lacksTwins)
	doubts := untaken(s, status)
	final := func(r ruling) bool { return r.status == Fail && !r.unconfirmed && (!r.byNoise || len(doubts) == 0) }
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
	if status == Pass {
		texts = []string{passingReason(s, level)}
	}
	d.record(s.cell, Check{Gate: numericsGate, Status: status, Reason: strings.Join(texts, " Also, ")}, reasons...)
}

func (d *draft) record(cell *compare.Cell, check Check, reasons ...reason) {
	if cell != nil {
		check.Level, check.Reason = cell.Key(), "At "+cell.Name()+", "+check.Reason
	}
	d.Checks = append(d.Checks, check)
	if check.Status != Pass && !check.Advisory {
		d.Status, d.reasons = worseStatus(d.Status, check.Status), append(d.reasons, reasons...)
	}
}

// objects says that a check of this name has given a reason already.
func (v *Verdict) objects(gate string) bool {
	return slices.ContainsFunc(v.Checks, func(check Check) bool { return check.Gate == gate && check.Status != Pass })
}

// conclude puts the verdict into words.
func (d *draft) conclude(whole subject) *Verdict {
	verdict := &d.Verdict
	verdict.Reasons = sentences(d.reasons, Fail)
	// A list of all that a crash or an early stop left unmeasured would bury the failure.
	if patched := whole.result.Patched; len(patched.Crashes) == 0 && (!patched.Stopped || verdict.Status != Fail) {
		verdict.Reasons = append(verdict.Reasons, sentences(d.reasons, Inconclusive)...)
	}
	if verdict.Numerics.passes() {
		verdict.Reasons = append(verdict.Reasons, numericsSummary(whole, verdict))
		if whole.policy.Tolerance.onlyRounding && slices.ContainsFunc(whole.result.Cells, lacksTwins) {
			verdict.Caveat = "but small faults were not tested"
		}
		if short := stoppedEarly(whole.result); short != nil {
			verdict.Caveat, verdict.Reasons = short.caveat(), append(verdict.Reasons, short.String())
		}
	}
	rises := notableRises(whole)
	for _, rise := range rises {
		if verdict.Rises = append(verdict.Rises, rise.headline()); !verdict.objects(rise.gate) {
			verdict.Reasons = append(verdict.Reasons, rise.String())
		}
	}
	headlines, accounts := overloads(whole)
	verdict.Rises, verdict.Reasons = append(verdict.Rises, headlines...), append(verdict.Reasons, accounts...)
	if verdict.Status == Pass {
		verdict.Reasons = append(verdict.Reasons, speedSummary(whole, verdict)...)
		if verdict.SpeedDoubt = speedDoubt(whole, verdict, d.settling); verdict.SpeedDoubt != "" {
			verdict.Reasons = append(verdict.Reasons, verdict.SpeedDoubt)
		}
	}
	verdict.WantsRuns = verdict.WantsRuns && verdict.Status != Fail
	if d.settled {
		verdict.Doubts = nil
	}
	verdict.NotCovered = notCovered(whole)
	if verdict.Numerics == Different {
		verdict.Findings = findings(whole, verdict.Levels)
	}
	verdict.Reasons = append(verdict.Reasons, formatAdvice(whole, verdict)...)
	if verdict.Behaviour == Fail {
		verdict.addFindings(exported(behaviourFindings(whole, verdict.Numerics)))
	}
	verdict.addFindings(leftTheGPU(whole, verdict))
	for _, warning := range warnings {
		verdict.Warnings = append(verdict.Warnings, warning(whole, verdict)...)
	}
	return verdict
}
