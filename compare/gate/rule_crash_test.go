package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

func TestPatchedCrashed(t *testing.T) {
	numericsCases{
		"a crash": {
			patched: finishing(spec{}, func(m *record.Manifest) { m.Starts[0].Crash = "SIGSEGV" }),
			want:    result.Different, reason: "SIGSEGV",
		},
	}.check(t)
}
