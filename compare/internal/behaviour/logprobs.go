package behaviour

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// checkEntries logs entries that are no distribution, and greedy choices that were not the best.
// It returns false if the response's logprobs cannot be used.
func checkEntries(side *source.Source, log faultLog, request *source.Request, response *record.Response) bool {
	chosen := !response.View.ScoresPrompt() && !response.Forced // tokens that were given may be unlikely
	constrained := request.MayEnd && record.Constrains(request.Extra)
	for position, entry := range source.Entries(&response.Tokens, len(response.IDs)) {
		if entry.ID == record.HiddenID {
			continue
		}
		if flaw := invalidity(entry, chosen); flaw != "" {
			kind := result.FaultInvalid
			if isConstant(response.Logprobs) {
				kind = result.FaultConstant
			}
			log.add(kind, request, response, "has %s at position %d", flaw, position)
			return false
		}
		// A merged entry has the choice and the alternatives of its last token, so it can be checked like any other.
		greedy := chosen && request.Sampling == nil && !constrained && (position < response.Aligned || response.Merged)
		if gap := passedOver(entry, side.Vocabulary); gap > 0 && greedy {
			log.add(result.FaultNotGreedy, request, response, "chose a token %.2f nats below its best at position %d", gap,
				position)
		}
	}
	return true
}

// invalidity says why an entry is no distribution, or is empty.
func invalidity(entry source.Entry, chosen bool) string {
	const negligible = -4 // tokens under 2% are left out of the sum, which saves most calls of Exp
	mass := 0.0
	for i := -1; i < len(entry.TopLogprobs); i++ {
		logprob := entry.Logprob
		if i >= 0 {
			logprob = entry.TopLogprobs[i]
		}
		switch {
		case record.IsNull(logprob):
			return "a null logprob"
		case math.IsNaN(float64(logprob)):
			return "a NaN logprob"
		case logprob > threshold.HighestLogprob:
			return "a logprob above 0"
		case i >= 0 && logprob > negligible:
			mass += math.Exp(float64(logprob))
		}
	}
	switch {
	case chosen && math.IsInf(float64(entry.Logprob), -1):
		return "a chosen token of probability 0"
	case mass > threshold.HighestMass:
		return "probabilities that sum to over 1"
	}
	return ""
}

// passedOver is how far the chosen token lies below the best that the server was free to choose; 0 for a tie.
// A fixed length forbids end-of-sequence, so special tokens do not count.
func passedOver(entry source.Entry, vocabulary map[int32]string) float64 {
	for i, id := range entry.TopIDs {
		gap := float64(entry.TopLogprobs[i] - entry.Logprob)
		if id == entry.ID || gap <= threshold.Tie {
			return 0
		}
		if text, known := vocabulary[id]; !known || !record.IsSpecialToken(text) {
			return gap
		}
	}
	return 0
}

// isConstant leaves the first token out: it comes from prefill, and stays right when the decode path reports nothing.
func isConstant(logprobs []float32) bool {
	return len(logprobs) >= threshold.ConstantTokens && slices.Min(logprobs[1:]) == slices.Max(logprobs[1:])
}

// checkLogprobsVary logs a patched answer whose logprobs are constant where stock's vary.
func (in *Inspection) checkLogprobsVary(request *source.Request, stock, patched *record.Response, agreed int) {
	if !isConstant(patched.Logprobs) {
		return
	}
	compared := stock.Logprobs[min(1, agreed):agreed]
	if patched.Logprobs[0] == patched.Logprobs[1] { // the first token has the constant too
		compared = stock.Logprobs[:min(agreed+1, len(stock.Logprobs))]
	}
	if len(compared) > 1 && slices.Max(compared)-slices.Min(compared) > threshold.ConstantSpread {
		in.faults[in.patched].add(result.FaultConstant, request, patched,
			"has logprob %g at every position", patched.Logprobs[1])
	}
}

// checkAlternatives logs a patched answer that lists fewer alternatives than stock's in the same contexts. What it
// leaves out cannot be compared. Two engines may differ in that, and a few with equal text may collapse into one.
func (in *Inspection) checkAlternatives(request *source.Request, stock, patched *record.Response, agreed int) {
	had, has, positions := 0, 0, 0
	for i := range min(agreed, stock.Aligned, patched.Aligned) {
		if stock.IDs[i] != record.HiddenID {
			had, has, positions = had+int(stock.TopCounts[i]), has+int(patched.TopCounts[i]), positions+1
		}
	}
	sameKind := in.stock.Server.Dialect == in.patched.Server.Dialect
	if sameKind && had-has >= threshold.Alternatives && float64(has) < threshold.KeptAlternatives*float64(had) {
		in.faults[in.patched].add(result.FaultInvalid, request, patched,
			"lists %.3g alternatives a token where stock lists %.3g",
			float64(has)/float64(positions), float64(had)/float64(positions))
	}
}
