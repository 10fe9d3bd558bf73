package compare

import (
	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/timing"
	"github.com/inferpair/inferpair/compare/result"
)

// Throughputs are one side's runs at each level, and the start that each run was in.
type Throughputs struct {
	ByLevel [][]float64
	Starts  []int
}

// ResultOfThroughputs is a comparison that has nothing but those figures.
func ResultOfThroughputs(stock, patched Throughputs, schedule record.Schedule) *result.Result {
	measured := &result.Result{Stock: &result.Side{Complete: true}, Patched: &result.Side{Complete: true}}
	measured.Design = designOf(stock.capture(schedule), patched.capture(schedule))
	for level := range stock.ByLevel {
		cell := &result.Cell{Level: level + 1}
		var before, after timing.Samples
		cell.Stock, before = stock.setting(level, schedule.Managed)
		cell.Patched, after = patched.setting(level, schedule.Managed)
		cell.Comparison = &result.Comparison{}
		timing.AddChanges(cell, before, after, measured.Design, 0)
		measured.Cells = append(measured.Cells, cell)
	}
	return measured
}

func (t Throughputs) capture(schedule record.Schedule) *record.Manifest {
	capture := &record.Manifest{Schedule: schedule}
	capture.Schedule.Runs, capture.Schedule.Levels, capture.Workload.Phases = len(t.Starts), []int{1}, []string{""}
	for i, start := range t.Starts {
		key := record.PassKey{View: record.Timed, Level: 1, Run: i + 1}
		capture.Passes = append(capture.Passes, record.Pass{PassKey: key, Start: start})
	}
	return capture
}

func (t Throughputs) setting(level int, managed bool) (*result.Setting, timing.Samples) {
	runs := t.ByLevel[level]
	sampled := timing.Sample{Units: runs, Runs: stat.Runs{Values: runs, Starts: t.Starts}}
	if managed {
		byStart := make([][]float64, t.Starts[len(runs)-1]+1)
		for i, start := range t.Starts {
			byStart[start] = append(byStart[start], runs[i])
		}
		sampled.Units = nil
		for _, runs := range byStart {
			mean, _ := stats.HarmonicMean(runs)
			sampled.Units = append(sampled.Units, mean)
		}
	}
	overall, _ := stats.HarmonicMean(runs)
	return &result.Setting{AggregateOutputTokensS: &overall}, timing.Samples{result.MetricThroughput: sampled}
}
