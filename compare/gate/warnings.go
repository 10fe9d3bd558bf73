package gate

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// warnings say what a reader should know but does not change the verdict. Each is given the finished verdict.
var warnings = []func(whole subject, verdict *result.Verdict) []string{
	stockCrashed,
	logprobQuirks,
	excusedFaults,
	excusedGross,
	excusedWrongAnswers,
	unscoredTokens,
	tasksShowNothing,
	unusedReference,
	patchedUnsteady,
	prefillDisagrees,
	toleratedButReal,
	noSignOfPatch,
}

func stockCrashed(whole subject, _ *result.Verdict) []string {
	if crashes := whole.result.Stock.Crashes; len(crashes) > 0 {
		return []string{"The stock server went down under load: «" + crashes[0] + "»"}
	}
	return nil
}

// excusedFaults are those that are not held against the patch, mostly because stock has them too.
func excusedFaults(whole subject, _ *result.Verdict) (warnings []string) {
	for _, cell := range cellsWhere(whole.result, func(e *result.Evidence) bool { return len(e.Faults) > 0 }) {
		for _, fault := range cell.Evidence().Faults {
			// Passing over the best token is what a repetition penalty is for.
			if weighFault(whole.at(cell), fault) == result.Pass && fault.Kind != result.FaultNotGreedy {
				warnings = append(warnings, fmt.Sprintf("At %s, %s.", cell.Name(), countFault(fault)))
			}
		}
	}
	return warnings
}

// excusedGross tells of gross events in a patch that passes, which a reader may want to look at all the same.
func excusedGross(whole subject, verdict *result.Verdict) []string {
	prompts, worst := map[string]bool{}, 0.0
	for _, cell := range whole.result.Cells {
		for _, view := range cell.Views() {
			for _, id := range view.Gross.Requests {
				prompts[id], worst = true, max(worst, view.Gross.WorstNats)
			}
		}
	}
	if !verdict.Numerics.Passes() || worst <= threshold.GrossPerFloor*whole.policy.Tolerance.floor {
		return nil
	}
	return []string{fmt.Sprintf("%s a position where the sides disagree by up to %.1f nats. Stock's own noise can do "+
		"that, so it is not held against the patch, but a fault that is as rare would look the same.",
		prose.Have(len(prompts), "prompt"), worst)}
}

// tasksShowNothing tells of a task score that passes only because it could not have fallen.
func tasksShowNothing(whole subject, _ *result.Verdict) []string {
	for _, cell := range whole.result.Cells {
		tasks := cell.Tasks()
		if tasks != nil && hasNothingToLose(&tasks.TaskScore) && accuracyKept(whole.at(cell))[0].status == result.Pass {
			return []string{tooFewRight}
		}
	}
	return nil
}

func unusedReference(whole subject, verdict *result.Verdict) []string {
	for _, cell := range whole.result.Cells {
		if cell.Comparison != nil && cell.Comparison.Reference != nil && trustedReference(cell) == nil {
			return []string{fmt.Sprintf("The reference was not used: stock is %s nats from it, "+
				"too far for the same model.",
				prose.Nats(cell.Comparison.Reference.StockKL))}
		}
	}
	if whole.distrust != "" && !verdict.Numerics.Passes() {
		return []string{"The reference does not excuse the patch: " + whole.distrust + "."}
	}
	return nil
}

// cellsWhere lists the cells with evidence that meets a condition.
func cellsWhere(measured *result.Result, holds func(*result.Evidence) bool) []*result.Cell {
	return slices.DeleteFunc(slices.Clone(measured.Cells), func(cell *result.Cell) bool {
		return cell.Evidence() == nil || !holds(cell.Evidence())
	})
}

// unscoredTokens tells of hidden logprobs that do not hold back a pass.
func unscoredTokens(whole subject, _ *result.Verdict) []string {
	cells := cellsWhere(whole.result, func(e *result.Evidence) bool { return e.HiddenLogprobs != nil })
	cells = slices.DeleteFunc(cells, func(cell *result.Cell) bool { return logprobsHidden(whole.at(cell)) != nil })
	if len(cells) == 0 {
		return nil
	}
	return []string{"At " + result.Names(cells) + " some tokens came without logprobs, so only their text was " +
		"compared. Most likely speculation hid the logprobs."}
}

// onlyStockRepeats says that both sides were run again, and stock alone gave the same bits.
func onlyStockRepeats(e *result.Evidence) bool {
	return e.StockUnsteady != nil && *e.StockUnsteady == 0 && e.PatchedUnsteady != nil && *e.PatchedUnsteady > 0
}

// patchedUnsteady tells of a patch that costs the server its repeatability, which some users rely on.
func patchedUnsteady(whole subject, _ *result.Verdict) []string {
	most := 0
	cells := cellsWhere(whole.result, onlyStockRepeats)
	for _, cell := range cells {
		most = max(most, *cell.Evidence().PatchedUnsteady)
	}
	if len(cells) == 0 {
		return nil
	}
	// Requests that are sent together fall into other batches in each run, and a sound kernel may round by its batch.
	meaning := "Either its results depend on which requests share a batch, or it is not deterministic."
	if slices.ContainsFunc(cells, func(cell *result.Cell) bool { return cell.Level == 1 && !cell.OpenLoop }) {
		meaning = "The patch is not deterministic."
	}
	return []string{fmt.Sprintf("At %s stock repeats itself exactly and the patched server does not: its tokens or "+
		"logprobs changed between runs on up to %s. %s", result.Names(cells), prose.Plural(most, "prompt"), meaning)}
}

// prefillDisagrees tells of a stock that is further from itself in the rounding probe than rounding takes a model.
func prefillDisagrees(whole subject, _ *result.Verdict) []string {
	var worst float64
	for _, cell := range whole.result.Cells {
		if main := cell.MainView(); main != nil &&
			stat.OrZero(cell.Comparison.RoundingNoise) > noiseCeiling(main.Whole()) {
			worst = max(worst, *cell.Comparison.RoundingNoise)
		}
	}
	if worst == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Stock's own prefill and decode disagree by %s nats on the same tokens, which is more "+
		"than rounding explains. That does not widen what passes; stock may have a fault of its own.",
		prose.Nats(worst))}
}

func toleratedButReal(whole subject, verdict *result.Verdict) []string {
	var cells []*result.Cell
	for _, cell := range whole.result.Cells {
		view := cell.MainView()
		if view == nil || !verdict.Numerics.Passes() || verdict.Levels[cell.Key()].Numerics != result.WithinTolerance {
			continue
		}
		all := view.Whole()
		if all.Noise != nil && all.ObservedKL.Mean > threshold.RealOverNoise**all.Noise {
			cells = append(cells, cell)
		}
	}
	if len(cells) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("At %s the patch moves the results over %d times as far as stock's own noise does. "+
		"That is still small enough to pass.", result.Names(cells), threshold.RealOverNoise)}
}

func noSignOfPatch(whole subject, verdict *result.Verdict) []string {
	oneSideDrafts := func(cell *result.Cell) bool {
		return cell.Comparison != nil && (cell.Stock.DraftAcceptance == nil) != (cell.Patched.DraftAcceptance == nil)
	}
	if slices.ContainsFunc(whole.result.Cells, oneSideDrafts) {
		return nil
	}
	for _, level := range verdict.Levels {
		if level.Speed == result.Faster || level.Speed == result.Slower {
			return nil
		}
	}
	if verdict.Numerics != result.Identical && verdict.Numerics != result.SameText || verdict.Behaviour == result.Fail {
		return nil
	}
	return []string{"The results are the same and no change in speed was shown, so there is no sign that the " +
		"patch ran. --patched-expect can check its log."}
}

// logprobQuirks tells of a server whose logprobs are not simply the model's. The verdict is about the model, so a patch
// that brings such a quirk would otherwise pass unremarked.
func logprobQuirks(whole subject, _ *result.Verdict) (warnings []string) {
	if server := whole.result.Stock.Server; server != nil {
		warnings = server.LogprobQuirks("The stock server")
	}
	if server := whole.result.Patched.Server; server != nil {
		warnings = append(warnings, server.LogprobQuirks("The patched server")...)
	}
	return warnings
}
