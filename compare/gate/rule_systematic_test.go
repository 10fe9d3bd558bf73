package gate_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// withTwins adds the followed view and so many leads at each level. The side whose id is not "stock" follows that one.
func withTwins(side spec, id string, leads int, levels ...int) spec {
	if levels == nil {
		levels = []int{1}
	}
	side.Levels = levels
	for _, level := range levels {
		side.Forced = append(side.Forced, record.PassKey{View: record.Followed, Level: level, Run: 1})
		for run := 1; run <= leads; run++ {
			side.Forced = append(side.Forced, record.PassKey{View: record.Twin, Level: level, Run: run})
		}
	}
	return finishing(side, func(m *record.Manifest) {
		m.Server.Supports.TokenIDPrompts, m.Server.Supports.Tokenize = true, true
		if m.ID = id; id != "stock" {
			m.Schedule.Baseline = "stock"
		}
	})
}

// model is a server whose rounding is drawn afresh after each lead and by its seed, and whose fault is not. Two that
// differ only in their seeds are a KL of noise apart.
type model struct {
	seed         uint64
	noise, fault float64
	where        func(position) bool // the fault acts; nil is everywhere
	heedless     bool                // of the lead
	scale        float64             // on the logits, unless 0
}

func (m model) spec() spec {
	return spec{Rounding: m.noise, Probabilities: func(at position) []float64 {
		lead := 0
		if at.View == record.Twin {
			lead = at.Run
		}
		probabilities := synthetic.Usual()
		move := func(kl float64, seed uint64, lead int) {
			random := rand.New(rand.NewPCG(seed, uint64(at.Prompt*100_000+at.Index*100+lead)))
			for i := range probabilities {
				probabilities[i] *= math.Exp(random.NormFloat64() * math.Sqrt(kl/0.33))
			}
		}
		if !m.heedless {
			move(0.003, 0, lead) // what the lead itself does
		}
		move(m.noise/2, 1+m.seed, lead)
		if m.where == nil || m.where(at) {
			move(m.fault, 99, 0)
		}
		probabilities[0] = max(probabilities[0], slices.Max(probabilities[1:])*1.001) // so that the texts agree
		total := math.Pow(0.03125, max(m.scale, 1))
		for i := range probabilities {
			if m.scale > 0 {
				probabilities[i] = math.Pow(probabilities[i], m.scale)
			}
			total += probabilities[i]
		}
		for i := range probabilities {
			probabilities[i] /= total
		}
		return probabilities
	}}
}

func (m model) stock(levels ...int) spec { return withTwins(m.spec(), "stock", 4, levels...) }

func (m model) patched(levels ...int) spec {
	m.seed = 1
	return withTwins(m.spec(), "patched", 4, levels...)
}

func unprobed(side spec) spec { side.Unprobed = true; return side }

func TestWhatRepeats(t *testing.T) {
	quiet, quantised, fp8 := model{}, model{noise: 0.0016}, model{noise: 0.012}
	with := func(m model, fault float64) model { m.fault = fault; return m }
	precision := []string{"tolerance=precision"}
	numericsCases{
		"only rounding": {stock: quantised.stock(), patched: quantised.patched(), want: result.WithinNoise},
		"a fault under the floor": {stock: quiet.stock(), patched: with(quiet, 0.0013).patched(), want: result.Different,
			reason: "makes the same error again"},
		"a fault under the limit": {stock: quiet.stock(), patched: with(quiet, 5e-5).patched(), want: result.WithinTolerance},
		"a fault within the rounding": {stock: quantised.stock(), patched: with(quantised, 5e-4).patched(),
			want: result.NumericsUndecided, reason: "use --tolerance precision"},
		"the same on purpose": {stock: quantised.stock(), patched: with(quantised, 5e-4).patched(), flags: precision,
			want: result.WithinTolerance, reason: "may be more than rounding"},
		"a coarser format": {stock: quantised.stock(), patched: with(quantised, 0.01).patched(), want: result.Different,
			reason: "use --tolerance quant"},
		"a number keeps its meaning": {stock: quiet.stock(), patched: with(quiet, 0.0013).patched(),
			flags: []string{"tolerance=0.002"}, want: result.WithinTolerance},
		"rounding over the ceiling": {stock: fp8.stock(), patched: fp8.patched(), want: result.WithinNoise},
		"a fault within that": {stock: fp8.stock(), patched: with(fp8, 0.004).patched(), want: result.Different,
			reason: "makes the same error again"},
		"a fault in one slice": {
			stock:   quiet.stock(),
			patched: model{fault: 0.0012, where: func(at position) bool { return at.Index == 0 }}.patched(),
			want:    result.Different, reason: "come from prefill",
		},
		"a fault that a lead hides": {
			stock: quiet.stock(), patched: model{fault: 8e-4, where: func(at position) bool { return at.View == record.Timed }}.patched(),
			want: result.NumericsUndecided, reason: "far more than the twin prompts met",
		},
		"no twins": {stock: quiet.spec(), patched: with(quiet, 0.0013).spec(), want: result.WithinTolerance},
	}.check(t)
}

func TestTwinsMeasureStocksRounding(t *testing.T) {
	quantised := model{noise: 0.003}
	lowProbe, brokenProbe := quantised.stock(), withTwins(spec{Rounding: 0.03}, "stock", 4)
	lowProbe.Rounding = 0.0003
	noisier := model{noise: 0.008}.patched()
	numericsCases{
		"where the probe changes no bit":  {stock: unprobed(quantised.stock()), patched: quantised.patched(), want: result.WithinNoise},
		"the same in FP8":                 {stock: unprobed(model{noise: 0.012}.stock()), patched: model{noise: 0.012}.patched(), want: result.WithinNoise},
		"where it understates the noise":  {stock: lowProbe, patched: quantised.patched(), want: result.WithinNoise},
		"the patch's own noise is not it": {stock: unprobed(model{}.stock()), patched: noisier, want: result.Different},
		"nor is a factor on the logits": {stock: unprobed(model{}.stock()), patched: model{scale: 0.85}.patched(),
			flags: []string{"tolerance=precision"}, want: result.Different},
		"nor is a lead that the patch ignores": {stock: unprobed(model{}.stock()), patched: model{heedless: true}.patched(),
			want: result.Different},
		"even if it adds noise of its own": {stock: model{noise: 1e-6}.stock(), patched: model{heedless: true, noise: 0.004}.patched(),
			want: result.Different},
		"a probe that they do not bear out": {stock: brokenProbe, patched: withTwins(diverging(0.015, nil), "patched", 4),
			flags: []string{"tolerance=precision"}, want: result.NumericsUndecided, reason: "too noisy"},
	}.check(t)
}

func TestTheSystematicPartIsEstimatedWithoutBias(t *testing.T) {
	t.Parallel()
	for _, fault := range []float64{0, 4e-4, 0.002} {
		part := compared(t, model{noise: 0.002}.stock(), model{noise: 0.002, fault: fault}.patched()).
			Cells[0].Comparison.SystematicKL
		if part.CI95[0] > 1.05*fault || part.CI95[1] < 0.95*fault || part.CI95[1]-part.CI95[0] > 2e-4+fault/3 {
			t.Errorf("a fault of %g is measured as %g in %v", fault, part.Mean, *part.CI95)
		}
	}
}

func TestAPassWithoutTwinsSaysSo(t *testing.T) {
	t.Parallel()
	small := model{fault: 0.001}
	verdict := judged(t, model{}.spec(), small.spec())
	if !strings.Contains(verdict.Caveat, "small faults were not tested") ||
		!strings.Contains(strings.Join(verdict.NotCovered, " "), "lack twin prompts") {
		t.Errorf("got %q and %q", verdict.Caveat, verdict.NotCovered)
	}
	if verdict = judged(t, model{}.spec(), model{}.spec()); verdict.Caveat != "" {
		t.Errorf("identical results got %q", verdict.Caveat)
	}
}

func TestAFaultDeeperThanTheTwinsWent(t *testing.T) {
	t.Parallel()
	deep := model{fault: 0.001, where: func(at position) bool { return at.Index >= 40 }}
	short := func(side spec) spec {
		side.Tokens, side.Edit = 64, func(_ int, r *record.Response) {
			if r.View == record.Twin {
				logprobsUpTo(16)(r)
			}
		}
		return side
	}
	verdict := judged(t, short(model{}.stock()), short(deep.patched()))
	if verdict.Status != result.Inconclusive || len(verdict.Doubts) < 8 || verdict.Doubts[0].Request == "" {
		t.Errorf("got %s, asking for %+v: %q", verdict.Status, verdict.Doubts, verdict.Reasons)
	}
	whole := model{}.stock()
	whole.Tokens = 64
	if verdict = judged(t, whole, deep.patched()); verdict.Status != result.Fail {
		t.Errorf("with whole twins, got %s: %q", verdict.Status, verdict.Reasons)
	}
}

func TestTwinsLocateWhatRoundingBlurs(t *testing.T) {
	t.Parallel()
	for kind, where := range map[string]func(position) bool{
		"everywhere":     nil,
		"concurrency":    func(at position) bool { return at.Level == 4 },
		"decode_only":    func(at position) bool { return at.Index > 0 },
		"context_length": func(at position) bool { return synthetic.PromptTokens(at.Prompt)+at.Index >= 64 },
	} {
		verdict := judged(t, model{noise: 0.0016}.stock(1, 4), model{noise: 0.0016, fault: 0.0024, where: where}.patched(1, 4))
		if found := verdict.Findings; len(found) != 1 || found[0].Kind != kind {
			t.Errorf("want %s, got %s with %+v", kind, verdict.Status, found)
		}
	}
}
