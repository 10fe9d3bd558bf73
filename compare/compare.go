package compare

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/behaviour"
	"github.com/inferpair/inferpair/compare/internal/source"
)

// Options adjust what is measured.
type Options struct {
	SelfCheck bool // allow a capture to be compared with itself
	NthToken  int  // the time to this token is reported; 0 is the 50th
	SLO       SLO  // goodput and attainment are measured by this, unless it is empty
	// Reference, unless nil, is a more precise server's scoring of stock's tokens.
	Reference *record.Capture
}

// Captures compares two captures of one workload.
func Captures(stock, patched *record.Capture, options Options) (*Result, error) {
	if err := checkComparable(stock, patched, options); err != nil {
		return nil, err
	}
	pair, err := openPair(stock, patched, options)
	if err != nil {
		return nil, err
	}
	result := &Result{TextOnly: stock.Workload.TopLogprobs == 0, Design: designOf(stock, patched), SLO: options.SLO}
	var cellWarnings, stockWarnings, patchedWarnings []string
	var phases []string
	phases, result.UnsharedPhases = sharedPhases(&stock.Workload, &patched.Workload)
	for _, phase := range phases {
		cells, err := pair.comparePhase(phase, result.Design)
		if err != nil {
			return nil, err
		}
		result.Cells = append(result.Cells, cells...)
		for _, cell := range cells {
			cellWarnings = append(cellWarnings, pair.cellWarnings(cell, phase)...)
		}
	}
	result.Behaviour, err = behaviour.CompareStages(pair.stock.Source, pair.patched.Source, pair.numerics.Apart)
	if err != nil {
		return nil, err
	}
	result.Stock, stockWarnings = pair.stock.describe(result.Cells, stockSetting)
	result.Patched, patchedWarnings = pair.patched.describe(result.Cells, patchedSetting)
	if result.Stock.Label == result.Patched.Label {
		result.Stock.Label, result.Patched.Label = result.Stock.Label+"-stock", result.Patched.Label+"-patched"
	}
	result.Reference = referenceSide(options.Reference)
	result.Differences = differences(&stock.Manifest, &patched.Manifest)
	if meant := options.SelfCheck || result.Design.Paired && patched.Schedule.SelfCheck; !meant {
		result.Sameness = stock.Sameness(&patched.Manifest)
	}
	result.Warnings = slices.Concat(pair.designWarnings(result), stockWarnings, patchedWarnings, cellWarnings)
	return result, nil
}

// Show measures one capture alone. The result has no patched side.
func Show(capture *record.Capture, options Options) (*Result, error) {
	if err := checkHasRuns(capture); err != nil {
		return nil, err
	}
	requests, err := source.ReadRequests(capture)
	if err != nil {
		return nil, err
	}
	side, err := openSide(capture, requests, options)
	if err != nil {
		return nil, err
	}
	result := &Result{TextOnly: capture.Workload.TopLogprobs == 0, SLO: options.SLO}
	var cellWarnings []string
	for _, phase := range capture.Workload.Phases {
		for _, level := range capture.Workload.LevelsOf(phase, capture.Schedule.Levels) {
			cell, err := side.cellAlone(phase, level)
			if err != nil {
				return nil, err
			}
			result.Cells = append(result.Cells, cell)
			cellWarnings = append(cellWarnings, side.loadWarnings(cell, cell.Stock, side.runsOf(phase, level))...)
		}
	}
	result.Stock, result.Warnings = side.describe(result.Cells, stockSetting)
	result.Warnings = append(result.Warnings, cellWarnings...)
	return result, nil
}

func newCell(capture *record.Capture, phase string, level int) *Cell {
	if traffic := capture.Workload.Supplement(phase); traffic.OpenLoop() {
		return &Cell{Phase: phase, Level: level, OpenLoop: true, Rate: traffic.Rate}
	}
	supplement := capture.Workload.OnlyForNumerics(phase)
	if len(capture.Workload.OwnPhases()) == 1 && !supplement {
		phase = "" // its keys are what they were before the suite had supplements
	}
	return &Cell{Phase: phase, Level: level, Supplement: supplement}
}
