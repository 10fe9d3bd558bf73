package gate

import (
	"slices"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

const (
	fisherLevel = 0.01
	// certainNats is a gross event that fails on one sighting.
	certainNats = 5
	// grossPerMargin scales what is gross with a wide tolerance: a model that may be 0.05 nats off
	// on average is expected to be 1 nat off somewhere.
	grossPerMargin = 100
)

// ruleOnGrossEvents catches rare corruption, which a mean would hide.
func (j *judge) ruleOnGrossEvents(r *ruling, view *compare.View) {
	gross := view.Gross
	if len(gross.Requests) == 0 || gross.WorstNats <= grossPerMargin*j.policy.Tolerance.floor {
		return
	}
	object := func(label Numerics, stock string, args ...any) {
		r.object(label, "gross", float64(len(gross.Requests)), "%s a position where the sides disagree grossly, by up to %.1f nats (%s view, %s); "+stock,
			append([]any{pluralHas(len(gross.Requests), "prompt"), gross.WorstNats, view.Name, quoteFew(gross.Requests)}, args...)...)
	}
	switch {
	case gross.StockPrompts == nil && gross.WorstNats <= certainNats && len(gross.Recurring) == 0:
		object(NumericsUndecided, "stock was not repeated, so its own rate is unknown. Use --runs 2 or more.")
	case gross.StockWorstNats == 0 && len(gross.Recurring) > 0:
		object(Different, "it recurs, and stock shows none against itself.")
	case gross.StockWorstNats == 0 && gross.WorstNats > certainNats:
		object(Different, "stock shows none against itself.")
	case gross.StockPrompts == nil:
		object(NumericsUndecided, "stock was not repeated at this level. Use --runs 2 or more.")
	case stat.FisherGreater(gross.MatchedPrompts, *gross.StockPrompts, r.cell.Comparison.Evidence.Prompts) < fisherLevel:
		object(Different, "stock against itself has %d, too few for chance to explain.", *gross.StockPrompts)
	case gross.StockWorstNats == 0:
		object(NumericsUndecided, "stock shows none, but it was seen only once. More --runs would show whether it recurs.")
	case gross.WorstNats > max(certainNats, noiseFactor*gross.StockWorstNats):
		object(NumericsUndecided, "stock's worst against itself is %.1f nats. More prompts would show whether that is chance.", gross.StockWorstNats)
	case gross.MatchedPrompts > *gross.StockPrompts || *gross.StockPrompts == 0:
		object(NumericsUndecided, "stock against itself has %d here and is not free of them. More prompts would show whether the excess is real.",
			*gross.StockPrompts)
	}
}

var faultPhrases = map[compare.FaultKind]string{
	compare.FaultError:     "failed",
	compare.FaultShort:     "ended short of the fixed length",
	compare.FaultInvalid:   "got invalid logprobs",
	compare.FaultConstant:  "got constant logprobs",
	compare.FaultText:      "got another text for the same tokens",
	compare.FaultUnparsed:  "got an answer that the server could not parse",
	compare.FaultNotGreedy: "got a greedy token that was not the best",
}

// ruleOnFaults fails what is wrong with the patched side's answers on their own.
func (j *judge) ruleOnFaults(r *ruling) {
	evidence := r.cell.Comparison.Evidence
	for _, fault := range evidence.Faults {
		label := j.faultLabel(r.cell, fault)
		if label == "" {
			if fault.Kind != compare.FaultNotGreedy {
				j.warn("At %s, %s %s on the patched server and %d on stock.", r.cell.Name(), plural(fault.Patched, "prompt"), faultPhrases[fault.Kind], fault.Stock)
			}
			continue
		}
		advice := ""
		if label == NumericsUndecided {
			advice = " That need not be the patch's doing; remove the cause, or leave those prompts out."
		}
		r.object(label, string(fault.Kind), 0, "%s %s on the patched server and %d on stock: %s.%s",
			plural(fault.Patched, "prompt"), faultPhrases[fault.Kind], fault.Stock, fault.Example, advice)
	}
}

// faultLabel is empty for a fault that is not held against the patch.
func (j *judge) faultLabel(cell *compare.Cell, fault compare.Fault) Numerics {
	switch {
	case len(fault.PatchedOnly) == 0, fault.Kind == compare.FaultError && j.allowsErrors(cell, fault.Patched):
		return ""
	case fault.Kind == compare.FaultText && j.result.Stock.Server.Dialect != j.result.Patched.Server.Dialect:
		return "" // engines differ in how they print special tokens
	case fault.Stock == 0 && fault.Kind != compare.FaultUnparsed && (fault.Kind != compare.FaultNotGreedy || !j.stockPassesOverBest()),
		stat.FisherGreater(fault.Patched, fault.Stock, cell.Comparison.Evidence.Prompts) < fisherLevel:
		return Different
	case fault.Kind == compare.FaultNotGreedy:
		return "" // stock does it too, so a penalty is at work
	}
	return NumericsUndecided
}

func (j *judge) stockPassesOverBest() bool {
	return slices.ContainsFunc(j.result.Cells, func(cell *compare.Cell) bool {
		return slices.ContainsFunc(cell.Comparison.Evidence.Faults, func(fault compare.Fault) bool {
			return fault.Kind == compare.FaultNotGreedy && fault.Stock > 0
		})
	})
}

// allowsErrors says that an error-rate limit, not the rule that any error fails, governs so many failed prompts.
// The limit judges the timed runs, and excuses no more than its share of prompts in the other passes.
func (j *judge) allowsErrors(cell *compare.Cell, prompts int) bool {
	if cell.Patched.Errors == nil || cell.Patched.Requests == nil {
		return false
	}
	return slices.ContainsFunc(j.policy.limitsAt(cell.Level), func(limit Limit) bool {
		return limit.gate == MaxErrorRate && float64(prompts-*cell.Patched.Errors) <= limit.bound/100*float64(*cell.Patched.Requests)
	})
}
