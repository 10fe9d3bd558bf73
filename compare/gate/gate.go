package gate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
)

// judge holds what the rules share while a verdict is built.
type judge struct {
	result  *compare.Result
	policy  Policy
	verdict *Verdict
	tests   int // KL intervals in the whole comparison, over which lower bounds are corrected

	reasons []reason
}

// Judge gives the verdict on a comparison. It is an error if the policy cannot apply to it.
func Judge(result *compare.Result, policy Policy) (*Verdict, error) {
	if result.Patched == nil || len(result.Cells) == 0 {
		return nil, errors.New("there is only one side, so there is nothing to judge; give a stock and a patched result")
	}
	var levels []int
	for _, cell := range result.Cells {
		levels = append(levels, cell.Level)
	}
	if err := policy.CheckLevels(slices.Compact(slices.Sorted(slices.Values(levels)))); err != nil {
		return nil, err
	}
	if policy.Tolerance == (Tolerance{}) {
		policy.Tolerance = Tolerance{"standard", standardFloor}
	}
	j := &judge{result: result, policy: policy, tests: countTests(result)}
	j.verdict = &Verdict{
		Status: Pass, Numerics: Identical, Tolerance: policy.Tolerance.name, SpeedEstablished: true,
		Levels: map[string]*Level{}, Findings: []Finding{},
	}
	j.judgeCaptures()
	for _, cell := range result.Cells {
		level := &Level{}
		j.verdict.Levels[cell.Key()] = level
		j.judgeNumerics(cell, level)
		j.verdict.Numerics = worse(j.verdict.Numerics, level.Numerics)
	}
	for _, cell := range result.Cells {
		j.judgeSpeed(cell, j.verdict.Levels[cell.Key()])
	}
	j.conclude()
	return j.verdict, nil
}

// judgeCaptures applies the rules that concern a side as a whole.
func (j *judge) judgeCaptures() {
	stock, patched := j.result.Stock, j.result.Patched
	if len(patched.Crashes) > 0 {
		j.verdict.Numerics = Different
		j.check(nil, Check{Gate: "crash", Status: Fail, Reason: "The patched server went down under load: «" + patched.Crashes[0] + "»"})
	}
	if len(stock.Crashes) > 0 {
		j.warn("The stock server went down under load: «%s»", stock.Crashes[0])
	}
	if lost := lostAbilities(stock, patched); len(lost) > 0 {
		j.check(nil, Check{Gate: "abilities", Status: Inconclusive, Reason: "The patched server failed the probe for " + list(lost) +
			", which stock has, so less was tested. `inferpair probe` on each shows the difference; restore it, or turn it off on both."})
	}
	for _, side := range []*compare.Side{stock, patched} {
		if !side.Complete && len(patched.Crashes) == 0 {
			reason := fmt.Sprintf("The %s capture is incomplete. Repeat its command with --resume.", side.Label)
			if side.Source != "inferpair" {
				reason = fmt.Sprintf("The %s result is incomplete. Run %s again.", side.Label, side.Source)
			}
			j.check(nil, Check{Gate: "complete", Status: Inconclusive, Reason: reason})
		}
	}
}

// lostAbilities lists what stock can do and a patched server of the same kind cannot.
func lostAbilities(stock, patched *compare.Side) (lost []string) {
	if stock.Schedule == nil || patched.Schedule == nil || stock.Server.Dialect != patched.Server.Dialect {
		return nil
	}
	had, has := stock.Server.Supports, patched.Server.Supports
	for name, gone := range map[string]bool{
		"prompt scoring": slices.Contains(stock.Schedule.Forced, record.Scored) && !has.PromptScoring, "a fixed length": had.IgnoreEOS && !has.IgnoreEOS,
		"token-id prompts": had.TokenIDPrompts && !has.TokenIDPrompts, "tokenising": had.Tokenize && !has.Tokenize,
	} {
		if gone {
			lost = append(lost, name)
		}
	}
	slices.Sort(lost)
	return lost
}

// check records a check. A cell's name is put before its reason, which is one of the verdict's unless
// the check passes or is advisory. Checks with the same reason share a sentence there.
func (j *judge) check(cell *compare.Cell, check Check) {
	j.record(cell, check, reason{rule: check.Reason, text: check.Reason})
}

// record is check with other sentences for the verdict than the check's own.
func (j *judge) record(cell *compare.Cell, check Check, reasons ...reason) {
	if cell != nil {
		check.Level, check.Reason = cell.Key(), "At "+cell.Name()+", "+check.Reason
	}
	j.verdict.Checks = append(j.verdict.Checks, check)
	if check.Status == Pass || check.Advisory {
		return
	}
	for _, reason := range reasons {
		reason.cell, reason.status = cell, check.Status
		j.reasons = append(j.reasons, reason)
	}
	if j.verdict.Status != Fail {
		j.verdict.Status = check.Status
	}
}

func (j *judge) warn(format string, args ...any) {
	j.verdict.Warnings = append(j.verdict.Warnings, fmt.Sprintf(format, args...))
}

func (j *judge) conclude() {
	verdict := j.verdict
	verdict.Reasons = sentences(j.reasons, Fail)
	if len(j.result.Patched.Crashes) == 0 { // all that a crash left unmeasured would bury it
		verdict.Reasons = append(verdict.Reasons, sentences(j.reasons, Inconclusive)...)
	}
	if statusOf(verdict.Numerics) == Pass {
		verdict.Reasons = append(verdict.Reasons, j.numericsSummary())
	}
	if verdict.Status == Pass {
		verdict.Reasons = append(verdict.Reasons, j.speedSummary()...)
	}
	verdict.WantsRuns = verdict.WantsRuns && verdict.Status != Fail
	verdict.NotCovered = j.notCovered()
	if verdict.Numerics == Different {
		verdict.Findings = j.findings()
	}
	unchanged := true
	for _, level := range verdict.Levels {
		unchanged = unchanged && level.Speed != Faster && level.Speed != Slower
	}
	if unchanged && (verdict.Numerics == Identical || verdict.Numerics == SameText) {
		j.warn("The results are the same and no change in speed was measured, so there is no sign that the patch ran. " +
			"--patched-expect can check its log.")
	}
}

var bestToWorst = []Numerics{Identical, SameText, WithinNoise, WithinTolerance, NumericsUndecided, Different}

func worse(a, b Numerics) Numerics {
	if slices.Index(bestToWorst, b) > slices.Index(bestToWorst, a) {
		return b
	}
	return a
}

func statusOf(numerics Numerics) Status {
	switch numerics {
	case Different:
		return Fail
	case NumericsUndecided:
		return Inconclusive
	}
	return Pass
}

// views lists a cell's views; it has none if it comes from another tool's file.
func views(cell *compare.Cell) []*compare.View {
	if cell.Comparison == nil || cell.Comparison.Evidence == nil {
		return nil
	}
	return cell.Comparison.Evidence.Views
}

// mainView is the one with most positions; nil if nothing was scored.
func mainView(cell *compare.Cell) *compare.View {
	for _, view := range views(cell) {
		if len(view.Slices) > 0 && &view.Slices[0].All.ObservedKL == cell.Comparison.ObservedKL {
			return view
		}
	}
	return nil
}
