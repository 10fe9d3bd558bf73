package gate

import "fmt"

// textDiffers objects to any difference in text when there are no logprobs to say how large it is.
func textDiffers(s subject) []ruling {
	pairs := s.evidence().UsablePairs
	differing := pairs - s.evidence().SameTextPairs
	if !s.result.TextOnly || differing == 0 {
		return nil
	}
	status := Inconclusive
	if s.policy.Tolerance.exact() {
		status = Fail
	}
	return []ruling{{topic: "text", status: status, why: otherText{differing, pairs, status}}}
}

type otherText struct {
	differing, pairs int
	status           Status
}

func (t otherText) String() string {
	advice := "Rounding alone can do that; only logprobs can tell it from a fault."
	if t.status == Fail {
		advice = "--tolerance exact allows none."
	}
	return fmt.Sprintf("the text differs in %d of %d pairs. %s", t.differing, t.pairs, advice)
}
