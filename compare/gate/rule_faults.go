package gate

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/diagnosis"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// faultyAnswers holds against the patch the answers that are wrong on their own, where stock's are not.
func faultyAnswers(s subject) (rulings []ruling) {
	for _, fault := range s.evidence().Faults {
		if status := weighFault(s, fault); status != Pass {
			rulings = append(rulings, ruling{topic: string(fault.Kind), status: status, why: faultSeen{fault, status}})
		}
	}
	return rulings
}

// weighFault is Pass for a fault that is not held against the patch.
func weighFault(s subject, fault compare.Fault) Status {
	// Some faults can have an innocent cause, and then need Fisher's test. A harmless flip can lead a model into text
	// that the server cannot parse. A repetition penalty passes over the best token, which stock would then do too.
	hasOtherCause := fault.Kind == compare.FaultUnparsed || fault.Kind == compare.FaultMalformed ||
		fault.Kind == compare.FaultNotGreedy && stockPassesOverBest(s.result)
	switch {
	case len(fault.PatchedOnly) == 0, fault.Kind == compare.FaultError && allowsErrors(s, fault.Patched):
		return Pass
	// Two engines may tokenise differently, and a chat template may hold the date of each capture.
	case fault.Kind == compare.FaultPrompt &&
		(!s.result.Design.Paired || s.result.Stock.Server.Dialect != s.result.Patched.Server.Dialect):
		return Inconclusive
	case fault.Stock == 0 && !hasOtherCause,
		s.chanceOfExcess(fault.Patched, fault.Stock) < threshold.Chance:
		return Fail
	// A server need not enforce every keyword of a schema, and flips then decide which answers break it.
	case fault.Kind == compare.FaultNotGreedy,
		fault.Kind == compare.FaultMalformed && fault.Stock > 0 && fault.Patched <= threshold.Lapses*fault.Stock:
		return Pass
	}
	return Inconclusive
}

func stockPassesOverBest(result *compare.Result) bool {
	return slices.ContainsFunc(result.Cells, func(cell *compare.Cell) bool {
		evidence := lookup.Evidence(cell)
		return evidence != nil && slices.ContainsFunc(evidence.Faults, func(fault compare.Fault) bool {
			return fault.Kind == compare.FaultNotGreedy && fault.Stock > 0
		})
	})
}

// allowsErrors says that --max-error-rate, not the rule that any error fails, governs so many failed prompts.
// That limit judges only the timed runs, so failures in the other passes are excused up to the same share.
func allowsErrors(s subject, prompts int) bool {
	patched := s.cell.Patched
	if patched.Errors == nil || patched.Requests == nil {
		return false
	}
	return slices.ContainsFunc(s.policy.limitsAt(s.cell), func(limit Limit) bool {
		return limit.gate == MaxErrorRate &&
			float64(prompts-*patched.Errors) <= limit.bound/100*float64(*patched.Requests)
	})
}

type faultSeen struct {
	compare.Fault
	status Status
}

func (f faultSeen) String() string {
	text := fmt.Sprintf("%s: %s.", countFault(f.Fault), f.Example)
	if f.Kind == compare.FaultPrompt {
		text += " So the sides did not read the same context, or one miscounts. Check the tokenizer and chat template."
	} else if f.status == Inconclusive {
		text += " That need not be the patch's doing; remove the cause and capture again."
	}
	return text
}

func countFault(fault compare.Fault) string {
	return fmt.Sprintf("%s %s on the patched server and %d on stock",
		prose.Plural(fault.Patched, "prompt"), diagnosis.FaultPhrase(fault.Kind), fault.Stock)
}
