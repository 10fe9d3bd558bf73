package gate_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/result"
)

// firstTokensLate delays the first token of some prompts, and makes up for it while decoding.
func firstTokensLate(microseconds int64, prompts int) spec {
	return editing(prompts, func(r *record.Response) {
		for i, arrival := range r.ArrivalsUS {
			r.ArrivalsUS[i] = max(arrival, r.ArrivalsUS[0]+microseconds*int64(max(1-i, 0)))
		}
	})
}

func TestALaterFirstTokenFailsUnlessALimitAcceptsIt(t *testing.T) {
	const sixfold = "the time to first token rose by 500%"
	for name, test := range map[string]struct {
		runs     int
		patched  spec
		limit    string
		want     result.Status
		headline string
	}{
		"every first token":      {4, firstTokensLate(100_000, 8), "", result.Fail, sixfold},
		"even in one run":        {1, firstTokensLate(100_000, 8), "", result.Fail, sixfold},
		"one length of prompt":   {4, firstTokensLate(20_000, 1), "", result.Fail, "the time to first token of 10-token prompts rose by 100%"},
		"a small rise":           {4, firstTokensLate(4_000, 8), "", result.Pass, ""},
		"one that is not proven": {1, firstTokensLate(6_000, 8), "", result.Pass, ""},
		"within a limit":         {4, firstTokensLate(100_000, 8), "max-ttft=p95=1s", result.Pass, sixfold},
		"within a slowdown":      {4, firstTokensLate(100_000, 8), "max-throughput-drop=90", result.Pass, sixfold},
		"beyond a slowdown":      {4, firstTokensLate(100_000, 8), "max-throughput-drop=20", result.Fail, sixfold},
		"beside another limit":   {4, firstTokensLate(100_000, 8), "max-tpot=p95=1s", result.Fail, sixfold},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			verdict := judged(t, spec{Prompts: 8, Runs: test.runs}, test.patched, strings.Fields(test.limit)...)
			if verdict.Status != test.want || strings.Join(verdict.Rises, "") != test.headline {
				t.Errorf("got %s with %q: %q", verdict.Status, verdict.Rises, verdict.Reasons)
			}
		})
	}
}

func TestAFirstTokenIsJudgedWhereStockShedsAFew(t *testing.T) {
	t.Parallel()
	late := func(seconds float64) spec {
		return inTraffic(func(prompt int, r *record.Response) {
			if pause(r, 0, seconds); prompt == 3 {
				shed(r)
			}
		})
	}
	for seconds, want := range map[float64]result.Status{0: result.Pass, 0.25: result.Fail} {
		if verdict := judged(t, late(0), late(seconds)); verdict.Status != want {
			t.Errorf("%v s later: got %s: %q", seconds, verdict.Status, verdict.Reasons)
		}
	}
}

func TestAFasterServerMayQueueForItsFirstToken(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		level  int
		lateUS int64
		want   result.Status
	}{{4, 30_000, result.Pass}, {4, 200_000, result.Fail}, {1, 30_000, result.Fail}} {
		patched := firstTokensLate(test.lateUS, 8)
		patched.SecondsPerToken = func(int, int) float64 { return 0.005 }
		verdict := judged(t, spec{Prompts: 8, Runs: 4, Levels: []int{test.level}}, patched)
		if verdict.Status != test.want {
			t.Errorf("%+v: got %s: %q", test, verdict.Status, verdict.Reasons)
		}
	}
}

func TestACardsVRAMIsNotChargedToAServerBesideItsBaseline(t *testing.T) {
	t.Parallel()
	measured := compared(t, spec{Prompts: 4, Tokens: 2}, spec{})
	measured.Design.Paired = false
	measured.Cells[0].Stock.PeakVRAMBytes, measured.Cells[0].Patched.PeakVRAMBytes = gibibytes(10), gibibytes(20)
	for url, want := range map[string]result.Status{measured.Stock.Server.URL: result.Fail, "http://127.0.0.1:2": result.Inconclusive} {
		if measured.Patched.Server.URL = url; verdictOn(t, measured).Status != want {
			t.Errorf("at %s: got %+v", url, verdictOn(t, measured))
		}
	}
}

func gibibytes(n float64) *float64 {
	if n < 0 {
		return nil
	}
	return new(n * (1 << 30))
}

func TestARiseInTheServersOwnVRAMFails(t *testing.T) {
	t.Parallel()
	type use struct{ card, own, idle float64 } // in GiB; -1 is not known
	for name, test := range map[string]struct {
		stock, patched use
		limit          string
		want           result.Status
	}{
		"twice as much":             {use{10, -1, -1}, use{20, -1, -1}, "", result.Fail},
		"within a limit":            {use{10, -1, -1}, use{20, -1, -1}, "max-vram-increase=120", result.Pass},
		"a fifth more":              {use{10, 10, 0}, use{12, 12, 0}, "", result.Pass},
		"beside a large neighbour":  {use{50, 10, -1}, use{60, 20, -1}, "", result.Fail},
		"a neighbour came":          {use{10, 10, -1}, use{20, 10, -1}, "", result.Pass},
		"and is outside a limit":    {use{10, 10, -1}, use{20, 10, -1}, "max-vram-increase=1", result.Pass},
		"a neighbour came earlier":  {use{10, -1, 0}, use{20, -1, 10}, "", result.Pass},
		"a neighbour left":          {use{20, 10, -1}, use{20, 20, -1}, "max-vram-increase=1", result.Fail},
		"stock was on the CPU":      {use{0.01, -1, 0}, use{8, 8, 0}, "", result.Pass},
		"what a desktop could take": {use{0.4, -1, -1}, use{0.6, -1, -1}, "", result.Pass},
	} {
		measured := compared(t, spec{Prompts: 4, Tokens: 2}, spec{})
		hold := func(side *result.Side, setting *result.Setting, held use) {
			side.Schedule.Managed, side.Memory.IdleVRAMBytes = true, gibibytes(held.idle)
			setting.PeakVRAMBytes, setting.PeakProcessVRAMBytes = gibibytes(held.card), gibibytes(held.own)
		}
		hold(measured.Stock, measured.Cells[0].Stock, test.stock)
		hold(measured.Patched, measured.Cells[0].Patched, test.patched)
		policy := policyOf(t, strings.Fields(test.limit)...)
		for _, policy.IgnoreSpeed = range []bool{false, true} {
			if verdict, err := gate.Judge(measured, policy); err != nil || verdict.Status != test.want {
				t.Errorf("%s: got %+v, %v", name, verdict, err)
			} else if name == "within a limit" && !slices.Equal(verdict.Rises, []string{"peak VRAM rose by 100%"}) {
				t.Errorf("%s: the headline has %q", name, verdict.Rises)
			}
		}
	}
}

func TestVRAMIsJudgedInTheMixedPhaseToo(t *testing.T) {
	t.Parallel()
	for limits, want := range map[string]result.Status{
		"": result.Fail, "max-vram-increase=50": result.Fail, "max-vram-increase=120": result.Pass,
	} {
		measured := compared(t, spec{Prompts: 4, Tokens: 2}, spec{})
		own := measured.Cells[0]
		own.Stock.PeakProcessVRAMBytes, own.Patched.PeakProcessVRAMBytes = gibibytes(10), gibibytes(10)
		own.Stock.PeakVRAMBytes, own.Patched.PeakVRAMBytes = gibibytes(30), gibibytes(30)
		mixed := *own
		mixed.Phase, mixed.Supplement, mixed.Patched = record.MixedPhase, true, new(*own.Patched)
		mixed.Patched.PeakProcessVRAMBytes = gibibytes(20)
		measured.Cells = append(measured.Cells, &mixed)
		if verdict := verdictOn(t, measured, strings.Fields(limits)...); verdict.Status != want {
			t.Errorf("with %q: got %s: %q", limits, verdict.Status, verdict.Reasons)
		}
	}
}

func TestFallingBackToTheCPUFailsAgainstABaseline(t *testing.T) {
	t.Parallel()
	card, builtIn := record.GPU{Address: "0000:03:00.0", Name: "Navi 31"}, record.GPU{Address: "0000:10:00.0", Name: "Raphael"}
	on := func(base spec, cards ...record.GPU) spec {
		return finishing(base, func(m *record.Manifest) { m.Schedule.Pairing, m.Hardware = "", record.Hardware{CPU: "x", GPUs: cards} })
	}
	fifth := spec{SecondsPerToken: func(int, int) float64 { return 0.05 }}
	for name, test := range map[string]struct {
		cards []record.GPU
		want  result.Status
	}{
		"it lists every card":    {[]record.GPU{card, builtIn}, result.Fail},
		"the driver finds none":  {nil, result.Fail},
		"another card, in place": {[]record.GPU{{Address: card.Address, Name: "Navi 21"}}, result.Pass},
	} {
		measured := compared(t, on(spec{Prompts: 4, Runs: 4}, card), on(fifth, test.cards...))
		measured.Cells[0].Stock.PeakProcessVRAMBytes, measured.Cells[0].Patched.PeakHostMemoryBytes = gibibytes(8), gibibytes(8)
		verdict := verdictOn(t, measured)
		if named := len(verdict.Findings) == 1 && verdict.Findings[0].Kind == "left_gpu"; verdict.Status != test.want || named != (test.want == result.Fail) {
			t.Errorf("%s: got %s with %+v: %q", name, verdict.Status, verdict.Findings, verdict.Reasons)
		}
	}
}
