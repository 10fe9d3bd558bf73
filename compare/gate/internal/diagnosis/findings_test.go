package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

// place is one position of one answer.
type place struct{ level, prompt, index, sequence int }

func (p place) promptTokens() int  { return 10 + 4*p.prompt }
func (p place) context() int       { return p.promptTokens() + p.index }
func (p place) cacheHit() bool     { return p.prompt%2 == 1 }
func (p place) sharedPrefix() bool { return p.prompt%3 == 1 }

const prompts, tokens, faultKL = 40, 32, 0.2

// faulty is two runs at each of three levels, with a large KL where the fault holds and none elsewhere.
func faulty(holds func(place) bool) *result.Result {
	measured := &result.Result{Patched: &result.Side{}}
	for i, level := range []int{1, 2, 4} {
		view := &result.View{Name: record.Timed}
		var whole result.ObservedKL
		for sent := range 2 * prompts {
			at := place{level: level, prompt: sent % prompts, sequence: (sent/prompts*3+i)*prompts + sent%prompts}
			trace := result.Trace{
				Request: fmt.Sprint("p", at.prompt), PromptTokens: at.promptTokens(), Sequence: at.sequence,
				CacheHit: at.cacheHit(), SharedPrefix: at.sharedPrefix(), KL: make([]float32, tokens),
				Impurity: slices.Repeat([]float32{0.5}, tokens), Prefilled: make([]bool, tokens),
			}
			for at.index = range tokens {
				if trace.Prefilled[at.index] = at.index == 0; holds(at) {
					trace.KL[at.index], trace.TotalKL = faultKL, trace.TotalKL+faultKL
				}
			}
			view.Traces, whole.Mean = append(view.Traces, trace), whole.Mean+trace.TotalKL/(2*prompts*tokens)
		}
		whole.Units, whole.Positions = prompts, 2*prompts*tokens
		view.Slices = []*result.Slice{{Kind: result.SliceAll, All: result.Divergence{ObservedKL: whole}}}
		evidence := &result.Evidence{Views: []*result.View{view}, UsablePairs: 2 * prompts}
		measured.Cells = append(measured.Cells, &result.Cell{
			Level: level, Patched: &result.Setting{}, Comparison: &result.Comparison{Evidence: evidence, ObservedKL: &whole},
		})
	}
	return measured
}

func nowhere(place) bool { return false }

// charges hold all that a result shows against the patch.
var charges = Charges{
	FailMargin:      func(*result.Divergence) float64 { return 0.002 },
	FaultFails:      func(*result.Cell, result.Fault) bool { return true },
	BandFails:       func(_ *result.Cell, view *result.View) bool { return view.TokenBand != nil },
	RaceFails:       func(cell *result.Cell) bool { return cell.Evidence().Parting != nil },
	Fails:           func(cell *result.Cell) bool { return cell.Comparison.ObservedKL.Mean > 0 },
	WorstAnswer:     func(*result.Cell, *result.View) float64 { return 0 },
	Judged:          func(divergence *result.Divergence) *result.ObservedKL { return &divergence.ObservedKL },
	SystematicLimit: func(*result.View) float64 { return 1e-4 },
}

// checkFindings wants each finding's kind, and a part of the first one's summary.
func checkFindings(t *testing.T, measured *result.Result, kinds, says string) {
	t.Helper()
	findings := Explain(measured, charges)
	var got []string
	for _, finding := range findings {
		got = append(got, finding.Kind)
	}
	if strings.Join(got, " ") != kinds || !strings.Contains(findings[0].Summary, says) {
		t.Errorf("got %+v; want %s with %q", findings, kinds, says)
	}
}

func TestAFaultIsNamedByItsCondition(t *testing.T) {
	for _, test := range []struct {
		kinds, says string
		holds       func(place) bool
	}{
		{"everywhere", "240 of 240 answers", func(place) bool { return true }},
		{"concurrency", "2 and above, not at 1: mean KL is 0.2 nats there and 0 elsewhere", func(p place) bool { return p.level > 1 }},
		{"batch_shape", "at concurrency 2, not at 1 and 4", func(p place) bool { return p.level == 2 }},
		{"decode_only", "in decoded tokens", func(p place) bool { return p.index > 0 }},
		{"prefill_only", "in tokens that come from prefill", func(p place) bool { return p.index == 0 }},
		{"context_length", "from a context of 100 tokens", func(p place) bool { return p.context() >= 100 }},
		{"prompt_length", "of 90 tokens or more, not with those of up to 86", func(p place) bool { return p.promptTokens() >= 90 }},
		{"decode_depth", "from decode step 20 ", func(p place) bool { return p.index >= 20 }},
		{"context_period", "16n + 5 tokens", func(p place) bool { return p.context()%16 == 5 }},
		{"cache_hit", "on a prefix-cache hit", place.cacheHit},
		{"shared_prefix", "share a prefix", place.sharedPrefix},
		{"after_requests", "about 120 requests", func(p place) bool { return p.sequence >= 120 }},
		{"concurrency cache_hit", "4 and above", func(p place) bool { return p.level == 4 && p.cacheHit() }},
		{"rare_requests", "one request in 20 diverges (12 of 240 answers), on the same 2 prompts", func(p place) bool { return p.prompt == 3 || p.prompt == 22 }},
		{"ambiguous", "only 1 prompt", func(p place) bool { return p.prompt == prompts-1 }},
		{"no_pattern", "96 of 240 answers", func(p place) bool { return p.prompt%5 < 2 }},
		{"no_pattern", "too few or too small", nowhere},
	} {
		t.Run(test.kinds, func(t *testing.T) { checkFindings(t, faulty(test.holds), test.kinds, test.says) })
	}
}

// twinsWith is a view of twins in which so much repeats, give or take 1e-5.
func twinsWith(repeats float64) *result.View {
	part := &result.Signed{Mean: repeats, CI95: &result.Interval{repeats - 1e-5, repeats + 1e-5}, Units: prompts}
	return &result.View{Name: record.Twin, Slices: []*result.Slice{{Kind: result.SliceAll, All: result.Divergence{Systematic: part}}}}
}

func TestWhatNoPositionShowsIsNamedByOtherEvidence(t *testing.T) {
	for _, test := range []struct {
		kinds, says string
		edit        func(measured *result.Result, last *result.Cell)
	}{
		{"crash", "went down at concurrency 4", func(measured *result.Result, last *result.Cell) {
			measured.Patched.Crashes, last.Patched.Failures = []string{"killed"}, []result.FailureRow{{Request: "p1"}}
		}},
		{"request_errors", "failed at concurrency 4, and none did at 1 and 2", func(_ *result.Result, last *result.Cell) {
			last.Evidence().Faults = []result.Fault{{Kind: result.FaultError, PatchedOnly: []string{"p1"}}}
		}},
		{"token_band", "from about 900 to 999", func(_ *result.Result, last *result.Cell) {
			last.MainView().TokenBand = &result.TokenBand{FromID: 900, ToID: 999, Listed: 20, Off: 20, ListedOutside: 500}
		}},
		{"unrepeatable", "other ones when the same request is sent again", func(_ *result.Result, last *result.Cell) {
			last.Evidence().Parting = &result.Divergence{}
		}},
		{"concurrency", "4 and above, not at 1 and 2: 0.001 nats repeats", func(measured *result.Result, _ *result.Cell) {
			for i, repeats := range []float64{0, 0, 1e-3} {
				evidence := measured.Cells[i].Evidence()
				evidence.Views = append(evidence.Views, twinsWith(repeats))
			}
		}},
	} {
		t.Run(test.kinds, func(t *testing.T) {
			measured := faulty(nowhere)
			test.edit(measured, measured.Cells[2])
			checkFindings(t, measured, test.kinds, test.says)
		})
	}
}

func TestAFactorOnTheLogitsIsNamed(t *testing.T) {
	measured := faulty(func(place) bool { return true })
	for _, cell := range measured.Cells {
		cell.MainView().LogitScale, cell.MainView().LogitScaleFit = 1.05, 0.95
	}
	checkFindings(t, measured, "logit_scale", "by 1.05 explains 95%")
}

func TestAFaultThatOnlyTrafficShowsIsNotCalledEverywhere(t *testing.T) {
	measured := faulty(func(p place) bool { return p.level == 4 })
	measured.Cells[2].OpenLoop, measured.Cells[2].Rate = true, 2
	checkFindings(t, measured, "traffic", "only at 2 requests/s")
}
