package resources

import (
	"math"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestEnergyFromACounter(t *testing.T) {
	// The power sensor was read between bursts, so it gives 400 J where the counter gives 500 W.
	power := wattSamples("a", 0, 100, 2, 100, 4, 100)
	for name, c := range map[string]struct {
		counter []float64
		joules  float64
	}{
		"whole run":        {[]float64{0, 9000, 1, 9100, 4, 11000}, 2000},
		"part of the run":  {[]float64{1, 9000, 3, 10000}, 2000},
		"past its end":     {[]float64{0, 9000, 5, 11500}, 2000},
		"a wrap or reset":  {[]float64{0, 9000, 1, 9500, 2, 30, 4, 1030}, 2000},
		"a jump":           {[]float64{0, 9000, 1, 9500, 2, 1e9, 3, 10500, 4, 11000}, 2000},
		"slow to update":   {[]float64{0, 9000, 1.999, 9000, 2, 10000, 3.999, 10000, 4, 11000}, 2000},
		"stuck":            {[]float64{0, 9000, 2, 9000, 4, 9000}, 400},
		"too brief a span": {[]float64{0, 9000, 0.2, 9100}, 400},
	} {
		use := Measure([]Run{runOfSamples(4, 1, power, sensorSamples("a", sensorEnergy, 1e6, c.counter...))})
		checkResource(t, name, use.EnergyJ, c.joules)
		if use.Telemetry[sensorEnergy] != nil {
			t.Errorf("%s: the running total was summarised as a sensor", name)
		}
	}
	alone := Measure([]Run{runOfSamples(4, 1, sensorSamples("a", sensorEnergy, 1e6, 0, 9000, 4, 11000))})
	checkResource(t, "without a power sensor", alone.EnergyJ, 2000)
}

// countingRun is an MI300 that was long throttled before the run. Its 32-bit counters wrap during it.
func countingRun(powerShare, memoryHeatShare float64) []Run {
	var samples []record.Sample
	for i := range 10 {
		total := func(share float64) float64 { return math.Mod(1<<32-2500+1000*share*float64(i), 1<<32) }
		samples = append(samples, record.Sample{AtS: float64(i), Device: "a", Values: map[string]float64{
			sensorCycles: total(1), "ppt_residency_acc": total(powerShare), "prochot_residency_acc": total(0),
			"socket_thm_residency_acc": total(0), "hbm_thm_residency_acc": total(memoryHeatShare),
		}})
	}
	return []Run{NewRun(record.Pass{WallS: 10}, 1, samples, nil)}
}

func TestThrottlingFromCounters(t *testing.T) {
	stock, patched := countingRun(0.5, 0), countingRun(0.6, 0.25)
	telemetry := Measure(patched).Telemetry
	if len(telemetry) != 3 {
		t.Fatalf("want a share for each cause and no running total, got %v", telemetry)
	}
	checkResource(t, "power", telemetry["throttle_power_percent"].Mean, 60)
	checkResource(t, "heat", telemetry["throttle_thermal_percent"].Mean, 25)
	checkResource(t, "hardware", telemetry["throttle_hardware_percent"].Max, 0)
	warnings := Unfairness("concurrency 1", stock, patched)
	if len(warnings) != 1 || !strings.Contains(warnings[0], "heat 0% of the time for stock and 25% for patched") {
		t.Errorf("got %q", warnings)
	}
}
