package compare

import (
	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// Throughputs are one side's runs at each level, and the start that each run was in.
type Throughputs struct {
	ByLevel [][]float64
	Starts  []int
}

// ResultOfThroughputs is a comparison that has nothing but those figures.
func ResultOfThroughputs(stock, patched Throughputs, schedule record.Schedule) *Result {
	result := &Result{Stock: &Side{Complete: true}, Patched: &Side{Complete: true}}
	result.Design = designOf(stock.capture(schedule), patched.capture(schedule))
	for level := range stock.ByLevel {
		cell := &Cell{Level: level + 1}
		var before, after samples
		cell.Stock, before = stock.setting(level, schedule.Managed)
		cell.Patched, after = patched.setting(level, schedule.Managed)
		cell.Comparison = newComparison(cell.Stock, cell.Patched, before, after, result.Design, 0)
		result.Cells = append(result.Cells, cell)
	}
	return result
}

func (t Throughputs) capture(schedule record.Schedule) *record.Capture {
	capture := &record.Capture{Manifest: record.Manifest{Schedule: schedule}}
	capture.Schedule.Runs = len(t.Starts)
	for _, start := range t.Starts {
		capture.Passes = append(capture.Passes, record.Pass{PassKey: record.PassKey{View: record.Timed}, Start: start})
	}
	return capture
}

func (t Throughputs) setting(level int, managed bool) (*Setting, samples) {
	runs := t.ByLevel[level]
	sampled := sample{units: runs, runs: stat.Runs{Values: runs, Starts: t.Starts}}
	if managed {
		byStart := make([][]float64, t.Starts[len(runs)-1]+1)
		for i, start := range t.Starts {
			byStart[start] = append(byStart[start], runs[i])
		}
		sampled.units = nil
		for _, runs := range byStart {
			mean, _ := stats.HarmonicMean(runs)
			sampled.units = append(sampled.units, mean)
		}
	}
	return &Setting{AggregateOutputTokensS: overall(runs)}, samples{MetricThroughput: sampled}
}
