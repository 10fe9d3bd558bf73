package gate

import "fmt"

// notExact fails any difference at all under --tolerance exact.
func notExact(s subject) []ruling {
	same := s.cell.Comparison.IdenticalRequests
	if !s.policy.Tolerance.exact() || same == nil || identical(s.cell) {
		return nil
	}
	return []ruling{{topic: "exact", status: Fail, why: inexact{*same, s.evidence().UsablePairs}}}
}

type inexact struct{ identical, pairs int }

func (i inexact) String() string {
	return fmt.Sprintf("not every token and logprob is equal (%d of %d requests are identical), "+
		"as --tolerance exact needs.", i.identical, i.pairs)
}
