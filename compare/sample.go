package compare

import (
	"maps"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/internal/timing"
)

// sample is what one side's figure was in each sampling unit, which is a run or a server start, and in each run.
type sample struct {
	units []float64
	runs  stat.Runs
}

// samples are by metric.
type samples map[string]sample

// sampleRuns measures each run alone, and each start if those are the sampling units.
func (s *capturedSide) sampleRuns(runs []*timing.Run) samples {
	all, starts := samples{}, map[int][]*timing.Run{}
	each := func(runs []*timing.Run, add func(one *sample, value float64)) {
		setting, _ := s.summarise(runs)
		for metric, figure := range setting.figures() {
			if one := all[metric]; figure != nil {
				add(&one, *figure)
				all[metric] = one
			}
		}
	}
	for _, run := range runs {
		starts[run.Pass.Start] = append(starts[run.Pass.Start], run)
		each([]*timing.Run{run}, func(one *sample, value float64) {
			one.runs.Values, one.runs.Starts = append(one.runs.Values, value), append(one.runs.Starts, run.Pass.Start)
			if !s.Schedule.Managed {
				one.units = append(one.units, value)
			}
		})
	}
	if s.Schedule.Managed { // runs within one start share its autotuning, so they are not independent
		for _, start := range slices.Sorted(maps.Keys(starts)) {
			each(starts[start], func(one *sample, value float64) { one.units = append(one.units, value) })
		}
	}
	return all
}

// reaching scales the sample as stat.Reaching does.
func (s sample) reaching(figure float64) sample {
	s.units, s.runs.Values = stat.Reaching(s.units, figure), stat.Reaching(s.runs.Values, figure)
	return s
}

// fresh is the mean of each start's first run, and the share of the runs that those are; 0 if there are none.
func (s sample) fresh() (mean, share float64) {
	var sum, starts float64
	for i, value := range s.runs.Values {
		if i == 0 || s.runs.Starts[i] != s.runs.Starts[i-1] {
			sum, starts = sum+value, starts+1
		}
	}
	return sum / max(starts, 1), starts / max(float64(len(s.runs.Values)), 1)
}

// allowanceFor is how much a metric is taken to vary in a design that has too few units to show it.
func allowanceFor(metric string) stat.Allowance {
	allowed := stat.Allowance{BetweenRuns: threshold.RunAllowance, BetweenStarts: threshold.StartAllowance}
	if strings.HasPrefix(metric, MetricTTFT) || metric == MetricGap || isPercentile(metric) {
		allowed.BetweenRuns = threshold.UnsteadyRunAllowance
	}
	return allowed
}

func isPercentile(metric string) bool {
	return strings.Contains(metric, "_p") && metric != MetricEnergy
}
