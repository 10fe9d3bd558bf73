package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
)

func TestPatchedCrashed(t *testing.T) {
	numericsCases{
		"a crash": {
			patched: finishing(spec{}, func(m *record.Manifest) { m.Starts[0].Crash = "SIGSEGV" }),
			want:    gate.Different, reason: "SIGSEGV",
		},
	}.check(t)
}
