package gate_test

import (
	"math"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

type (
	spec     = synthetic.Spec
	position = synthetic.Position
)

// judged takes a tolerance and limits as "name=value".
func judged(t *testing.T, stock, patched spec, flags ...string) *gate.Verdict {
	t.Helper()
	var policy gate.Policy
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
	patched.Prompts, patched.Tokens, patched.Levels, patched.Runs = stock.Prompts, stock.Tokens, stock.Levels, stock.Runs
	result, err := compare.Captures(synthetic.Write(t, stock), synthetic.Write(t, patched), compare.Options{})
	if err != nil {
		t.Fatal(err)
	}
	verdict, err := gate.Judge(result, policy)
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

func TestNumerics(t *testing.T) {
	secondRun := func(at position) bool { return at.Run == 2 }
	// The second token leads by 1.2 nats. Its KL of 0.25 at one position in 1,024 leaves the mean under the margin.
	grossFlip := []float64{0.173, 0.577, 0.125, 0.0625, 0.03125}
	lastOf := func(prompts ...int) func(position) bool {
		return func(at position) bool {
			return at.Index == 15 && at.Prompt >= prompts[0] && at.Prompt <= prompts[len(prompts)-1]
		}
	}
	once := func(at position) bool { return lastOf(3)(at) && at.Run == 1 }
	certain := replacing([]float64{0.995, 0.002, 0.001, 0.001, 0.0005}, func(position) bool { return true })
	unfixed := func(m *record.Manifest) { m.Workload.FixedLength = false }
	endAfter := func(n int) func(*record.Response) {
		return func(r *record.Response) {
			r.Tokens = record.Tokens{IDs: r.IDs[:n], Logprobs: r.Logprobs[:n], TopCounts: r.TopCounts[:n], TopIDs: r.TopIDs[:5*n], TopLogprobs: r.TopLogprobs[:5*n]}
			r.Text, r.Aligned, r.OutputTokens, r.Finish = r.Text[:n], n, &n, "stop"
		}
	}
	textOnly := func(m *record.Manifest) { m.Workload.TopLogprobs = 0 }

	for name, test := range map[string]struct {
		stock, patched spec
		flags          []string
		want           gate.Numerics
		reason         string
	}{
		"equal":                   {want: gate.Identical, reason: "all 64 pairs"},
		"equal on little":         {stock: spec{Prompts: 2, Tokens: 2, Runs: 1}, want: gate.Identical},
		"rounding":                {patched: diverging(1e-8, nil), want: gate.WithinNoise},
		"small real change":       {patched: diverging(3e-4, nil), want: gate.WithinTolerance},
		"large change":            {patched: diverging(0.006, nil), want: gate.Different, reason: "margin of 0.002"},
		"at the margin":           {patched: diverging(0.00195, nil), want: gate.NumericsUndecided, reason: "too near the margin"},
		"exact":                   {patched: diverging(1e-8, nil), flags: []string{"tolerance=exact"}, want: gate.Different},
		"exact and equal":         {flags: []string{"tolerance=exact"}, want: gate.Identical},
		"noise tolerance":         {patched: diverging(3e-4, nil), flags: []string{"tolerance=noise"}, want: gate.Different},
		"quant tolerance":         {patched: diverging(0.02, nil), flags: []string{"tolerance=quant"}, want: gate.WithinTolerance},
		"a number ignores noise":  {stock: diverging(0.002, secondRun), patched: diverging(0.001, nil), flags: []string{"tolerance=1e-4"}, want: gate.Different},
		"noise widens the margin": {stock: diverging(0.003, secondRun), patched: diverging(0.005, nil), want: gate.WithinNoise},
		"too noisy to tell":       {stock: diverging(0.03, secondRun), patched: diverging(0.03, nil), want: gate.NumericsUndecided, reason: "too noisy"},
		"the patch's noise":       {patched: diverging(0.012, secondRun), want: gate.Different},

		"first token alone": {patched: diverging(0.008, func(at position) bool { return at.Index == 0 }), want: gate.Different, reason: "come from prefill"},
		"one context band": {stock: spec{Prompts: 64}, want: gate.Different, reason: "contexts of 32 to 63",
			patched: diverging(0.006, func(at position) bool { return (synthetic.PromptTokens(at.Prompt)+at.Index)/32 == 1 })},
		"last run alone": {stock: spec{Runs: 6}, patched: diverging(0.006, func(at position) bool { return at.Run == 6 }), want: gate.Different, reason: "the last run"},
		"hidden by certain tokens": {want: gate.Different, reason: "uncertain",
			stock: replacing(certain.Probabilities(position{}), func(at position) bool { return at.Index%8 != 7 }),
			patched: spec{Probabilities: func(at position) []float64 {
				if at.Index%8 != 7 {
					return certain.Probabilities(at)
				}
				return diverging(0.008, nil).Probabilities(at)
			}}},
		"one prompt holds the KL": {patched: diverging(0.0025, func(at position) bool { return at.Prompt == 20 }), want: gate.NumericsUndecided, reason: `"p20" alone`},

		"gross and recurring": {patched: replacing(grossFlip, lastOf(3)), want: gate.Different, reason: "it recurs"},
		"gross once":          {patched: replacing(grossFlip, once), want: gate.NumericsUndecided, reason: "seen only once"},
		"gross beyond doubt":  {patched: replacing([]float64{0.002, 0.99, 0.001, 0.001, 0.001}, once), want: gate.Different},
		"gross in stock too":  {stock: replacing(grossFlip, func(at position) bool { return lastOf(5)(at) && at.Run == 2 }), patched: replacing(grossFlip, lastOf(3)), want: gate.NumericsUndecided},
		"gross far more often": {stock: replacing(grossFlip, func(at position) bool { return lastOf(31)(at) && at.Run == 2 }),
			patched: replacing(grossFlip, lastOf(0, 11)), flags: []string{"tolerance=0.01"}, want: gate.Different, reason: "too few for chance"},
		"gross under quant": {patched: replacing(grossFlip, lastOf(3, 12)), flags: []string{"tolerance=quant"}, want: gate.WithinTolerance},
		"a hidden flip from a sure token": {stock: certain, want: gate.Different, reason: "grossly",
			patched: spec{Probabilities: certain.Probabilities, Edit: editing(1, func(r *record.Response) { r.Aligned, r.Merged, r.IDs[4] = 4, true, 99 }).Edit}},

		"an error":        {patched: editing(1, failRequest), want: gate.Different, reason: "«boom»"},
		"stock's error":   {stock: editing(1, failRequest), want: gate.Identical},
		"errors on both":  {stock: editing(4, failRequest), patched: editing(4, failRequest), want: gate.NumericsUndecided, reason: "56 of 64 pairs"},
		"an allowed rate": {patched: editing(1, failRequest), flags: []string{"max-error-rate=5"}, want: gate.Identical},
		"short":           {patched: editing(1, func(r *record.Response) { *r.OutputTokens = 15 }), want: gate.Different, reason: "15 of 16 tokens"},
		"NaN":             {patched: editing(1, func(r *record.Response) { r.TopLogprobs[9] = float32(math.NaN()) }), want: gate.Different, reason: "NaN"},
		"null":            {patched: editing(1, func(r *record.Response) { r.Logprobs[2] = record.Null() }), want: gate.Different, reason: "null"},
		"NaN on both": {stock: editing(32, func(r *record.Response) { r.Logprobs[0] = record.Null() }),
			patched: editing(32, func(r *record.Response) { r.Logprobs[0] = record.Null() }), want: gate.NumericsUndecided},
		"logprobs dropped":   {patched: editing(1, func(r *record.Response) { r.Tokens, r.Aligned = record.Tokens{}, 0 }), want: gate.Different, reason: "0 of its 16"},
		"not a distribution": {patched: editing(1, func(r *record.Response) { clear(r.TopLogprobs) }), want: gate.Different, reason: "sum to over 1"},
		"constant": {stock: diverging(0.03, func(at position) bool { return at.Prompt == 0 && at.Index%2 == 0 }), flags: []string{"tolerance=quant"},
			want: gate.Different, reason: "constant"},
		"not its own best": {patched: editing(1, func(r *record.Response) { r.IDs[15], r.Logprobs[15] = 1, r.TopLogprobs[1] }), want: gate.Different, reason: "below its best"},
		"end of sequence suppressed": {want: gate.WithinTolerance,
			stock: replacing([]float64{0.41, 0.1, 0.05, 0.03, 0.01, 0.4}, lastOf(0, 7)),
			patched: spec{Probabilities: replacing([]float64{0.4, 0.1, 0.05, 0.03, 0.01, 0.41}, lastOf(0, 7)).Probabilities,
				Edit: editing(8, func(r *record.Response) { r.IDs[15], r.Logprobs[15], r.Text = 0, r.TopLogprobs[76], r.Text[:15]+"a" }).Edit}},
		"an empty answer": {stock: finishing(certain, unfixed), want: gate.Different, reason: "grossly",
			patched: finishing(spec{Probabilities: certain.Probabilities, Edit: editing(1, endAfter(0)).Edit}, unfixed)},
		"ends where stock saw no end":  {stock: finishing(spec{}, unfixed), patched: finishing(editing(32, endAfter(8)), unfixed), want: gate.Different},
		"ends early with extra fields": {stock: spec{Extra: []byte(`{"tools":[]}`)}, patched: editing(32, endAfter(8)), want: gate.Different, reason: "grossly"},
		"empty on both":                {stock: finishing(editing(32, endAfter(0)), unfixed), patched: finishing(editing(32, endAfter(0)), unfixed), want: gate.NumericsUndecided},
		"other text":                   {patched: editing(1, func(r *record.Response) { r.Text = "???" }), want: gate.Different, reason: "another text"},
		"an error in warm-up": {want: gate.Different, reason: "«warm»", patched: finishing(spec{}, func(m *record.Manifest) {
			m.Passes[0].Unrecorded = []record.Response{{Request: "p3", Error: &record.Failure{Message: "warm"}}}
		})},
		"invalid UTF-8 on one branch": {want: gate.NumericsUndecided, reason: "could not parse",
			patched: editing(1, func(r *record.Response) { r.Error = &record.Failure{Message: "Failed to parse input at pos 0"} })},
		"seven of eight": {stock: spec{Levels: []int{8}}, want: gate.NumericsUndecided, reason: "at most 7 requests",
			patched: spec{Edit: func(prompt int, r *record.Response) { r.SentS = float64(prompt / 7) }}},
		"a few spoilt answers": {stock: spec{Runs: 4}, want: gate.Different, reason: "a stretch of tokens",
			patched: diverging(0.008, func(at position) bool { return at.Prompt == 5*at.Run && at.Run < 4 })},
		"one spoilt answer": {stock: spec{Runs: 4}, want: gate.NumericsUndecided, reason: "whether it recurs",
			patched: diverging(0.006, func(at position) bool { return at.Prompt == 5 && at.Run == 1 })},
		"a crash": {patched: finishing(spec{}, func(m *record.Manifest) { m.Starts[0].Crash = "SIGSEGV" }), want: gate.Different, reason: "SIGSEGV"},

		"few prompts":   {stock: spec{Prompts: 15}, patched: diverging(1e-5, nil), want: gate.NumericsUndecided, reason: "15 distinct prompts"},
		"few positions": {stock: spec{Tokens: 3}, patched: diverging(1e-5, nil), want: gate.NumericsUndecided, reason: "96 distinct positions"},
		"few alternatives": {stock: finishing(spec{}, func(m *record.Manifest) { m.Workload.TopLogprobs = 4 }), want: gate.NumericsUndecided, reason: "4 alternatives",
			patched: finishing(diverging(1e-5, nil), func(m *record.Manifest) { m.Workload.TopLogprobs = 4 })},
		"queued, not batched": {stock: spec{Levels: []int{4}}, patched: spec{Edit: func(prompt int, r *record.Response) { r.SentS = float64(prompt) }},
			want: gate.NumericsUndecided, reason: "not reached"},
		"too few slots":    {stock: spec{Levels: []int{4}}, patched: finishing(spec{}, func(m *record.Manifest) { m.Server.Slots = 3 }), want: gate.NumericsUndecided, reason: "3 slots"},
		"a run is missing": {patched: finishing(spec{}, func(m *record.Manifest) { m.Passes = m.Passes[:1] }), want: gate.NumericsUndecided, reason: "32 of 64"},

		"text only":          {stock: finishing(spec{}, textOnly), patched: finishing(spec{}, textOnly), want: gate.SameText, reason: "text only"},
		"text only, differs": {stock: finishing(spec{}, textOnly), patched: finishing(replacing(grossFlip, once), textOnly), want: gate.NumericsUndecided},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			verdict := judged(t, test.stock, test.patched, test.flags...)
			wantStatus := map[gate.Numerics]gate.Status{gate.Different: gate.Fail, gate.NumericsUndecided: gate.Inconclusive}[test.want]
			if wantStatus == "" {
				wantStatus = gate.Pass
			}
			reasons := strings.Join(verdict.Reasons, "\n")
			if verdict.Numerics != test.want || verdict.Status != wantStatus || !strings.Contains(reasons, test.reason) || strings.Contains(reasons, "%!") {
				t.Errorf("got %s, %s; want %s, %s with %q in:\n%s", verdict.Status, verdict.Numerics, wantStatus, test.want, test.reason, reasons)
			}
			if (len(verdict.Findings) > 0) != (test.want == gate.Different) {
				t.Errorf("findings %+v for %s numerics", verdict.Findings, verdict.Numerics)
			}
		})
	}
}

func TestIncompleteCaptureNeverPasses(t *testing.T) {
	if verdict := judged(t, spec{}, finishing(spec{}, func(m *record.Manifest) { m.Complete = false })); verdict.Status != gate.Inconclusive {
		t.Errorf("got %s: %q", verdict.Status, verdict.Reasons)
	}
}

func TestLostAbilityNeverPasses(t *testing.T) {
	stock := finishing(spec{}, func(m *record.Manifest) { m.Server.Supports.IgnoreEOS = true })
	if verdict := judged(t, stock, spec{}); verdict.Status != gate.Inconclusive || !strings.Contains(verdict.Reasons[0], "a fixed length") {
		t.Errorf("got %s: %q", verdict.Status, verdict.Reasons)
	}
}

func TestWarnings(t *testing.T) {
	for want, patched := range map[string]spec{"no sign that the patch ran": {}, "but it is real": diverging(3e-4, nil)} {
		if warnings := strings.Join(judged(t, spec{}, patched).Warnings, "\n"); !strings.Contains(warnings, want) {
			t.Errorf("no warning with %q in %q", want, warnings)
		}
	}
}
