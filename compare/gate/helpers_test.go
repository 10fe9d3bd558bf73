package gate_test

import (
	"cmp"
	"math"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

type (
	spec     = synthetic.Spec
	position = synthetic.Position
)

// policyOf takes a tolerance and limits as "name=value".
func policyOf(t *testing.T, flags ...string) (policy gate.Policy) {
	t.Helper()
	for _, flag := range flags {
		var err error
		if name, value, _ := strings.Cut(flag, "="); name == "tolerance" {
			policy.Tolerance, err = gate.ParseTolerance(value)
		} else {
			var limit gate.Limit
			limit, err = gate.ParseLimit(name, value)
			policy.Limits = append(policy.Limits, limit)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return policy
}

func compared(t *testing.T, stock, patched spec) *result.Result {
	t.Helper()
	patched.Prompts, patched.Tokens, patched.Levels = stock.Prompts, stock.Tokens, stock.Levels
	patched.Unprobed = true // only stock's probe is read
	patched.Runs = cmp.Or(patched.Runs, stock.Runs)
	measured, err := compare.Sources(synthetic.Build(stock), synthetic.Build(patched), compare.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return measured
}

func judged(t *testing.T, stock, patched spec, flags ...string) *result.Verdict {
	t.Helper()
	return verdictOn(t, compared(t, stock, patched), flags...)
}

func verdictOn(t *testing.T, measured *result.Result, flags ...string) *result.Verdict {
	t.Helper()
	verdict, err := gate.Judge(measured, policyOf(t, flags...))
	if err != nil {
		t.Fatal(err)
	}
	return verdict
}

// diverging has about so much KL from the usual distribution, give or take a third, wherever holds is true.
func diverging(kl float64, holds func(position) bool) spec {
	return spec{Probabilities: func(at position) []float64 {
		if holds != nil && !holds(at) {
			return synthetic.Usual()
		}
		return synthetic.Shifted(math.Sqrt(kl / 3 * (1 + math.Sin(float64(7*at.Prompt+at.Index))/3)))
	}}
}

// replacing puts another distribution wherever holds is true.
func replacing(probabilities []float64, holds func(position) bool) spec {
	return spec{Probabilities: func(at position) []float64 {
		if holds(at) {
			return probabilities
		}
		return synthetic.Shifted(1e-6 * float64(at.Index)) // no real answer has constant logprobs
	}}
}

func editing(prompts int, edit func(*record.Response)) spec {
	return spec{Edit: func(prompt int, r *record.Response) {
		if prompt < prompts {
			edit(r)
		}
	}}
}

func finishing(base spec, finish func(*record.Manifest)) spec {
	base.Finish = finish
	return base
}

func failRequest(r *record.Response) {
	r.Error = &record.Failure{Kind: record.FailureServer, Message: "boom"}
}

func secondRun(at position) bool { return at.Run == 2 }

// lastOf holds at the last token of the prompts from the first given to the last.
func lastOf(prompts ...int) func(position) bool {
	return func(at position) bool {
		return at.Index == 15 && at.Prompt >= prompts[0] && at.Prompt <= prompts[len(prompts)-1]
	}
}

func once(at position) bool { return lastOf(3)(at) && at.Run == 1 }

var (
	// In grossFlip the second token leads by 1.2 nats. Its KL of 0.25 at one position in 1,024 leaves the mean
	// under the margin.
	grossFlip = []float64{0.173, 0.577, 0.125, 0.0625, 0.03125}
	certain   = replacing([]float64{0.995, 0.002, 0.001, 0.001, 0.0005}, func(position) bool { return true })
)

func unfixed(m *record.Manifest)  { m.Workload.FixedLength = false }
func textOnly(m *record.Manifest) { m.Workload.TopLogprobs = 0 }

// logprobsUpTo leaves an answer only its first entries, as speculative decoding does.
func logprobsUpTo(n int) func(*record.Response) {
	return func(r *record.Response) {
		r.Tokens, r.Aligned = record.Tokens{
			IDs: r.IDs[:n], Logprobs: r.Logprobs[:n],
			TopCounts: r.TopCounts[:n], TopIDs: r.TopIDs[:5*n], TopLogprobs: r.TopLogprobs[:5*n],
		}, n
		r.Decoded = r.Decoded[:min(n, len(r.Decoded))]
	}
}

func endAfter(n int) func(*record.Response) {
	return func(r *record.Response) {
		logprobsUpTo(n)(r)
		r.Text, r.OutputTokens, r.Finish = r.Text[:n], &n, "stop"
	}
}

// edited applies edits to every answer of base.
func edited(base spec, edits ...func(*record.Response)) spec {
	base.Edit = func(_ int, r *record.Response) {
		for _, edit := range edits {
			edit(r)
		}
	}
	return base
}

// numericsCases are pairs of captures by name, each with its right label and a part of its reasons.
type numericsCases map[string]struct {
	stock, patched spec
	flags          []string
	want           result.Numerics
	reason         string
}

func (cases numericsCases) check(t *testing.T) {
	t.Parallel()
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			verdict := judged(t, test.stock, test.patched, test.flags...)
			wantStatus := map[result.Numerics]result.Status{
				result.Different: result.Fail, result.NumericsUndecided: result.Inconclusive,
			}[test.want]
			if wantStatus == "" {
				wantStatus = result.Pass
			}
			reasons := strings.Join(verdict.Reasons, "\n")
			if verdict.Numerics != test.want || verdict.Status != wantStatus ||
				!strings.Contains(reasons, test.reason) || strings.Contains(reasons, "%!") {
				t.Errorf("got %s, %s; want %s, %s with %q in:\n%s",
					verdict.Status, verdict.Numerics, wantStatus, test.want, test.reason, reasons)
			}
			if (len(verdict.Findings) > 0) != (test.want == result.Different) {
				t.Errorf("findings %+v for %s numerics", verdict.Findings, verdict.Numerics)
			}
		})
	}
}

// These tests make much garbage and keep little, so the collector's usual pace would only slow them.
func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	m.Run()
}
