package gate_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// drifting takes so many times as long as a machine whose speed swings by 40%, with 2% of noise of its own.
func drifting(seed uint64, time func(round int) float64) spec {
	random := rand.New(rand.NewPCG(seed, 1))
	return spec{Runs: 1, InRound: func(_, run, round int) float64 {
		return time(round) * math.Exp(0.4*math.Sin(float64(round+run)/3)+0.02*random.NormFloat64())
	}}
}

func times(factor float64) func(int) float64 { return func(int) float64 { return factor } }

func TestRoundsCancelTheMachinesDrift(t *testing.T) {
	for factor, want := range map[float64]result.Speed{1: result.NoMeasurableChange, 1.136: result.Slower, 0.91: result.Faster} {
		measured := compared(t, drifting(1, times(1)), drifting(2, times(factor)))
		verdict, interval := verdictOn(t, measured), measured.Cells[0].Comparison.ThroughputGainPercentCI95
		if truth := 100/factor - 100; verdict.Levels["1"].Speed != want || (verdict.Status == result.Fail) != (factor > 1) ||
			interval[0] > truth || interval[1] < truth || interval[1]-interval[0] > 8 || measured.Design.Unit != result.UnitRound ||
			measured.Cells[0].Comparison.Rounds != 32 {
			t.Errorf("at %v: %s, %s, %v", factor, verdict.Status, verdict.Levels["1"].Speed, interval)
		}
	}
}

func TestALossOnAFewRequestsIsProvenByASecondRun(t *testing.T) {
	few := func(round int) float64 { return map[bool]float64{true: 5, false: 1}[round%11 == 0] }
	for runs, want := range map[int]result.Status{1: result.Inconclusive, 2: result.Fail} {
		stock, patched := drifting(1, times(1)), drifting(2, few)
		if stock.Runs, patched.Runs = runs, runs; judged(t, stock, patched).Status != want {
			t.Errorf("%d runs: %q", runs, judged(t, stock, patched).Reasons)
		}
	}
}

func TestOneStalledRoundNeitherFailsAPatchNorHidesALoss(t *testing.T) {
	for factor, fails := range map[float64]bool{1: false, 1.3: true} {
		stalled := func(round int) float64 { return factor * map[bool]float64{true: 30, false: 1}[round == 7] }
		if verdict := judged(t, drifting(1, times(1)), drifting(2, stalled)); (verdict.Status == result.Fail) != fails {
			t.Errorf("at %v: %s: %q", factor, verdict.Status, verdict.Reasons)
		}
	}
}

func TestNothingIsProvenUnlessTheSidesTookTurnsOrMetOneMachine(t *testing.T) {
	quiet, apart := synthetic.Machine(2000, 0), func(m *record.Manifest) { m.Schedule.Pairing = "" }
	for name, test := range map[string]struct {
		runs    int
		sensors func(record.Pass) []record.Sample
		why     string
		accepts result.Status // a loss that is within the limit
	}{
		"alike":          {4, quiet, "", result.Pass},
		"not measured":   {4, nil, "was not measured", result.Pass},
		"timed once":     {1, quiet, "may have been cold", result.Pass},
		"other load":     {4, synthetic.Machine(2000, 1), "other work used 1.0 cores", result.Inconclusive},
		"a slower clock": {4, synthetic.Machine(1500, 0), "core clock differed", result.Inconclusive},
	} {
		stock := spec{Runs: test.runs, Sensors: test.sensors, Finish: apart}
		taking := func(factor float64) spec {
			return spec{Sensors: quiet, Finish: apart, SecondsPerToken: func(_, run int) float64 { return factor * (0.01 + 1e-5*float64(run)) }}
		}
		gain, loss := judged(t, stock, taking(0.5)), judged(t, stock, taking(2))
		claim, want := judged(t, stock, taking(0.5), "min-throughput-gain=5"), [...]any{result.Faster, result.Fail, result.Pass}
		if test.why != "" {
			want = [...]any{result.Unproven, result.Inconclusive, result.Inconclusive}
		}
		if got := [...]any{gain.Levels["1"].Speed, loss.Status, claim.Status}; got != want || gain.Status != result.Pass ||
			!strings.Contains(loss.Reasons[0], test.why) || len(loss.Rises) > 0 != (test.why == "") {
			t.Errorf("%s: got %v, want %v: %q", name, got, want, loss.Reasons)
		}
		if got := judged(t, stock, taking(1), "max-throughput-drop=20"); got.Status != test.accepts {
			t.Errorf("%s: a limit is %s: %q", name, got.Status, got.Reasons)
		}
	}
}

func TestARunningServerThatSpinsProvesNoGain(t *testing.T) {
	spinning := finishing(drifting(2, times(0.7)), func(m *record.Manifest) { m.Starts[0].Spins = true })
	if verdict := judged(t, drifting(1, times(1)), spinning); verdict.Levels["1"].Speed != result.Unproven || verdict.SpeedEstablished {
		t.Errorf("got %s: %q", verdict.Levels["1"].Speed, verdict.Reasons)
	}
}

func TestPeakMemoryIsEachServersOwnWhenBothAreLoaded(t *testing.T) {
	holding := func(seed uint64, gibibytes float64) spec {
		side := finishing(drifting(seed, times(1)), func(m *record.Manifest) { m.Schedule.Managed = true })
		side.Sensors = func(record.Pass) []record.Sample {
			values := map[string]float64{"mem_info_vram_used": 20.2 * (1 << 30), "process_vram_used": gibibytes * (1 << 30)}
			return []record.Sample{{Device: "card", Values: values}}
		}
		return side
	}
	measured := compared(t, holding(1, 10), holding(2, 10.2))
	if verdict := verdictOn(t, measured, "max-vram-increase=1"); verdict.Status != result.Fail || *measured.Cells[0].Stock.PeakVRAMBytes != 10<<30 {
		t.Errorf("got %s: %q", verdict.Status, verdict.Reasons)
	}
}

func TestOneBurstOverSomeRoundsIsNoRiseOfTheTail(t *testing.T) {
	stock, patched := spec{Runs: 5, InRound: func(_, _, _ int) float64 { return 1 }}, spec{Runs: 5}
	patched.InRound = func(_, run, round int) float64 {
		return map[bool]float64{true: 1.6, false: 1}[run == 1 && round >= 4 && round <= 12]
	}
	if verdict := judged(t, stock, patched); len(verdict.Rises) > 0 {
		t.Error(verdict.Reasons)
	}
}
