package timing

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/resources"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// Side gathers the timed runs of one capture while other packages read them.
type Side struct {
	*source.Source
	slo  result.SLO
	runs []*timedRun
	// OwnMemory says that the server's own memory stands in for the cards'.
	OwnMemory bool
	compared  []*timedRun // of the cells whose speed is judged
}

// Watch begins to gather runs. The time to each answer's nth token is measured too.
func Watch(capture *source.Source, slo result.SLO, nthToken int) *Side {
	loadedBeside := capture.Schedule.Managed && hasPairs(capture.Manifest) // while the other server was on the machine
	side := &Side{Source: capture, slo: slo, OwnMemory: loadedBeside}
	capture.OnTimed = func(pass *record.Pass) func(*source.Request, *record.Response) {
		run := &timedRun{pass: pass, nthToken: nthToken}
		side.runs = append(side.runs, run)
		return run.add
	}
	return side
}

// runsOf lists the runs of a cell that have been read, and reads their sensor samples.
func (s *Side) runsOf(phase string, level int) (runs []*timedRun) {
	for _, run := range s.runs {
		if run.pass.Phase == phase && run.pass.Level == level {
			samples := s.Samples(run.pass)
			if s.OwnMemory {
				samples = resources.OwnMemory(samples)
			}
			run.sensors = resources.NewRun(*run.pass, run.outputTokens, samples, s.Hardware.GPUs)
			runs = append(runs, run)
		}
	}
	return runs
}

// wholeRuns leaves out the runs that a crash cut short.
func wholeRuns(runs []*timedRun) []*timedRun {
	return slices.DeleteFunc(slices.Clone(runs), func(run *timedRun) bool { return run.pass.Cut })
}

func sensorsOf(runs []*timedRun) (sensors []resources.Run) {
	for _, run := range wholeRuns(runs) {
		sensors = append(sensors, run.sensors)
	}
	return sensors
}

// Sensors has the samples of every whole run of the cells that have been measured.
func (s *Side) Sensors() []resources.Run { return sensorsOf(s.runs) }

// MeasureAlone reads and measures one cell of a capture that is compared with nothing.
func (s *Side) MeasureAlone(cell *result.Cell, phase string) (warnings []string) {
	for run := 1; run <= s.RunsOf(record.Timed, record.PassKey{Phase: phase, Level: cell.Level}); run++ {
		for range s.Answers(record.PassKey{View: record.Timed, Phase: phase, Level: cell.Level, Run: run}) {
			// Going by is enough for an answer to be timed.
		}
	}
	runs := s.runsOf(phase, cell.Level)
	cell.Stock, _ = s.setting(runs, runs)
	cell.Stock.PerRequest = rowsOf(runs)
	return s.loadWarnings(cell, cell.Stock, runs)
}

// Compare measures a cell on both sides, and fills in the changes of its Comparison. Its timed passes must have been
// read. The warnings name what made the comparison unfair.
func Compare(cell *result.Cell, phase string, stock, patched *Side, design result.Design) (warnings []string) {
	stockRuns, patchedRuns := stock.runsOf(phase, cell.Level), patched.runsOf(phase, cell.Level)
	ours, theirs := comparedPasses(stock.Manifest, patched.Manifest, phase, cell.Level, design.Unit == result.UnitRound)
	stockCompared, patchedCompared := among(stockRuns, ours), among(patchedRuns, theirs)
	if cell.Rate > 0 {
		// Each run has arrivals of its own, so it is set against the one with its number, even in a stored baseline.
		stockCompared, design.Paired = stockCompared[:min(len(stockCompared), max(len(patchedCompared), 1))], true
		stockRuns = stockCompared
	}
	var before, after Samples
	cell.Stock, before = stock.setting(stockRuns, stockCompared)
	cell.Patched, after = patched.setting(patchedRuns, patchedCompared)
	if cell.Fitted() { // its one run is a medley, whose times would only be taken for findings
		cell.Stock.PrefillByLength, cell.Patched.PrefillByLength = nil, nil
		return unequalWork(cell)
	}
	var uneven float64
	if design.Unit == result.UnitRound {
		stock.sampleRounds(wholeRuns(stockCompared), before)
		patched.sampleRounds(wholeRuns(patchedCompared), after)
	} else if design.Allowance {
		uneven = unevenness(wholeRuns(stockCompared), wholeRuns(patchedCompared))
	}
	if AddChanges(cell, before, after, design, uneven); !cell.Supplement {
		stock.compared = append(stock.compared, stockCompared...)
		patched.compared = append(patched.compared, patchedCompared...)
	}
	return slices.Concat(unequalWork(cell),
		stock.loadWarnings(cell, cell.Stock, stockRuns), patched.loadWarnings(cell, cell.Patched, patchedRuns),
		resources.Unfairness(cell.Name(), sensorsOf(stockCompared), sensorsOf(patchedCompared)))
}

// OfStock and OfPatched pick one side's setting of a cell.
func OfStock(cell *result.Cell) *result.Setting   { return cell.Stock }
func OfPatched(cell *result.Cell) *result.Setting { return cell.Patched }

// ScalingFlattensAt finds, per phase, the level after which throughput hardly rises.
func ScalingFlattensAt(cells []*result.Cell, settingOf func(*result.Cell) *result.Setting) map[string]int {
	flattens := map[string]int{}
	for i := 1; i < len(cells); i++ {
		lower, higher := cells[i-1], cells[i]
		before, after := settingOf(lower).AggregateOutputTokensS, settingOf(higher).AggregateOutputTokensS
		if lower.Phase != higher.Phase || before == nil || after == nil {
			continue
		}
		if *after >= threshold.ScalingGain**before {
			delete(flattens, lower.Phase)
		} else if flattens[lower.Phase] == 0 {
			flattens[lower.Phase] = lower.Level
		}
	}
	return flattens
}
