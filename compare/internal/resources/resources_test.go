package resources

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

// sensorSamples makes one device's samples from pairs of a time and a value.
func sensorSamples(device, sensor string, scale float64, pairs ...float64) (samples []record.Sample) {
	for pair := range slices.Chunk(pairs, 2) {
		samples = append(samples, record.Sample{AtS: pair[0], Device: device,
			Values: map[string]float64{sensor: pair[1] * scale}})
	}
	return samples
}

func wattSamples(device string, pairs ...float64) []record.Sample {
	return sensorSamples(device, "power1_average", 1e6, pairs...)
}

func runOfSamples(wallS float64, tokens int, samples ...[]record.Sample) Run {
	return Run{Pass: record.Pass{WallS: wallS}, OutputTokens: tokens, Samples: slices.Concat(samples...)}
}

// checkResource takes NaN to mean that nothing should have been measured.
func checkResource(t *testing.T, what string, got *float64, want float64) {
	t.Helper()
	switch {
	case got == nil && !math.IsNaN(want):
		t.Errorf("%s is absent, want %v", what, want)
	case got != nil && !(math.Abs(*got-want) < 1e-9):
		t.Errorf("%s is %v, want %v", what, *got, want)
	}
}

func TestEnergyByHand(t *testing.T) {
	absent := math.NaN()
	// 100 W for 1 s, a rise to 300 W over 1 s, 300 W for 2 s: 100 + 200 + 600 J.
	step := wattSamples("a", 0, 100, 1, 100, 2, 300, 3, 300, 4, 300)
	for name, c := range map[string]struct {
		runs             []Run
		joules, perToken float64
	}{
		"power that changes": {[]Run{runOfSamples(4, 90, step)}, 900, 10},
		// 100 W held for 0.5 s, 150 W on average for 1 s, 200 W held for 0.5 s.
		"ends are held": {[]Run{runOfSamples(2, 3, wattSamples("a", 1.5, 200, 0.5, 100))}, 300, 100},
		// The line is at 100 W when the run begins and 200 W when it ends.
		"time outside the run": {[]Run{runOfSamples(1, 1, wattSamples("a", -0.5, 50, 1.5, 250, 9, 999))}, 150, 150},
		"two runs": {[]Run{runOfSamples(4, 90, step), runOfSamples(1, 10, wattSamples("a", 0, 100))}, 1000,
			10},
		"an MI300 beside it": {
			[]Run{runOfSamples(4, 100, step, sensorSamples("b", "power1_input", 1e6, 1, 25, 3, 25))}, 1000, 10,
		},
		"a die without power": {[]Run{runOfSamples(4, 90, step, wattSamples("b", 0, 0, 2, 0, 4, 0))}, 900, 10},
		"a card silent in one run": {
			[]Run{runOfSamples(4, 100, step, wattSamples("b", 1, 25, 3, 25)), runOfSamples(4, 100, step)}, absent, 10,
		},
		"a sensor that hung": {[]Run{runOfSamples(60, 10, step)}, absent, absent},
		"no tokens":          {[]Run{runOfSamples(4, 0, step)}, 900, absent},
		"no samples":         {[]Run{runOfSamples(1, 10)}, absent, absent},
		"no runs":            {nil, absent, absent},
	} {
		resources := Measure(c.runs)
		checkResource(t, name+": energy", resources.EnergyJ, c.joules)
		checkResource(t, name+": energy per token", resources.EnergyJPerOutputToken, c.perToken)
	}
}

func TestResourcesOfTwoGPUs(t *testing.T) {
	run := runOfSamples(2, 1,
		sensorSamples("a", sensorVRAM, 1, 0, 10, 1, 30, 2, 20),
		sensorSamples("b", sensorVRAM, 1, 0.001, 25, 1.001, 10, 2.001, 10),
		sensorSamples(record.HostDevice, sensorHostMemory, 1, 0, 7, 1, 9, 2, 8),
		sensorSamples(record.HostDevice, sensorHostCPU, 1, 0, 50, 2, 53.5))
	resources := Measure([]Run{run, run})
	checkResource(t, "peak of both at one time", resources.PeakVRAMBytes, 40)
	checkResource(t, "peak of b", resources.GPUs["b"].PeakVRAMBytes, 25)
	checkResource(t, "mean over both", resources.Telemetry[sensorVRAM].Mean, 17.5)
	checkResource(t, "host memory", resources.PeakHostMemoryBytes, 9)
	checkResource(t, "CPU time", resources.HostCPUS, 7)
	checkResource(t, "GTT", resources.PeakGTTBytes, math.NaN())
	checkResource(t, "energy of a", resources.GPUs["a"].EnergyJ, math.NaN())
	if resources.TelemetrySamples != 6 || len(resources.GPUs) != 2 || len(resources.Telemetry) != 1 {
		t.Errorf("the host was taken for a GPU: %+v", resources)
	}
}

func TestSilentGPULeavesAGapInTheTotal(t *testing.T) {
	run := runOfSamples(3, 1, wattSamples("a", 0, 10, 1, 20, 2, 30, 3, 40), wattSamples("b", 0, 1, 3, 4))
	got := Measure([]Run{run}).Timeline[0]
	if !slices.Equal(got.AtS, []float64{0, 3}) || !slices.Equal(got.Values, []float64{11, 44}) {
		t.Errorf("got %+v", got)
	}
}

func TestResourceTimelineKeepsThePeak(t *testing.T) {
	var pairs []float64
	for i := range 5000 {
		pairs = append(pairs, float64(i)/50, 1)
	}
	pairs[2469] = 3
	run := runOfSamples(100, 1, sensorSamples("a", sensorVRAM, 1<<30, pairs...))
	got := Measure([]Run{run, run}).Timeline[0]
	if len(got.AtS) > timelinePoints || !slices.IsSorted(got.AtS) || slices.Max(got.AtS) < 199 ||
		slices.Max(got.Values) != 3 {
		t.Errorf("%d points up to %v s with a peak of %v %s", len(got.AtS), slices.Max(got.AtS), slices.Max(got.Values),
			got.Unit)
	}
}

func runsWithPeaks(device, sensor string, mebibytes ...float64) (runs []Run) {
	for _, peak := range mebibytes {
		run := runOfSamples(1, 1, sensorSamples(device, sensor, 1<<20, 0, peak))
		run.Pass.Level = 4
		runs = append(runs, run)
	}
	return runs
}

func TestMemoryGrowth(t *testing.T) {
	for name, c := range map[string]struct {
		peaks []float64
		leak  bool
	}{
		"steady growth":         {[]float64{1000, 1100, 1200, 1300}, true},
		"in three runs":         {[]float64{1000, 1100, 1200}, true},
		"after first use":       {[]float64{1000, 3000, 3050, 3100}, true},
		"in chunks":             {[]float64{1000, 1000, 1128, 1128, 1256, 1256, 1384}, true},
		"first use":             {[]float64{1000, 3000, 3000, 3000}, false},
		"first use, three runs": {[]float64{1000, 3000, 3100}, false},
		"levelling off":         {[]float64{1000, 2000, 2400, 2500}, false},
		"one late step":         {[]float64{1000, 1000, 1000, 1500}, false},
		"jitter":                {[]float64{1000, 1004, 1009, 1012}, false},
		"up and down":           {[]float64{1000, 1000, 1300, 1100, 1400, 1300}, false},
		"two runs":              {[]float64{1000, 2000}, false},
	} {
		for device, sensor := range map[string]string{"a": sensorVRAM, "apu": sensorGTT,
			record.HostDevice: sensorHostMemory} {
			_, warnings := MeasureMemory(nil, runsWithPeaks(device, sensor, c.peaks...))
			if (len(warnings) == 1) != c.leak {
				t.Errorf("%s of %s: got %q", name, sensor, warnings)
			}
		}
	}
	_, warnings := MeasureMemory(nil, runsWithPeaks("a", sensorVRAM, 1000, 1100, 1200, 1300))
	if !strings.Contains(warnings[0], "from 1000 MiB to 1.27 GiB over 4 runs") {
		t.Errorf("got %q", warnings)
	}
}

func TestMemoryGrowthWithAnotherCause(t *testing.T) {
	for name, change := range map[string]func(run *Run, i int){
		"separate starts":    func(run *Run, i int) { run.Pass.Start = i },
		"rising concurrency": func(run *Run, i int) { run.Pass.Level = 1 << i },
		"another process":    func(run *Run, _ int) { run.Samples[0].Values[sensorProcessVRAM] = 900 << 20 },
	} {
		runs := runsWithPeaks("a", sensorVRAM, 1000, 1100, 1200, 1300)
		for i := range runs {
			change(&runs[i], i)
		}
		if _, warnings := MeasureMemory(nil, runs); len(warnings) > 0 {
			t.Errorf("%s: got %q", name, warnings)
		}
	}
}

func TestIdleAndLoadedVRAM(t *testing.T) {
	start := func(idle, loaded float64) record.Start {
		return record.Start{IdleVRAMBytes: new(idle * (1 << 30)), LoadedVRAMBytes: new(loaded * (1 << 30))}
	}
	memory, _ := MeasureMemory([]record.Start{start(9, 8), {}, start(1, 8)},
		runsWithPeaks("a", sensorVRAM, 9216, 10240))
	checkResource(t, "idle", memory.IdleVRAMBytes, 1<<30)
	checkResource(t, "loaded", memory.LoadedVRAMBytes, 8<<30)
	checkResource(t, "peak", memory.PeakVRAMBytes, 10<<30)
	memory, _ = MeasureMemory([]record.Start{start(9, 8)}, nil)
	checkResource(t, "idle of other GPUs", memory.IdleVRAMBytes, math.NaN())
}
