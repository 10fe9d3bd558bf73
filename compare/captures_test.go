package compare_test

import (
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

func compared(t *testing.T, stock, patched synthetic.Spec) *result.Result {
	t.Helper()
	measured, err := compare.Sources(synthetic.Build(stock), synthetic.Build(patched), compare.Options{NthToken: 3})
	if err != nil {
		t.Fatal(err)
	}
	return measured
}

func checkFigures(t *testing.T, figures map[string][2]float64) {
	t.Helper()
	for name, pair := range figures {
		if !(math.Abs(pair[0]-pair[1]) <= 1e-6*max(1, math.Abs(pair[1]))) {
			t.Errorf("%s is %v, want %v", name, pair[0], pair[1])
		}
	}
}

func pace(seconds float64) func(int, int) float64 { return func(int, int) float64 { return seconds } }

// Two prompts of four tokens. On the patched side prompt 0 is equal; prompt 1 is shifted at token 1 and flips at token
// 2.
func TestMetricsByHand(t *testing.T) {
	flipped := []float64{0.25, 0.5, 0.125, 0.0625, 0.03125}
	measured := compared(t,
		synthetic.Spec{Prompts: 2, Tokens: 4, Runs: 1, SecondsPerToken: pace(0.1), Unprobed: true},
		synthetic.Spec{Prompts: 2, Tokens: 4, Runs: 1, SecondsPerToken: pace(0.08), Probabilities: func(at synthetic.Position) []float64 {
			switch {
			case at.Prompt == 1 && at.Index == 1:
				return synthetic.Shifted(0.05)
			case at.Prompt == 1 && at.Index >= 2:
				return flipped
			}
			return synthetic.Usual()
		}})
	stock, comparison := measured.Cells[0].Stock, measured.Cells[0].Comparison
	view := comparison.Evidence.Views[0]
	shiftKL, flipKL := 0.5*math.Log(0.5/0.55)+0.25*math.Log(0.25/0.2), 0.25*math.Log(2)
	checkFigures(t, map[string][2]float64{
		// Tokens arrive at 0.2, 0.3, 0.4 and 0.5 s, and the two requests take 1 s together.
		"ttft": {*stock.TTFTS.Mean, 0.2}, "e2e": {*stock.E2ES.Mean, 0.5}, "tpot": {*stock.TPOTS.Mean, 0.1}, "itl": {*stock.ITLS.Mean, 0.1},
		"gaps": {float64(stock.ITLS.N), 6}, "third token": {*stock.TimeToTokenS["3"].Mean, 0.4},
		"output rate": {*stock.OutputTokensS.Mean, 8}, "decode rate": {*stock.DecodeTokensS.Mean, 10},
		"aggregate": {*stock.AggregateOutputTokensS, 8}, "requests a second": {*stock.CompletedRequestsS, 2},
		"input tokens": {float64(*stock.InputTokens), 24}, "prefill rate": {*stock.PrefillTokensS, 60},
		"gain": {*comparison.ThroughputGainPercent, 25}, "latency": {*comparison.MeanLatencyChangePercent, -20},

		"identical": {float64(*comparison.IdenticalRequests), 1}, "mean prefix": {*comparison.CommonPrefixTokens.Mean, 3},
		"prefix positions": {float64(comparison.CommonPrefixLogprobAbsDif.N), 6},
		"mean difference":  {*comparison.CommonPrefixLogprobAbsDif.Mean, math.Log(1.1) / 6},
		"KL positions":     {float64(comparison.ObservedKL.Positions), 7}, "KL": {comparison.ObservedKL.Mean, (shiftKL + flipKL) / 7},
		"coverage": {view.Coverage, 7.0 / 8}, "top-1": {*view.Top1Agreement, 6.0 / 7}, "flip margin": {*view.FlipMarginNats.Max, math.Log(2)},
		"mass": {*view.MassCovered, 0.96875}, "longest context": {float64(view.LongestContext), 16},
	})
	if view.Slices[0].All.Noise != nil || stock.PeakVRAMBytes != nil {
		t.Error("one run without a GPU has no noise and no VRAM")
	}
	// Each side allows 3% for its run and 3% for its start, which makes 6% with 8 degrees of freedom.
	interval, ratio := comparison.ThroughputGainPercentCI95, 1+*comparison.ThroughputGainPercent/100
	if want := 100 * (ratio*math.Exp(2.306004*0.06) - 1); math.Abs(interval[1]-want) > 1e-4 {
		t.Errorf("the interval of one run ends at %v, want %v", interval[1], want)
	}
	if want := []float64{1, 1, 0.5, 0.5}; !reflect.DeepEqual(comparison.Evidence.StillIdentical, want) {
		t.Errorf("still identical %v, want %v", comparison.Evidence.StillIdentical, want)
	}
	if diff := comparison.Evidence.Worst[0]; diff.Request != "p1" || diff.Position != 2 || !diff.Flip || diff.Patched.Tokens[0] != "b" {
		t.Errorf("the worst request is %+v", diff)
	}
}

func TestFailedRequestsAreCountedAndLeftOutOfLatency(t *testing.T) {
	spec := synthetic.Spec{Prompts: 4, Runs: 1}
	failing := spec
	failing.Edit = func(prompt int, r *record.Response) {
		if prompt == 0 {
			r.Error, r.E2ES = &record.Failure{Kind: record.FailureCut, Message: "cut"}, 1e-4
		}
	}
	patched := compared(t, spec, failing).Cells[0].Patched
	checkFigures(t, map[string][2]float64{
		"errors": {float64(*patched.Errors), 1}, "rate": {*patched.ErrorRate, 0.25}, "latencies": {float64(patched.E2ES.N), 3},
		"fastest": {*patched.E2ES.Min, 0.17}, "tokens": {float64(*patched.OutputTokens), 48},
	})
}

func TestTokensAreCountedByUsageNotByEvents(t *testing.T) {
	spec := synthetic.Spec{Prompts: 1, Tokens: 4, Runs: 1, Edit: func(_ int, r *record.Response) {
		r.ArrivalsUS, r.EventTokens = []int64{20_000, 50_000}, []int32{1, 3}
	}}
	stock := compared(t, spec, spec).Cells[0].Stock
	checkFigures(t, map[string][2]float64{"output rate": {*stock.OutputTokensS.Mean, 80}, "decode rate": {*stock.DecodeTokensS.Mean, 100}})
	if stock.ITLS != nil {
		t.Error("a gap before a three-token event was taken as an inter-token latency")
	}
}

func TestPositionsOfUnknownContextAreLeftOut(t *testing.T) {
	// From entry 3 on, the sides' entries may describe other contexts.
	for name, edit := range map[string]func(int, *record.Response){
		"a token is missing": func(_ int, r *record.Response) { r.Aligned = 3 },
		"the text does not show what was merged": func(_ int, r *record.Response) {
			r.Aligned, r.Merged, r.Text = 3, true, r.Text[:3]+"??"+r.Text[4:]
		},
	} {
		patched := synthetic.Spec{Runs: 1, Edit: edit, Probabilities: func(at synthetic.Position) []float64 {
			return synthetic.Shifted(0.2 * float64(min(at.Index/3, 1)))
		}}
		view := compared(t, synthetic.Spec{Runs: 1, Edit: edit}, patched).Cells[0].Comparison.Evidence.Views[0]
		kl := view.Slices[0].All.ObservedKL
		if kl.Mean != 0 || kl.Positions != 32*3 || view.Unaligned != 32*13 || view.Identical {
			t.Errorf("%s: KL %+v with %d positions left out", name, kl, view.Unaligned)
		}
	}
}

func TestServersWithAndWithoutIDsAreComparedByBytes(t *testing.T) {
	withoutIDs := synthetic.Spec{
		Finish: func(m *record.Manifest) { m.Server.Supports.TokenIDs = false },
		Edit: func(_ int, r *record.Response) {
			for _, ids := range [][]int32{r.IDs, r.TopIDs} {
				for i, id := range ids {
					ids[i] = record.BytesID([]byte{byte('a' + id)})
				}
			}
		},
	}
	if comparison := compared(t, synthetic.Spec{}, withoutIDs).Cells[0].Comparison; *comparison.IdenticalRequests != 64 || comparison.ObservedKL.Positions != 1024 {
		t.Errorf("%d identical requests", *comparison.IdenticalRequests)
	}
}

func TestWhatCannotBeCompared(t *testing.T) {
	stock := synthetic.Write(t, synthetic.Spec{})
	for want, patched := range map[string]*record.Capture{
		"the same capture":            stock,
		"concurrency [1] against [2]": synthetic.Write(t, synthetic.Spec{Levels: []int{2}}),
		"prompts or --max-tokens":     synthetic.Write(t, synthetic.Spec{Finish: func(m *record.Manifest) { m.Workload.Fingerprint = "other" }}),
		"is there twice":              synthetic.Write(t, synthetic.Spec{Edit: func(_ int, r *record.Response) { r.Request = "p0" }}),
	} {
		if _, err := compare.Captures(stock, patched, compare.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
	if _, err := compare.Captures(stock, stock, compare.Options{SelfCheck: true}); err != nil {
		t.Errorf("a self check was refused: %v", err)
	}
}

func TestSwappedSidesAreRefused(t *testing.T) {
	side := func(id, label string, role record.Role, baseline string) *record.Capture {
		return synthetic.Write(t, synthetic.Spec{Prompts: 1, Label: label, Finish: func(m *record.Manifest) {
			m.ID, m.Role, m.Schedule.Baseline = id, role, baseline
		}})
	}
	stock, patched := side("s", "old", record.Stock, ""), side("p", "new", record.Patched, "s")
	alone := side("a", "stock", "", "")
	alone.Schedule.Pairing = ""
	for name, test := range map[string]struct {
		first, second *record.Capture
		refused       bool
	}{
		"in order":                 {stock, patched, false},
		"swapped":                  {patched, stock, true},
		"swapped, from other runs": {patched, side("x", "old", record.Stock, ""), true},
		"swapped, without roles":   {side("p", "new", "", "s"), side("s", "old", "", ""), true},
		"swapped, by labels alone": {side("p", "patched", "", ""), side("s", "stock", "", ""), true},
		"a default label":          {side("p", "patched", "", ""), alone, false},
		"two patches":              {patched, side("q", "newer", record.Patched, "s"), false},
		"a patch as the baseline":  {patched, side("q", "newer", record.Stock, "p"), false},
		"no roles":                 {side("a", "a", "", ""), side("b", "b", "", ""), false},
	} {
		_, err := compare.Captures(test.first, test.second, compare.Options{})
		if (err != nil) != test.refused || err != nil && !strings.Contains(err.Error(), "give stock first") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestUnfairComparisonsAreNamed(t *testing.T) {
	base := synthetic.Spec{Levels: []int{4}, Sensors: synthetic.Machine(2000, 0), Edit: func(_ int, r *record.Response) { r.CachedTokens = new(0) }}
	if warnings := compared(t, base, base).Warnings; len(warnings) > 0 {
		t.Errorf("a fair comparison warns: %q", warnings)
	}
	for want, spec := range map[string]synthetic.Spec{
		"prefix cache served unequal":      {Edit: func(_ int, r *record.Response) { r.CachedTokens = r.PromptTokens }},
		"unequal length":                   {Edit: func(_ int, r *record.Response) { *r.OutputTokens += 2 }},
		"at most 1 of the streams at once": {Edit: func(prompt int, r *record.Response) { r.SentS = float64(prompt) }},
		"differ in slots":                  {Finish: func(m *record.Manifest) { m.Server.Slots = 16 }},
		"client was saturated":             {Finish: func(m *record.Manifest) { m.Passes[0].ClientLoad = new(0.97) }},
		"did not take turns":               {Sensors: base.Sensors, Finish: func(m *record.Manifest) { m.Schedule.Pairing = "" }},
		"kernel differs":                   {Finish: func(m *record.Manifest) { m.Hardware.Kernel = "7.0" }},
	} {
		spec.Levels = base.Levels
		if warnings := strings.Join(compared(t, base, spec).Warnings, "\n"); !strings.Contains(warnings, want) {
			t.Errorf("no warning with %q in %q", want, warnings)
		}
	}
}

func TestTheStartIsTheUnitOfAManagedServer(t *testing.T) {
	spec := synthetic.Spec{Prompts: 2, Runs: 4, Finish: func(m *record.Manifest) {
		m.Schedule.Managed, m.Starts = true, make([]record.Start, 2)
		m.Passes[2].Start, m.Passes[3].Start = 1, 1
	}}
	measured := compared(t, spec, spec)
	if units := measured.Cells[0].Comparison.Changes[result.MetricThroughput].Units; units != 2 || measured.Design.Unit != "start" {
		t.Errorf("%d units of %q, want 2 starts", units, measured.Design.Unit)
	}
}

func TestShowFindsWavesAndWhereScalingFlattens(t *testing.T) {
	spec := synthetic.Spec{Prompts: 8, Tokens: 9, Runs: 1, Levels: []int{1, 2, 4, 8},
		SecondsPerToken: func(level, _ int) float64 { return 0.1 * float64(max(level/2, 1)) },
		Edit:            func(prompt int, r *record.Response) { r.Wave = prompt/r.Level + 1 }}
	measured, err := compare.Show(synthetic.Write(t, spec), compare.Options{})
	if err != nil {
		t.Fatal(err)
	}
	atTwo := measured.Cells[1].Stock
	checkFigures(t, map[string][2]float64{
		"flattens at": {float64(measured.Stock.ScalingFlattensAt[""]), 2}, "waves": {float64(len(atTwo.Waves)), 4},
		"wave rate": {atTwo.Waves[3].OutputTokensS, 18}, "summed decode rate": {*atTwo.SummedDecodeTokensS, 20}, "rows": {float64(len(atTwo.PerRequest)), 8},
	})
}

func TestACaptureInMemoryIsMeasuredLikeItsFolder(t *testing.T) {
	a, b := randomSide("a", 1), randomSide("b", 2)
	stored, err := compare.Captures(synthetic.Write(t, a), synthetic.Write(t, b), compare.Options{NthToken: 3})
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(stored.Cells, compared(t, a, b).Cells) {
		t.Error("the cells differ")
	}
}

// unreadable fails at the end of one pass, as a damaged file does.
type unreadable struct {
	*synthetic.Capture
	at record.PassKey
}

func (u unreadable) EachResponse(pass *record.Pass, visit func(*record.Response) error) error {
	if err := u.Capture.EachResponse(pass, visit); err != nil || pass.PassKey != u.at {
		return err
	}
	return os.ErrClosed
}

func TestNoPassThatCannotBeReadGoesUnreported(t *testing.T) {
	spec := synthetic.Spec{Prompts: 2, Tokens: 4, Levels: []int{1, 2}}
	stock, patched := synthetic.Build(spec), synthetic.Build(spec)
	_, manifest := stock.Header()
	for _, pass := range manifest.Passes {
		if measured, err := compare.Sources(unreadable{stock, pass.PassKey}, patched, compare.Options{}); measured != nil || err == nil {
			t.Errorf("stock's %s was taken as read", pass.PassKey)
		}
		measured, err := compare.Sources(stock, unreadable{patched, pass.PassKey}, compare.Options{})
		if pass.View != record.Probe && (measured != nil || err == nil) { // only stock's probe is read
			t.Errorf("the patched side's %s was taken as read", pass.PassKey)
		}
	}
}
