package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// Stock's weights are coarse, which is an error that repeats. The reference runs stock's build.
func TestAReferenceExcusesPrecisionAndNoScale(t *testing.T) {
	t.Parallel()
	const coarse = 0.12
	as := func(side spec, version string) *record.Capture {
		finish := side.Finish
		return synthetic.Write(t, finishing(side, func(m *record.Manifest) {
			finish(m)
			m.Server.Version, m.Schedule.Forced = version, []record.View{record.Followed}
		}))
	}
	stock, reference := as(model{fault: coarse}.stock(), "1"), as(withTwins(model{}.spec(), "reference", 0), "1")
	for name, test := range map[string]struct {
		patched model
		want    result.Status
		says    string
	}{
		"finer weights":  {model{fault: coarse / 10}, result.Pass, "nearer the reference than stock"},
		"flatter logits": {model{fault: coarse, scale: 0.85}, result.Fail, "scales the logits"},
	} {
		measured, err := compare.Captures(stock, as(test.patched.patched(), "2"), compare.Options{Reference: reference})
		if err != nil {
			t.Fatal(err)
		}
		verdict := verdictOn(t, measured)
		said := strings.Join(append(verdict.Reasons, verdict.Warnings...), "\n")
		if excess := measured.Cells[0].Comparison.Reference.ExcessKL; excess >= 0 || verdict.Status != test.want ||
			!strings.Contains(said, test.says) {
			t.Errorf("%s, with an excess of %g, got %s: %s", name, excess, verdict.Status, said)
		}
	}
}
