package compare

import (
	"maps"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// Resources is what the sensors showed during a setting's timed runs.
type Resources struct {
	PeakVRAMBytes         *float64 `json:"peak_sampled_vram_bytes"` // all GPUs together
	PeakGTTBytes          *float64 `json:"peak_sampled_gtt_bytes"`
	PeakProcessVRAMBytes  *float64 `json:"peak_process_vram_bytes"`
	PeakHostMemoryBytes   *float64 `json:"peak_host_memory_bytes"` // resident, the server's process tree
	HostCPUS              *float64 `json:"host_cpu_s"`
	EnergyJ               *float64 `json:"energy_j"`
	EnergyJPerOutputToken *float64 `json:"energy_j_per_output_token"`
	TelemetrySamples      int      `json:"telemetry_samples"`
	// Telemetry is keyed by amdgpu's file names, in its raw units, over all GPUs.
	Telemetry map[string]*Distribution `json:"telemetry"`
	GPUs      map[string]*GPUUse       `json:"gpus,omitempty"` // by address

	// Timeline has at most a few hundred points a series, with the runs laid end to end.
	Timeline []Series `json:"-"`
}

// GPUUse is one card's share of Resources.
type GPUUse struct {
	PeakVRAMBytes *float64                 `json:"peak_sampled_vram_bytes"`
	EnergyJ       *float64                 `json:"energy_j"`
	Telemetry     map[string]*Distribution `json:"telemetry"`
}

// Series is one quantity over time, in units fit to show.
type Series struct {
	Name   string // "VRAM", "Power", "Core clock", "Temperature" or "Host memory"
	Unit   string // "GiB", "W", "MHz" or "°C"
	AtS    []float64
	Values []float64
}

// Memory is a side's VRAM over the whole capture.
type Memory struct {
	IdleVRAMBytes   *float64 `json:"idle_vram_bytes"`
	LoadedVRAMBytes *float64 `json:"loaded_vram_bytes"`
	PeakVRAMBytes   *float64 `json:"peak_vram_bytes"`
}

// sampledRun is one timed pass with its sensor samples.
type sampledRun struct {
	pass         record.Pass
	outputTokens int
	samples      []record.Sample
}

// measureResources summarises any number of one side's runs.
func measureResources(runs []sampledRun) Resources {
	resources := Resources{
		PeakVRAMBytes:        peakTotal(runs, sensorVRAM),
		PeakGTTBytes:         peakTotal(runs, sensorGTT),
		PeakProcessVRAMBytes: peakTotal(runs, sensorProcessVRAM),
		PeakHostMemoryBytes:  peakTotal(runs, sensorHostMemory),
		HostCPUS:             hostCPUSeconds(runs),
		Telemetry:            map[string]*Distribution{},
		Timeline:             resourceTimeline(runs),
	}
	pooled := map[string][]float64{}
	values, counts := gpuValues(runs)
	for _, address := range slices.Sorted(maps.Keys(values)) {
		use := &GPUUse{Telemetry: map[string]*Distribution{}}
		for name, readings := range values[address] {
			pooled[name] = append(pooled[name], readings...)
			use.Telemetry[name] = stat.Describe(readings)
		}
		if vram := use.Telemetry[sensorVRAM]; vram != nil {
			use.PeakVRAMBytes = vram.Max
		}
		use.EnergyJ, _ = energyOf(runs, []string{address})
		if resources.GPUs == nil {
			resources.GPUs = map[string]*GPUUse{}
		}
		resources.GPUs[address] = use
		resources.TelemetrySamples = max(resources.TelemetrySamples, counts[address])
	}
	for name, readings := range pooled {
		resources.Telemetry[name] = stat.Describe(readings)
	}
	resources.EnergyJ, resources.EnergyJPerOutputToken = energyOf(runs, poweredGPUs(runs))
	return resources
}

// gpuValues gathers every value by GPU and sensor, and counts each GPU's samples.
func gpuValues(runs []sampledRun) (values map[string]map[string][]float64, counts map[string]int) {
	values, counts = map[string]map[string][]float64{}, map[string]int{}
	for _, run := range runs {
		for _, sample := range run.samples {
			if sample.Device == record.HostDevice {
				continue
			}
			if counts[sample.Device]++; values[sample.Device] == nil {
				values[sample.Device] = map[string][]float64{}
			}
			for name := range sample.Values {
				if value, ok := sensorNamed(name)(sample); ok {
					values[sample.Device][name] = append(values[sample.Device][name], value)
				}
			}
		}
	}
	return values, counts
}

// peakTotal is the most that all devices held at one time, which can be less than the sum of their peaks.
func peakTotal(runs []sampledRun, sensor string) *float64 {
	values := pooledValues(runs, sensorNamed(sensor), acrossSum)
	if len(values) == 0 {
		return nil
	}
	return new(slices.Max(values))
}

// hostCPUSeconds needs two readings of the running total in every run.
func hostCPUSeconds(runs []sampledRun) *float64 {
	if len(runs) == 0 {
		return nil
	}
	var seconds float64
	for _, run := range runs {
		points := run.traces(sensorNamed(sensorHostCPU))[record.HostDevice]
		if len(points) < 2 || points[len(points)-1].value < points[0].value {
			return nil
		}
		seconds += points[len(points)-1].value - points[0].value
	}
	return &seconds
}

// timelinePoints is as many as a chart can show apart.
const timelinePoints = 300

func resourceTimeline(runs []sampledRun) []Series {
	var timeline []Series
	for _, quantity := range []struct {
		name, unit   string
		scale        float64
		read         sensorReader
		across, thin func([]float64) float64 // over devices, and over the points that become one
	}{
		{"VRAM", "GiB", 1 << 30, sensorNamed(sensorVRAM), acrossSum, acrossMax},
		{"Power", "W", 1e6, sensorPower, acrossSum, acrossMean},
		{"Core clock", "MHz", 1e6, sensorNamed(sensorCoreClock), acrossMean, acrossMean},
		{"Temperature", "°C", 1e3, sensorCoreTemp, acrossMax, acrossMean},
		{"Host memory", "GiB", 1 << 30, sensorNamed(sensorHostMemory), acrossSum, acrossMax},
	} {
		var times, values []float64
		var offset float64
		for _, run := range runs {
			for _, point := range run.combined(quantity.read, quantity.across) {
				times = append(times, offset+min(max(point.atS, 0), run.pass.WallS))
				values = append(values, point.value/quantity.scale)
			}
			offset += run.pass.WallS
		}
		if len(values) == 0 {
			continue
		}
		series := Series{Name: quantity.name, Unit: quantity.unit}
		stride := (len(values) + timelinePoints - 1) / timelinePoints
		for from := 0; from < len(values); from += stride {
			to := min(from+stride, len(values))
			series.AtS = append(series.AtS, acrossMean(times[from:to]))
			series.Values = append(series.Values, quantity.thin(values[from:to]))
		}
		timeline = append(timeline, series)
	}
	return timeline
}
