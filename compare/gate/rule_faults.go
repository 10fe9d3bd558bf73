package gate

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/gate/internal/diagnosis"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// faultyAnswers holds against the patch the answers that are wrong on their own, where stock's are not.
func faultyAnswers(s subject) (rulings []ruling) {
	for _, fault := range s.evidence().Faults {
		status, why := weighFault(s, fault), say("%s: %s.", countFault(fault), fault.Example)
		switch {
		case status == result.Pass:
			continue
		case fault.Kind == result.FaultPrompt:
			why += " So the sides did not read the same context, or one miscounts. Check the tokenizer and chat template."
		case status == result.Inconclusive:
			why += " That need not be the patch's doing; remove the cause and capture again."
		}
		rulings = append(rulings, ruling{topic: string(fault.Kind), status: status, why: why})
	}
	return rulings
}

// weighFault is Pass for a fault that is not held against the patch.
func weighFault(s subject, fault result.Fault) result.Status {
	// Some faults can have an innocent cause, and then need Fisher's test. A harmless flip can lead a model into text
	// that the server cannot parse. A repetition penalty passes over the best token, which stock would then do too.
	hasOtherCause := fault.Kind == result.FaultUnparsed || fault.Kind == result.FaultMalformed ||
		fault.Kind == result.FaultNotGreedy && stockPassesOverBest(s.result)
	switch {
	case len(fault.PatchedOnly) == 0, fault.Kind == result.FaultError && allowsErrors(s, fault.Patched):
		return result.Pass
	// Two engines may tokenise differently, and a chat template may hold the date of each capture.
	case fault.Kind == result.FaultPrompt &&
		(!s.result.Design.Paired || s.result.Stock.Server.Dialect != s.result.Patched.Server.Dialect):
		return result.Inconclusive
	case fault.Stock == 0 && !hasOtherCause,
		s.chanceOfExcess(fault.Patched, fault.Stock) < threshold.Chance:
		return result.Fail
	// A server need not enforce every keyword of a schema, and flips then decide which answers break it.
	case fault.Kind == result.FaultNotGreedy,
		fault.Kind == result.FaultMalformed && fault.Stock > 0 && fault.Patched <= threshold.WrongAnswers*fault.Stock:
		return result.Pass
	}
	return result.Inconclusive
}

func stockPassesOverBest(measured *result.Result) bool {
	return slices.ContainsFunc(measured.Cells, func(cell *result.Cell) bool {
		evidence := cell.Evidence()
		return evidence != nil && slices.ContainsFunc(evidence.Faults, func(fault result.Fault) bool {
			return fault.Kind == result.FaultNotGreedy && fault.Stock > 0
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
		return limit.gate == maxErrorRate &&
			float64(prompts-*patched.Errors) <= limit.bound/100*float64(*patched.Requests)
	})
}

func countFault(fault result.Fault) string {
	return fmt.Sprintf("%s %s on the patched server and %d on stock",
		prose.Plural(fault.Patched, "prompt"), diagnosis.FaultPhrase(fault.Kind), fault.Stock)
}
