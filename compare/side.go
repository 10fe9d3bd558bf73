package compare

import (
	"cmp"
	"slices"
	"time"

	"github.com/inferpair/inferpair/compare/internal/resources"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/timing"
	"github.com/inferpair/inferpair/compare/result"
)

// identify says what a capture is, and where it came from. That is all that is told of a reference.
func identify(capture *source.Source) *result.Side {
	side := &result.Side{
		Label: capture.Label, Source: result.OwnSource, Server: &capture.Server, Hardware: &capture.Hardware,
		Invocation: capture.Invocation, Complete: capture.Complete,
		Origin: result.Origin{ToolVersion: capture.ToolVersion, Dir: cmp.Or(capture.Out, capture.Name)},
	}
	if !capture.Created.IsZero() {
		side.Captured = capture.Created.UTC().Format(time.RFC3339)
	}
	return side
}

// describeSide is the capture as a side of a report, with its warnings. Its cells must have been measured.
func describeSide(
	s *timing.Side, cells []*result.Cell, settingOf func(*result.Cell) *result.Setting,
) (side *result.Side, warnings []string) {
	side = identify(s.Source)
	side.Workload, side.Schedule, side.Stopped, side.Notes = &s.Workload, &s.Schedule, s.Stopped, s.Notes
	side.ScalingFlattensAt = timing.ScalingFlattensAt(cells, settingOf)
	var loads []float64
	for _, start := range s.Starts {
		loads = stat.AppendKnown(loads, start.LoadS)
		if start.Crash != "" {
			side.Crashes = append(side.Crashes, start.Crash)
		}
	}
	side.LoadS = stat.Describe(loads)

	runs := s.Sensors()
	slices.SortStableFunc(runs, func(a, b resources.Run) int { return a.Pass.Began.Compare(b.Pass.Began) })
	side.Memory, warnings = resources.MeasureMemory(s.Starts, runs)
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
