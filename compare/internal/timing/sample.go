package timing

import (
	"maps"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// Sample is what one side's figure was in each sampling unit, which is a run or a server start, and in each run.
type Sample struct {
	Units []float64
	Runs  stat.Runs
	// Without has the figure of all the runs without each block of their rounds in turn, if they were taken in rounds.
	Without stat.Runs
}

// Samples are by metric.
type Samples map[string]Sample

// sampleRuns measures each run alone, and each start if those are the sampling units.
func (s *Side) sampleRuns(runs []*timedRun) Samples {
	all, starts := Samples{}, map[int][]*timedRun{}
	each := func(runs []*timedRun, add func(one *Sample, value float64)) {
		for metric, figure := range s.summarise(runs).Figures() {
			if one := all[metric]; figure != nil {
				add(&one, *figure)
				all[metric] = one
			}
		}
	}
	for _, run := range runs {
		starts[run.pass.Start] = append(starts[run.pass.Start], run)
		each([]*timedRun{run}, func(one *Sample, value float64) {
			one.Runs.Values, one.Runs.Starts = append(one.Runs.Values, value), append(one.Runs.Starts, run.pass.Start)
			if !s.Schedule.Managed {
				one.Units = append(one.Units, value)
			}
		})
	}
	if s.Schedule.Managed { // runs within one start share its autotuning, so they are not independent
		for _, start := range slices.Sorted(maps.Keys(starts)) {
			each(starts[start], func(one *Sample, value float64) { one.Units = append(one.Units, value) })
		}
	}
	return all
}

// reaching scales the sample as stat.Reaching does.
func (s Sample) reaching(figure float64) Sample {
	s.Units, s.Runs.Values = stat.Reaching(s.Units, figure), stat.Reaching(s.Runs.Values, figure)
	return s
}

// fresh is the mean of each start's first run, and the share of the runs that those are; 0 if there are none.
func (s Sample) fresh() (mean, share float64) {
	var sum, starts float64
	for i, value := range s.Runs.Values {
		if i == 0 || s.Runs.Starts[i] != s.Runs.Starts[i-1] {
			sum, starts = sum+value, starts+1
		}
	}
	return sum / max(starts, 1), starts / max(float64(len(s.Runs.Values)), 1)
}

// allowanceFor is how much a metric is taken to vary in a design that has too few units to show it.
func allowanceFor(metric string) stat.Allowance {
	allowed := stat.Allowance{BetweenRuns: threshold.RunAllowance, BetweenStarts: threshold.StartAllowance}
	if strings.HasPrefix(metric, result.MetricTTFT) || metric == result.MetricGap || isPercentile(metric) {
		allowed.BetweenRuns = threshold.UnsteadyRunAllowance
	}
	return allowed
}

func isMemory(metric string) bool {
	return metric == result.MetricVRAM || metric == result.MetricHostMemory
}

func isPercentile(metric string) bool {
	return strings.Contains(metric, "_p") && metric != result.MetricEnergy
}

// hasFewUnits says that the sampling units of some runs are too few to give an interval that is of any use.
func hasFewUnits(managed bool, runs []*record.Pass) bool {
	starts := map[int]bool{}
	for _, pass := range runs {
		starts[pass.Start] = true
	}
	return managed && len(starts) < threshold.LeastStarts || len(runs) < 2
}
