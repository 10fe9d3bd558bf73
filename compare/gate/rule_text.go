package gate

// textDiffers objects to any difference in text when there are no logprobs to say how large it is.
func textDiffers(s subject) []ruling {
	pairs := s.evidence().UsablePairs
	differing := pairs - s.evidence().SameTextPairs
	if !s.result.TextOnly || differing == 0 {
		return nil
	}
	const figures = "the text differs in %d of %d pairs. "
	if s.policy.Tolerance.exact() {
		return fail("text", figures+"--tolerance exact allows none.", differing, pairs)
	}
	return holdBack("text", figures+"Rounding alone can do that; only logprobs can tell it from a fault.",
		differing, pairs)
}
