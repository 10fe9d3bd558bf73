package gate

import "github.com/inferpair/inferpair/compare/internal/prose"

// noPositions judges a cell whose answers could not be compared: one that a side lacks, or one from another tool's
// file. Such a cell can fail by the counts that it has, and never passes.
func noPositions(s subject) (rulings []ruling) {
	comparison := s.cell.Comparison
	if comparison == nil {
		return holdBack("evidence", "only one side was measured. Measure both at the same levels.")
	}
	if comparison.Evidence != nil {
		return nil
	}
	same, prefixes := comparison.IdenticalRequests, comparison.CommonPrefixTokens
	if s.policy.Tolerance.exact() && same != nil && prefixes != nil && *same < prefixes.N {
		rulings = fail("exact", "%d of %d requests are identical, and --tolerance exact needs all.", *same, prefixes.N)
	}
	return append(rulings, holdBack("evidence", "the results were not compared: the file has no logprobs to do so by. "+
		"`inferpair run` would settle it.")...)
}

// errorsInFile fails another tool's results if only the patched side has failed requests. It is not a rule of the
// numerics, because a count of errors shows nothing of what the server computes.
func errorsInFile(s subject) []ruling {
	if s.cell.Comparison == nil || s.evidence() != nil {
		return nil
	}
	stock, patched := s.cell.Stock.Errors, s.cell.Patched.Errors
	if patched == nil || *patched == 0 || stock == nil || *stock > 0 || allowsErrors(s, 0) {
		return nil
	}
	return fail("errors", "%s failed on the patched server and none on stock.", prose.Plural(*patched, "request"))
}

// emptySupplement keeps a label from being given to a phase in which nothing was compared.
func emptySupplement(s subject) []ruling {
	compared := s.result.TextOnly || s.cell.Identical() || s.cell.MainView() != nil
	if s.needsEvidence() || s.evidence().UsablePairs > 0 && compared {
		return nil
	}
	if s.cell.OpenLoop {
		return holdBack("evidence", "nothing could be compared. Lower the rate, or raise --patience.")
	}
	return holdBack("evidence", "nothing could be compared. Remove the cause, or add --extra-phases=false.")
}
