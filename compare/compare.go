package compare

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// Options adjust what is measured.
type Options struct {
	SelfCheck bool // allow a capture to be compared with itself
	NthToken  int  // the time to this token is reported; 0 is the 50th
}

// Captures compares two captures of one workload.
func Captures(stock, patched *record.Capture, options Options) (*Result, error) {
	if err := checkComparable(stock, patched, options); err != nil {
		return nil, err
	}
	requests, err := readRequests(stock)
	if err != nil {
		return nil, err
	}
	pair := &pair{requests: requests}
	if pair.stock, err = newSource(stock, requests, options); err != nil {
		return nil, err
	}
	if pair.patched, err = newSource(patched, requests, options); err != nil {
		return nil, err
	}
	pair.shareTokenKeys()
	result := &Result{TextOnly: stock.Workload.TopLogprobs == 0, Design: designOf(stock, patched)}
	for _, phase := range stock.Workload.Phases {
		evidence, err := pair.comparePhase(phase)
		if err != nil {
			return nil, err
		}
		for i, level := range stock.Schedule.Levels {
			cell := pair.cell(phase, level, result.Design)
			evidence[i].fill(cell.Comparison)
			result.Cells = append(result.Cells, cell)
			result.Warnings = append(result.Warnings, pair.cellWarnings(cell, phase)...)
		}
	}
	var stockWarnings, patchedWarnings []string
	result.Stock, stockWarnings = pair.stock.describe(result.Cells, func(c *Cell) *Setting { return c.Stock })
	result.Patched, patchedWarnings = pair.patched.describe(result.Cells, func(c *Cell) *Setting { return c.Patched })
	if result.Stock.Label == result.Patched.Label {
		result.Stock.Label, result.Patched.Label = result.Stock.Label+"-stock", result.Patched.Label+"-patched"
	}
	result.Differences = differences(&stock.Manifest, &patched.Manifest)
	result.Warnings = slices.Concat(pair.designWarnings(result), stockWarnings, patchedWarnings, result.Warnings)
	return result, nil
}

// Show measures one capture alone. The result has no patched side.
func Show(capture *record.Capture, options Options) (*Result, error) {
	requests, err := readRequests(capture)
	if err != nil {
		return nil, err
	}
	source, err := newSource(capture, requests, options)
	if err != nil {
		return nil, err
	}
	result := &Result{TextOnly: capture.Workload.TopLogprobs == 0}
	for _, phase := range capture.Workload.Phases {
		for _, level := range capture.Schedule.Levels {
			for run := 1; run <= capture.Schedule.Runs; run++ {
				if err := source.scan(record.PassKey{View: record.Timed, Phase: phase, Level: level, Run: run}, nil); err != nil {
					return nil, err
				}
			}
			cell, runs := newCell(capture, phase, level), source.runsOf(phase, level)
			cell.Stock, _ = source.setting(runs)
			cell.Stock.PerRequest = requestRows(runs)
			result.Cells = append(result.Cells, cell)
			result.Warnings = append(result.Warnings, source.loadWarnings(cell, cell.Stock, runs)...)
		}
	}
	side, warnings := source.describe(result.Cells, func(c *Cell) *Setting { return c.Stock })
	result.Stock, result.Warnings = side, append(warnings, result.Warnings...)
	return result, nil
}

func newCell(capture *record.Capture, phase string, level int) *Cell {
	if len(capture.Workload.Phases) == 1 {
		phase = ""
	}
	return &Cell{Phase: phase, Level: level}
}

func (p *pair) cell(phase string, level int, design Design) *Cell {
	cell := newCell(p.stock.Capture, phase, level)
	var stockUnits, patchedUnits unitValues
	cell.Stock, stockUnits = p.stock.setting(p.stock.runsOf(phase, level))
	cell.Patched, patchedUnits = p.patched.setting(p.patched.runsOf(phase, level))
	cell.Comparison = newComparison(cell.Stock, cell.Patched, stockUnits, patchedUnits, design)
	return cell
}

func checkComparable(stock, patched *record.Capture, options Options) error {
	if stock.ID == patched.ID && !options.SelfCheck {
		return fmt.Errorf("%s and %s are the same capture, which would look perfect; add --self-check if that is meant", stock.Dir, patched.Dir)
	}
	a, b := stock.Workload, patched.Workload
	differ := func(what string, stockHas, patchedHas any) string {
		if stockText, patchedText := fmt.Sprint(stockHas), fmt.Sprint(patchedHas); stockText != patchedText {
			return fmt.Sprintf("%s %s against %s", what, stockText, patchedText)
		}
		return ""
	}
	difference := cmp.Or(
		differ("API", a.API, b.API), differ("top logprobs", a.TopLogprobs, b.TopLogprobs), differ("seed", a.Seed, b.Seed),
		differ("fixed length", a.FixedLength, b.FixedLength), differ("phases", a.Phases, b.Phases),
		differ("concurrency", stock.Schedule.Levels, patched.Schedule.Levels),
		differ("waves", stock.Schedule.Wave, patched.Schedule.Wave),
		differ("timing logprobs", stock.Schedule.TimingLogprobs, patched.Schedule.TimingLogprobs),
		differ("request count", stock.Requests.Lines, patched.Requests.Lines),
	)
	if difference == "" && a.Fingerprint != b.Fingerprint {
		difference = "their prompts or --max-tokens differ"
	}
	if difference != "" {
		return errors.New("the captures are of different workloads (" + difference + "); capture the patched server with --baseline " + stock.Dir)
	}
	return nil
}
