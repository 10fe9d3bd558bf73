package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

func TestNotExact(t *testing.T) {
	numericsCases{
		"exact":           {patched: diverging(1e-8, nil), flags: []string{"tolerance=exact"}, want: result.Different},
		"exact and equal": {flags: []string{"tolerance=exact"}, want: result.Identical},
	}.check(t)
}
