// Package compare turns captures into measurements. It uses no network and no clock, and passes no judgement: that is
// package gate's.
package compare

import (
	"cmp"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/foreign"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/timing"
	"github.com/inferpair/inferpair/compare/result"
)

// Result holds every measurement of one server, or of two side by side.
type Result = result.Result

// Options adjust what is measured.
type Options struct {
	SelfCheck bool       // allow a capture to be compared with itself
	NthToken  int        // the time to this token is reported; 0 is the 50th
	SLO       result.SLO // goodput and attainment are measured by this, unless it is empty
	// Reference, unless nil, is a more precise server's scoring of stock's tokens.
	Reference *record.Capture
}

// Captures compares two captures of one workload.
func Captures(stock, patched *record.Capture, options Options) (*Result, error) {
	return Sources(source.Folder{Capture: stock}, source.Folder{Capture: patched}, options)
}

// Sources is Captures for captures that need not be stored in files.
func Sources(stock, patched source.Capture, options Options) (*Result, error) {
	p, err := openPair(source.New(stock), source.New(patched), options)
	if err != nil {
		return nil, err
	}
	return p.compare(options)
}

// Show measures one capture alone. The result has no patched side.
func Show(stored *record.Capture, options Options) (*Result, error) {
	capture := source.New(source.Folder{Capture: stored})
	if err := checkHasRuns(capture); err != nil {
		return nil, err
	}
	if err := source.Load(capture); err != nil {
		return nil, err
	}
	side := options.watch(capture)
	measured := &Result{TextOnly: capture.Workload.TopLogprobs == 0, SLO: options.SLO}
	var cellWarnings []string
	for _, phase := range capture.Workload.Phases {
		for _, cell := range cellsOf(capture.Manifest, phase) {
			measured.Cells = append(measured.Cells, cell)
			cellWarnings = append(cellWarnings, side.MeasureAlone(cell, phase)...)
		}
	}
	if err := capture.Err(); err != nil {
		return nil, err
	}
	measured.Stock, measured.Warnings = describeSide(side, measured.Cells, timing.OfStock)
	measured.Warnings = append(measured.Warnings, cellWarnings...)
	return measured, nil
}

func (o Options) watch(capture *source.Source) *timing.Side {
	const defaultNthToken = 50
	return timing.Watch(capture, o.SLO, cmp.Or(o.NthToken, defaultNthToken))
}

// cellsOf gives a phase an empty cell for each of its levels.
func cellsOf(capture *record.Manifest, phase string) (cells []*result.Cell) {
	workload := &capture.Workload
	for _, level := range workload.LevelsOf(phase, capture.Schedule.Levels) {
		cell := &result.Cell{Phase: phase, Level: level, NoiseFrom: workload.NoiseFrom[phase]}
		if traffic := workload.Supplement(phase); traffic.OpenLoop() {
			cell.OpenLoop, cell.Rate = true, traffic.Rate
		} else if cell.Supplement = workload.OnlyForNumerics(phase); !cell.Supplement && len(workload.OwnPhases()) == 1 {
			cell.Phase = "" // so that its key does not depend on whether the workload has supplements
		}
		cells = append(cells, cell)
	}
	return cells
}

// Import reads the result file of another tool. The result has a patched side only if the file holds both.
func Import(path string) (*Result, error) { return foreign.Import(path) }

// CompareFiles compares the speed and resources in two result files of one other tool.
func CompareFiles(stockPath, patchedPath string) (*Result, error) {
	return foreign.CompareFiles(stockPath, patchedPath)
}
