package resources

import (
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// timelinePoints is as many as a chart can show apart.
const timelinePoints = 300

// timeline lays the runs end to end.
func timeline(runs []Run) (all []result.Series) {
	for _, quantity := range []struct {
		name, unit   string
		scale        float64
		read         sensorReader
		across, thin func([]float64) float64 // over devices, and over the points that become one
	}{
		{"VRAM", "GiB", 1 << 30, sensorNamed(sensorVRAM), stat.Sum, acrossMax},
		{"Power", "W", 1e6, sensorPower, stat.Sum, acrossMean},
		{"Core clock", "MHz", 1e6, sensorNamed(sensorCoreClock), acrossMean, acrossMean},
		{"Temperature", "°C", 1e3, sensorCoreTemp, acrossMax, acrossMean},
		{"Host memory", "GiB", 1 << 30, sensorNamed(sensorHostMemory), stat.Sum, acrossMax},
	} {
		var times, values []float64
		var offset float64
		for _, run := range runs {
			for _, point := range run.combined(quantity.read, quantity.across) {
				times = append(times, offset+min(max(point.atS, 0), run.Pass.WallS))
				values = append(values, point.value/quantity.scale)
			}
			offset += run.Pass.WallS
		}
		if len(values) == 0 {
			continue
		}
		series := result.Series{Name: quantity.name, Unit: quantity.unit}
		stride := (len(values) + timelinePoints - 1) / timelinePoints
		for from := 0; from < len(values); from += stride {
			to := min(from+stride, len(values))
			series.AtS = append(series.AtS, acrossMean(times[from:to]))
			series.Values = append(series.Values, quantity.thin(values[from:to]))
		}
		all = append(all, series)
	}
	return all
}
