package compare

import (
	"maps"
	"slices"
)

// A run's energy is a guess, and is left out, if power went unread for over half of it and for over this long.
const powerGapS = 2.0

// poweredGPUs are those that reported power in any run.
func poweredGPUs(runs []sampledRun) []string {
	powered := map[string]bool{}
	for _, run := range runs {
		for _, sample := range run.samples {
			if _, ok := sensorPower(sample); ok {
				powered[sample.Device] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(powered))
}

// energyOf adds up the GPUs. The total needs every run; the figure per token is over the runs that have one.
func energyOf(runs []sampledRun, gpus []string) (totalJ, perTokenJ *float64) {
	var joules float64
	var tokens, measured int
	for _, run := range runs {
		if runJ, ok := run.energy(gpus); ok {
			joules, tokens, measured = joules+runJ, tokens+run.outputTokens, measured+1
		}
	}
	if measured > 0 && measured == len(runs) {
		totalJ = &joules
	}
	if tokens > 0 {
		perTokenJ = new(joules / float64(tokens))
	}
	return totalJ, perTokenJ
}

func (r sampledRun) energy(gpus []string) (joules float64, ok bool) {
	traces := r.traces(sensorPower)
	for _, gpu := range gpus {
		microjoules, ok := integratePower(traces[gpu], r.pass.WallS)
		if !ok {
			return 0, false
		}
		joules += microjoules / 1e6
	}
	return joules, joules > 0
}

// integratePower is the area from 0 to wallS under straight lines between the points,
// with the first and last values held out to the ends.
func integratePower(points []sensorPoint, wallS float64) (area float64, ok bool) {
	if len(points) == 0 {
		return 0, false
	}
	first, last := points[0], points[len(points)-1]
	points = slices.Concat([]sensorPoint{{min(first.atS, 0), first.value}}, points, []sensorPoint{{max(last.atS, wallS), last.value}})
	for i := 1; i < len(points); i++ {
		a, b := points[i-1], points[i]
		from, to := max(a.atS, 0), min(b.atS, wallS)
		if to <= from {
			continue
		}
		if to-from > max(powerGapS, wallS/2) {
			return 0, false
		}
		middle := ((from+to)/2 - a.atS) / (b.atS - a.atS)
		area += (to - from) * (a.value + middle*(b.value-a.value))
	}
	return area, true
}
