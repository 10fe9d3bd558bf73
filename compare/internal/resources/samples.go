package resources

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// Names in a record.Sample. docs/telemetry.md lists them all.
const (
	sensorVRAM        = "mem_info_vram_used" // bytes
	sensorGTT         = "mem_info_gtt_used"
	sensorProcessVRAM = "process_vram_used"
	sensorOtherVRAM   = "other_process_vram_used"
	sensorHostMemory  = "host_rss_bytes"
	sensorHostCPU     = "host_cpu_s"
	sensorOtherCPU    = "other_cpu_s" // a running total
	sensorProcessGTT  = "process_gtt_used"
	sensorBusy        = "gpu_busy_percent"
	sensorCoreClock   = "freq1_input" // Hz
	sensorMemoryClock = "freq2_input"
	sensorPowerCap    = "power1_cap"    // µW
	sensorEnergy      = "energy1_input" // µJ, a running total

	statePerformanceLevel = "power_dpm_force_performance_level"
	stateThrottle         = "throttle"
)

// A sensorReader takes one quantity from a sample, if it is there.
type sensorReader func(record.Sample) (float64, bool)

// sensorNamed refuses a value that no sensor gives, so that sums of a damaged file's stay finite.
func sensorNamed(name string) sensorReader {
	return func(sample record.Sample) (float64, bool) {
		value, ok := sample.Values[name]
		return value, ok && math.Abs(value) < 1e18
	}
}

// sensorPower is in µW. MI300 has only the input; the second die of an MI250 has neither.
func sensorPower(sample record.Sample) (float64, bool) {
	for _, name := range []string{"power1_average", "power1_input"} {
		if power, ok := sensorNamed(name)(sample); ok && power > 0 {
			return power, true
		}
	}
	return 0, false
}

// sensorCoreTemp is in m°C: the junction where there is one, else the edge.
func sensorCoreTemp(sample record.Sample) (float64, bool) {
	if junction, ok := sensorNamed("temp2_input")(sample); ok {
		return junction, true
	}
	return sensorNamed("temp1_input")(sample)
}

type sensorPoint struct{ atS, value float64 }

// traces is a quantity over time, for each device that has it.
func (r Run) traces(read sensorReader) map[string][]sensorPoint {
	traces := map[string][]sensorPoint{}
	for _, sample := range r.Samples {
		if value, ok := read(sample); ok {
			traces[sample.Device] = append(traces[sample.Device], sensorPoint{sample.AtS, value})
		}
	}
	for _, trace := range traces {
		slices.SortStableFunc(trace, func(a, b sensorPoint) int { return cmp.Compare(a.atS, b.atS) })
	}
	return traces
}

// combined makes one trace of all devices. It adds a point once every device has a new reading, from the newest
// reading of each. A device that falls silent therefore leaves a gap in the trace, and does not lower the total.
func (r Run) combined(read sensorReader, across func([]float64) float64) []sensorPoint {
	byDevice := r.traces(read)
	var traces [][]sensorPoint
	for _, device := range slices.Sorted(maps.Keys(byDevice)) {
		traces = append(traces, byDevice[device])
	}
	var points []sensorPoint
	values := make([]float64, len(traces))
	for len(traces) > 0 {
		at := math.Inf(-1)
		for _, trace := range traces {
			if len(trace) == 0 {
				return points
			}
			at = max(at, trace[0].atS)
		}
		for i, trace := range traces {
			for len(trace) > 1 && trace[1].atS <= at && trace[1].atS > trace[0].atS {
				trace = trace[1:]
			}
			values[i], traces[i] = trace[0].value, trace[1:]
		}
		points = append(points, sensorPoint{at, across(values)})
	}
	return nil
}

// pooledValues are the combined values of all runs.
func pooledValues(runs []Run, read sensorReader, across func([]float64) float64) []float64 {
	var values []float64
	for _, run := range runs {
		for _, point := range run.combined(read, across) {
			values = append(values, point.value)
		}
	}
	return values
}

func acrossMean(values []float64) float64 { return stat.Sum(values) / float64(len(values)) }

func acrossMax(values []float64) float64 { return slices.Max(values) }

func memoryInWords(bytes float64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%.0f MiB", bytes/(1<<20))
	}
	return fmt.Sprintf("%.2f GiB", bytes/(1<<30))
}
