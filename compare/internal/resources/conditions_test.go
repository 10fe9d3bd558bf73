package resources

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

// busyGPURuns is a card at its power limit, with jitter, an idle first sample and a cold first run.
func busyGPURuns(seed uint64, runs int, change func(sample record.Sample, i int)) (sampled []Run) {
	random := rand.New(rand.NewPCG(seed, 0))
	for run := range runs {
		var samples []record.Sample
		for i := range 20 {
			sample := record.Sample{AtS: float64(i) / 5, Device: "a", Values: map[string]float64{
				sensorCoreClock: 3000e6 * (1 + 0.03*random.NormFloat64()), sensorMemoryClock: 1258e6,
				"temp2_input": 80e3 + 2e3*random.NormFloat64(), sensorPowerCap: 300e6, sensorOtherVRAM: 2 << 20,
			}, States: map[string]string{statePerformanceLevel: "auto", stateThrottle: "power"}}
			if i == 0 {
				sample.Values[sensorCoreClock], sample.Values[sensorMemoryClock], sample.States[stateThrottle] = 0,
					96e6, "none"
			}
			if run == 0 && seed%2 == 0 {
				sample.Values["temp2_input"] -= 30e3 / float64(i+1)
			}
			if change != nil {
				change(sample, i)
			}
			samples = append(samples, sample)
		}
		sampled = append(sampled, runOfSamples(4, 1, samples))
	}
	return sampled
}

func TestOrdinaryJitterIsNoCondition(t *testing.T) {
	for seed := range uint64(200) {
		runs := 1 + int(seed%4)
		warnings := Unfairness("concurrency 4", busyGPURuns(2*seed, runs, nil), busyGPURuns(2*seed+1, runs, nil))
		if len(warnings) > 0 {
			t.Errorf("seed %d: %q", seed, warnings)
		}
	}
	if warnings := Unfairness("concurrency 4", busyGPURuns(1, 4, nil), nil); len(warnings) > 0 {
		t.Errorf("against a side without sensors: %q", warnings)
	}
}

func TestUnfairConditions(t *testing.T) {
	level := func(sample record.Sample, _ int) {
		sample.Values[sensorCoreClock], sample.Values["temp2_input"] = 3000e6, 80e3
	}
	value := func(name string, value float64) func(record.Sample, int) {
		return func(sample record.Sample, _ int) { sample.Values[name] = value }
	}
	state := func(name, state string, every int) func(record.Sample, int) {
		return func(sample record.Sample, i int) {
			if i%every == every-1 {
				sample.States[name] = state
			}
		}
	}
	for want, change := range map[string]func(record.Sample, int){
		"core clock was 3000 MHz for stock and 3090 MHz for patched (+3.0%)":    value(sensorCoreClock, 3090e6),
		"memory clock was 1258 MHz for stock and 1124 MHz for patched (-10.7%)": value(sensorMemoryClock, 1124e6),
		"temperature was 80 °C for stock and 95 °C for patched;":                value("temp2_input", 95e3),
		"power cap was 300 W for stock and 330 W for patched (+10.0%)":          value(sensorPowerCap, 330e6),
		"holding up to 2.00 GiB during patched's runs;":                         value(sensorOtherVRAM, 2<<30),
		`level was "auto" for stock and "high\x1b" for patched`: state(statePerformanceLevel,
			"high\x1b", 1),
		"power limit 95% of the time for stock and 0% for patched": state(stateThrottle, "none", 1),
		"heat 0% of the time for stock and 20% for patched": state(stateThrottle, "power,thermal",
			5),
	} {
		stock := busyGPURuns(1, 2, level)
		warnings := Unfairness("concurrency 4", stock, busyGPURuns(1, 2, func(sample record.Sample, i int) {
			level(sample, i)
			change(sample, i)
		}))
		if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "At concurrency 4 ") ||
			!strings.Contains(warnings[0], want) {
			t.Errorf("got %q, want %q", warnings, want)
		}
	}
}

func TestClockDifferenceShowsThroughJitter(t *testing.T) {
	faster := busyGPURuns(2, 4, func(sample record.Sample, _ int) { sample.Values[sensorCoreClock] *= 1.08 })
	if warnings := Unfairness("concurrency 1", busyGPURuns(1, 4, nil), faster); len(warnings) != 1 {
		t.Errorf("got %q", warnings)
	}
}
