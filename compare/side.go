package compare

import (
	"cmp"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/resources"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/internal/timing"
)

const defaultNthToken = 50

// capturedSide is a capture that is being read, with the timed runs that have gone by.
type capturedSide struct {
	*source.Source
	runs    []*timing.Run
	samples map[*timing.Run][]record.Sample
	slo     SLO
}

func openSide(capture *record.Capture, requests *source.Requests, options Options) (*capturedSide, error) {
	opened, err := source.Open(capture, requests)
	side := &capturedSide{Source: opened, samples: map[*timing.Run][]record.Sample{}, slo: options.SLO}
	opened.OnTimed = func(pass *record.Pass) func(*source.Request, *record.Response) {
		run := timing.NewRun(pass, cmp.Or(options.NthToken, defaultNthToken))
		side.runs = append(side.runs, run)
		return run.Add
	}
	return side, err
}

// readSamples reads the sensor samples of the runs that have gone by.
func (s *capturedSide) readSamples() (err error) {
	for _, run := range s.runs[len(s.samples):] {
		if s.samples[run], err = s.ReadSamples(run.Pass); err != nil {
			return err
		}
	}
	return nil
}

func (s *capturedSide) runsOf(phase string, level int) []*timing.Run {
	return slices.DeleteFunc(slices.Clone(s.runs), func(run *timing.Run) bool {
		return run.Pass.Phase != phase || run.Pass.Level != level
	})
}

// wholeRuns leaves out the runs that a crash cut short.
func wholeRuns(runs []*timing.Run) []*timing.Run {
	return slices.DeleteFunc(slices.Clone(runs), func(run *timing.Run) bool { return run.Pass.Cut })
}

// sampled joins the whole runs with their sensor samples.
func (s *capturedSide) sampled(runs []*timing.Run) (sampled []resources.Run) {
	for _, run := range wholeRuns(runs) {
		sampled = append(sampled, resources.NewRun(*run.Pass, run.OutputTokens, s.samples[run], s.Hardware.GPUs))
	}
	return sampled
}

// cellAlone reads and measures one cell of a capture that is compared with nothing.
func (s *capturedSide) cellAlone(phase string, level int) (*Cell, error) {
	for run := 1; run <= s.Schedule.Runs; run++ {
		if err := s.Scan(record.PassKey{View: record.Timed, Phase: phase, Level: level, Run: run}, nil); err != nil {
			return nil, err
		}
	}
	if err := s.readSamples(); err != nil {
		return nil, err
	}
	cell, runs := newCell(s.Capture, phase, level), s.runsOf(phase, level)
	cell.Stock, _ = s.setting(runs)
	for _, run := range runs {
		for _, answer := range run.Answers() {
			cell.Stock.PerRequest = append(cell.Stock.PerRequest, RequestRow(answer.Row))
		}
	}
	return cell, nil
}

// describe is the capture as a side of a report, with its warnings. Its cells must have been measured.
func (s *capturedSide) describe(cells []*Cell, settingOf func(*Cell) *Setting) (*Side, []string) {
	side := &Side{
		Label: s.Label, Source: "inferpair", Server: &s.Server, Hardware: &s.Hardware, Workload: &s.Workload,
		Schedule: &s.Schedule, Invocation: s.Invocation, Complete: s.Complete, Stopped: s.Stopped, Notes: s.Notes,
		ScalingFlattensAt: scalingFlattensAt(cells, settingOf), Origin: originOf(s.Capture),
	}
	var loads []float64
	for _, start := range s.Starts {
		if start.LoadS != nil {
			loads = append(loads, *start.LoadS)
		}
		if start.Crash != "" {
			side.Crashes = append(side.Crashes, start.Crash)
		}
	}
	side.LoadS = stat.Describe(loads)

	runs := s.sampled(s.runs)
	slices.SortStableFunc(runs, func(a, b resources.Run) int { return a.Pass.Began.Compare(b.Pass.Began) })
	memory, warnings := resources.MeasureMemory(s.Starts, runs)
	side.Memory = Memory(memory)
	// The user cannot lengthen the phases that only add to the numerics, and no limit judges their figures.
	runs = slices.DeleteFunc(runs, func(run resources.Run) bool { return s.Workload.OnlyForNumerics(run.Pass.Phase) })
	warnings = append(warnings, resources.Staleness(runs)...)
	if !s.Complete && !s.Stopped {
		warnings = append(warnings, "the capture is incomplete; --resume continues it.")
	}
	for i := range warnings {
		warnings[i] = s.Label + ": " + warnings[i]
	}
	return side, warnings
}

func stockSetting(cell *Cell) *Setting   { return cell.Stock }
func patchedSetting(cell *Cell) *Setting { return cell.Patched }

// scalingFlattensAt finds, per phase, the level after which throughput hardly rises.
func scalingFlattensAt(cells []*Cell, settingOf func(*Cell) *Setting) map[string]int {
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
