package resources

import (
	"maps"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// poweredGPUs are those that reported power or energy in any run.
func poweredGPUs(runs []Run) []string {
	powered := map[string]bool{}
	for _, run := range runs {
		for _, sample := range run.Samples {
			if _, ok := sensorPower(sample); ok || sample.Values[sensorEnergy] > 0 {
				powered[sample.Device] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(powered))
}

// energyOf adds up the GPUs. The total needs every run; the figure per token is over the runs that have one.
func energyOf(runs []Run, gpus []string) (totalJ, perTokenJ *float64) {
	var joules float64
	var tokens, measured int
	for _, run := range runs {
		if runJ, ok := run.energy(gpus); ok {
			joules, tokens, measured = joules+runJ, tokens+run.OutputTokens, measured+1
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

func (r Run) energy(gpus []string) (joules float64, ok bool) {
	if r.tooFewRenewals() {
		return 0, false
	}
	counters, powers := r.traces(sensorNamed(sensorEnergy)), r.traces(sensorPower)
	for _, gpu := range gpus {
		microjoules, ok := countedEnergy(counters[gpu], r.Pass.WallS)
		if !ok {
			microjoules, ok = integratePower(powers[gpu], r.Pass.WallS)
		}
		if !ok {
			return 0, false
		}
		joules += microjoules / 1e6
	}
	return joules, joules > 0
}

// countedEnergy is the growth of a card's energy counter from 0 to wallS. The time before the first reading and after
// the last is taken at the mean power of the rest, and so is a step in which the counter wrapped, was reset or jumped.
func countedEnergy(points []sensorPoint, wallS float64) (microjoules float64, ok bool) {
	// A counter may be updated less often than it is read. A value belongs to the time at which it first appeared.
	points = slices.CompactFunc(points, func(a, b sensorPoint) bool { return a.value == b.value })
	var coveredS float64
	for i := 1; i < len(points); i++ {
		a, b := points[i-1], points[i]
		withinS, microwatts := min(b.atS, wallS)-max(a.atS, 0), (b.value-a.value)/(b.atS-a.atS)
		if withinS > 0 && microwatts > 0 && microwatts < threshold.MostWatts*1e6 {
			microjoules, coveredS = microjoules+microwatts*withinS, coveredS+withinS
		}
	}
	if coveredS == 0 || coveredS < threshold.CounterCoverage*wallS {
		return 0, false
	}
	return microjoules * wallS / coveredS, true
}

// integratePower is the area from 0 to wallS under straight lines between the points,
// with the first and last values held out to the ends.
func integratePower(points []sensorPoint, wallS float64) (area float64, ok bool) {
	if len(points) == 0 {
		return 0, false
	}
	first, last := points[0], points[len(points)-1]
	first.atS, last.atS = min(first.atS, 0), max(last.atS, wallS)
	points = slices.Concat([]sensorPoint{first}, points, []sensorPoint{last})
	for i := 1; i < len(points); i++ {
		a, b := points[i-1], points[i]
		from, to := max(a.atS, 0), min(b.atS, wallS)
		if to <= from {
			continue
		}
		if to-from > max(threshold.PowerGapS, wallS/2) {
			return 0, false
		}
		middle := ((from+to)/2 - a.atS) / (b.atS - a.atS)
		area += (to - from) * (a.value + middle*(b.value-a.value))
	}
	return area, true
}
