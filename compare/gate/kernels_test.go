package gate_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/result"
)

// These captures are of real llama.cpp kernels on SmolLM2. fixtures/kernels/README.md says how they were taken.
func TestRealKernels(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		stock, change       string
		standard, precision result.Numerics
		says, finding       string
	}{
		{"q8_0", "norm-backwards", result.WithinNoise, result.WithinNoise, "within rounding noise", ""},
		{"q8_0", "attention-scale", result.NumericsUndecided, result.WithinTolerance, "not only rounding", ""},
		{"q8_0-cache", "norm-backwards", result.WithinNoise, result.WithinNoise, "within rounding noise", ""},
		{"f16", "attention-scale", result.Different, result.WithinTolerance, "makes the same error again", "everywhere"},
		{"q8_0-two-levels", "lost-layer", result.Different, result.Different, "what a race does", "unrepeatable"},
	} {
		t.Run(test.stock+"/"+test.change, func(t *testing.T) {
			t.Parallel()
			var sides [2]*record.Capture
			for i, name := range []string{"stock", test.change} {
				var err error
				if sides[i], err = record.Open(filepath.Join("../../fixtures/kernels", test.stock, name)); err != nil {
					t.Fatal(err)
				}
			}
			measured, err := compare.Captures(sides[0], sides[1], compare.Options{})
			if err != nil {
				t.Fatal(err)
			}
			measured.Design.NotJudged = "the machine was shared"
			verdict, finding := verdictOn(t, measured), ""
			if len(verdict.Findings) > 0 {
				finding = verdict.Findings[0].Kind
			}
			if verdict.Numerics != test.standard || !strings.Contains(verdict.Reasons[0], test.says) || finding != test.finding {
				t.Errorf("got %s with %+v: %q", verdict.Numerics, verdict.Findings, verdict.Reasons)
			}
			if verdict = verdictOn(t, measured, "tolerance=precision"); verdict.Numerics != test.precision {
				t.Errorf("under precision, got %s: %q", verdict.Numerics, verdict.Reasons)
			}
		})
	}
}
