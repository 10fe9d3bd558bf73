// Package resources measures memory and energy from sensor samples, and finds conditions that were unfair to a side.
package resources

import (
	"maps"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// Run is one timed pass with its sensor samples.
type Run struct {
	Pass         record.Pass
	OutputTokens int
	Samples      []record.Sample

	renewals *renewals // nil unless the GPUs were read through an exporter that caches
}

// NewRun keeps the samples that are known to be of the run. It does not change those that it is given.
func NewRun(pass record.Pass, outputTokens int, samples []record.Sample, gpus []record.GPU) Run {
	run := Run{Pass: pass, OutputTokens: outputTokens, Samples: samples}
	if len(gpus) > 0 { // all of a side's GPUs are read through one exporter, or none is
		if _, caches := cachingExporters[gpus[0].Source]; caches {
			run.dropRepeats(gpus[0].Source)
		}
	}
	run.Samples = withThrottleShares(withoutPauses(run.Samples))
	return run
}

// Measure summarises any number of one side's runs.
func Measure(runs []Run) result.Resources {
	total := result.Resources{
		PeakVRAMBytes:        peakTotal(runs, sensorVRAM),
		PeakGTTBytes:         peakTotal(runs, sensorGTT),
		PeakProcessVRAMBytes: peakTotal(runs, sensorProcessVRAM),
		PeakHostMemoryBytes:  peakTotal(runs, sensorHostMemory),
		HostCPUS:             cpuSeconds(runs, sensorHostCPU),
		Telemetry:            map[string]*stat.Distribution{},
		Timeline:             timeline(runs),
	}
	// The run that went unseen may be the one with the peak, and a limit would then pass wrongly.
	peaksKnown := !slices.ContainsFunc(runs, Run.unseen)
	if !peaksKnown {
		total.PeakVRAMBytes, total.PeakGTTBytes = nil, nil
	}
	pooled := map[string][]float64{}
	values, counts := gpuValues(runs)
	for _, address := range slices.Sorted(maps.Keys(values)) {
		use := &result.GPUUse{Telemetry: map[string]*stat.Distribution{}}
		for name, readings := range values[address] {
			pooled[name] = append(pooled[name], readings...)
			use.Telemetry[name] = stat.Describe(readings)
		}
		if vram := use.Telemetry[sensorVRAM]; vram != nil && peaksKnown {
			use.PeakVRAMBytes = vram.Max
		}
		use.EnergyJ, _ = energyOf(runs, []string{address})
		if total.GPUs == nil {
			total.GPUs = map[string]*result.GPUUse{}
		}
		total.GPUs[address] = use
		total.TelemetrySamples = max(total.TelemetrySamples, counts[address])
	}
	for name, readings := range pooled {
		total.Telemetry[name] = stat.Describe(readings)
	}
	total.EnergyJ, total.EnergyJPerOutputToken = energyOf(runs, poweredGPUs(runs))
	return total
}

// gpuValues gathers every value but the running totals by GPU and sensor, and counts each GPU's samples.
func gpuValues(runs []Run) (values map[string]map[string][]float64, counts map[string]int) {
	values, counts = map[string]map[string][]float64{}, map[string]int{}
	for _, run := range runs {
		for _, sample := range run.Samples {
			if sample.Device == record.HostDevice {
				continue
			}
			if counts[sample.Device]++; values[sample.Device] == nil {
				values[sample.Device] = map[string][]float64{}
			}
			for name := range sample.Values {
				if value, ok := sensorNamed(name)(sample); ok && !isRunningTotal(name) {
					values[sample.Device][name] = append(values[sample.Device][name], value)
				}
			}
		}
	}
	return values, counts
}

// peakTotal is the most that all devices held at one time, which can be less than the sum of their peaks.
func peakTotal(runs []Run, sensor string) *float64 {
	values := pooledValues(runs, sensorNamed(sensor), stat.Sum)
	if len(values) == 0 {
		return nil
	}
	return new(slices.Max(values))
}

// cpuSeconds is the growth of a running total of the host's, which needs two readings in every run.
func cpuSeconds(runs []Run, sensor string) *float64 {
	if len(runs) == 0 {
		return nil
	}
	var seconds float64
	for _, run := range runs {
		points := run.traces(sensorNamed(sensor))[record.HostDevice]
		// What others used is a difference of rounded totals, so it alone can fall a little.
		if len(points) < 2 || points[len(points)-1].value < points[0].value && sensor != sensorOtherCPU {
			return nil
		}
		seconds += points[len(points)-1].value - points[0].value
	}
	return &seconds
}
