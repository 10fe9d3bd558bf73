package gate

// notExact fails any difference at all under --tolerance exact.
func notExact(s subject) []ruling {
	same := s.cell.Comparison.IdenticalRequests
	if !s.policy.Tolerance.exact() || same == nil || s.cell.Identical() {
		return nil
	}
	return fail("exact", "not every token and logprob is equal (%d of %d requests are identical), "+
		"as --tolerance exact needs.", *same, s.evidence().UsablePairs)
}
