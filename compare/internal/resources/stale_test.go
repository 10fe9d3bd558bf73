package resources

import (
	"math"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

const amdExporter = "AMD Device Metrics Exporter"

// cachedRun is a run on a card that draws 700 W and holds 9 GiB, scraped every second. The exporter renews every 15 s
// from firstRenewalS on, and until then repeats the 100 W and 1 GiB from before the run. A second card is idle.
func cachedRun(source string, wallS, firstRenewalS float64) Run {
	var samples []record.Sample
	for atS := 0.0; atS < wallS; atS++ {
		values := map[string]float64{"power1_input": 100e6, sensorVRAM: 1 << 30, "temp2_input": 40e3}
		if atS >= firstRenewalS {
			warmth := 1e3 * math.Floor((atS-firstRenewalS)/15)
			values = map[string]float64{"power1_input": 700e6, sensorVRAM: 9 << 30, "temp2_input": 70e3 + warmth}
		}
		samples = append(samples,
			record.Sample{AtS: atS, Device: "gpu0", Values: values},
			record.Sample{AtS: atS, Device: "gpu1", Values: map[string]float64{sensorVRAM: 1 << 30}},
			record.Sample{AtS: atS, Device: record.HostDevice, Values: map[string]float64{sensorHostMemory: atS}})
	}
	return NewRun(record.Pass{WallS: wallS}, 100, samples, []record.GPU{{Source: source}})
}

func TestOnlyReadingsTakenDuringARunCount(t *testing.T) {
	absent := math.NaN()
	long, short := cachedRun(amdExporter, 40, 14), cachedRun(amdExporter, 10, 14)
	for name, c := range map[string]struct {
		runs                      []Run
		watts, perToken, peakVRAM float64
		warning                   string
	}{
		"long enough": {[]Run{long}, 700, 280, 10 << 30, ""},
		"no renewal":  {[]Run{short}, absent, absent, absent, "no new reading during 1 of 1"},
		"one renewal": {[]Run{cachedRun(amdExporter, 10, 5)}, 700, absent, 10 << 30, "too few new readings"},
		"one unseen":  {[]Run{long, short}, 700, 280, absent, "no new reading during 1 of 2"},
		"DCGM":        {[]Run{cachedRun("DCGM exporter", 10, 5)}, absent, absent, absent, "--collect-interval"},
		"DCGM, long":  {[]Run{cachedRun("DCGM exporter", 70, 14)}, 700, 490, 10 << 30, ""},
		"DCGM, late":  {[]Run{cachedRun("DCGM exporter", 50, 14)}, 700, absent, 10 << 30, "too few new readings"},
		"read direct": {[]Run{cachedRun("amdgpu", 10, 14)}, 100, 10, 2 << 30, ""},
	} {
		use := Measure(c.runs)
		var watts *float64
		if power := use.Telemetry["power1_input"]; power != nil {
			watts = new(*power.Mean / 1e6)
		}
		checkResource(t, name+": power", watts, c.watts)
		checkResource(t, name+": energy per token", use.EnergyJPerOutputToken, c.perToken)
		checkResource(t, name+": peak VRAM", use.PeakVRAMBytes, c.peakVRAM)
		checkResource(t, name+": host memory", use.PeakHostMemoryBytes, c.runs[0].Pass.WallS-1)
		warning := strings.Join(Staleness(c.runs), "")
		if (warning == "") != (c.warning == "") || !strings.Contains(warning, c.warning) {
			t.Errorf("%s: got the warning %q, want %q", name, warning, c.warning)
		}
	}
}

func TestVRAMAtAStartNeedsAPromptExporter(t *testing.T) {
	starts := []record.Start{{IdleVRAMBytes: new(1.0), LoadedVRAMBytes: new(8.0)}}
	memory, _ := MeasureMemory(starts, []Run{cachedRun(amdExporter, 40, 14)})
	checkResource(t, "idle", memory.IdleVRAMBytes, math.NaN())
	checkResource(t, "loaded", memory.LoadedVRAMBytes, math.NaN())

	samples := wattSamples("gpu0", 0, 700, 0.5, 701, 1, 702)
	prompt := NewRun(record.Pass{WallS: 1}, 1, samples, []record.GPU{{Source: amdExporter}})
	memory, _ = MeasureMemory(starts, []Run{prompt})
	checkResource(t, "loaded, from a prompt exporter", memory.LoadedVRAMBytes, 8)
}
