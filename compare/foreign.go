package compare

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/foreign"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Import reads the result file of another tool. The result has a patched side only if the file holds both.
func Import(path string) (*Result, error) {
	file, _, err := readResultFile(path)
	if err != nil {
		return nil, err
	}
	return importFile(file, fileLabel(path))
}

func importFile(file *foreign.File, label string) (*Result, error) {
	if len(file.Sides) == 2 {
		return compareImported(file.Tool, file.Sides[0], file.Sides[1], file.Numerics)
	}
	side := file.Sides[0]
	side.Label = label
	result := &Result{}
	for _, level := range side.Levels {
		cell := &Cell{Phase: level.Phase, Level: level.Concurrency, Stock: importedSetting(level)}
		for _, request := range level.Requests {
			cell.Stock.PerRequest = append(cell.Stock.PerRequest, RequestRow(request))
		}
		result.Cells = append(result.Cells, cell)
	}
	sortCells(result.Cells)
	result.Stock = result.importedSide(file.Tool, side, stockSetting)
	return result, nil
}

// CompareFiles compares the speed and resources in two result files of one other tool.
func CompareFiles(stockPath, patchedPath string) (*Result, error) {
	var files [2]*foreign.File
	var contents [2][]byte
	for i, path := range []string{stockPath, patchedPath} {
		var err error
		if files[i], contents[i], err = readResultFile(path); err != nil {
			return nil, err
		}
		if len(files[i].Sides) > 1 {
			return nil, fmt.Errorf("%s holds both sides already; give it alone", path)
		}
	}
	if files[0].Tool != files[1].Tool {
		return nil, fmt.Errorf("%s is from %s and %s from %s, which send different loads; "+
			"measure both servers with one tool", stockPath, files[0].Tool, patchedPath, files[1].Tool)
	}
	stock, patched := files[0].Sides[0], files[1].Sides[0]
	stock.Label, patched.Label = fileLabels(stockPath, patchedPath)
	result, err := compareImported(files[0].Tool, stock, patched, nil)
	if err == nil && bytes.Equal(contents[0], contents[1]) {
		result.Design.NotJudged = "the two files are the same measurement"
	}
	return result, err
}

func readResultFile(path string) (file *foreign.File, content []byte, err error) {
	if content, err = foreign.ReadFile(path); err == nil {
		file, err = foreign.Parse(content)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return file, content, nil
}

func fileLabel(path string) string {
	name := filepath.Base(path)
	return cmp.Or(strings.TrimSuffix(name, filepath.Ext(name)), name)
}

// fileLabels tells the files apart by name, or else by folder, since some tools always write the same name.
func fileLabels(stockPath, patchedPath string) (stock, patched string) {
	if stock, patched = fileLabel(stockPath), fileLabel(patchedPath); stock != patched {
		return stock, patched
	}
	stock, patched = filepath.Base(filepath.Dir(stockPath)), filepath.Base(filepath.Dir(patchedPath))
	if stock == patched || strings.Trim(stock, "./") == "" || strings.Trim(patched, "./") == "" {
		return "stock", "patched"
	}
	return stock, patched
}

func compareImported(tool string, stock, patched *foreign.Side, numerics map[int]foreign.Numerics) (*Result, error) {
	result := &Result{Design: Design{Unit: "run", Looks: 1}}
	foreign.NameLevels(stock, patched)
	cells, levels := map[foreign.Load]*Cell{}, map[*Setting]*foreign.Level{}
	for _, side := range []*foreign.Side{stock, patched} {
		for _, level := range side.Levels {
			cell := cells[level.Load()]
			if cell == nil {
				cell = &Cell{Phase: level.Phase, Level: level.Concurrency}
				cells[level.Load()], result.Cells = cell, append(result.Cells, cell)
			}
			setting := importedSetting(level)
			if levels[setting] = level; side == stock {
				cell.Stock = setting
			} else {
				cell.Patched = setting
			}
		}
	}
	if len(cells) == len(stock.Levels)+len(patched.Levels) {
		return nil, fmt.Errorf("%s and %s have no load level in common (the first has %s, the second %s); "+
			"run both with the same settings",
			stock.Label, patched.Label, result.Cells[0].Name(), result.Cells[len(stock.Levels)].Name())
	}
	sortCells(result.Cells)
	intervals := false
	var differences []foreign.Difference
	if stock.Model != patched.Model && stock.Model != "" && patched.Model != "" {
		differences = append(differences, foreign.Difference{Name: "model", Stock: stock.Model, Patched: patched.Model})
	}
	for _, cell := range result.Cells {
		if cell.Stock == nil || cell.Patched == nil {
			result.Warnings = append(result.Warnings,
				fmt.Sprintf("Only one side has %s, so it is not compared.", cell.Name()))
			continue
		}
		before, after := levels[cell.Stock], levels[cell.Patched]
		cell.Comparison = newComparison(cell.Stock, cell.Patched,
			importedSamples(before), importedSamples(after), result.Design, 0)
		differences = append(differences, foreign.Differences(before, after)...)
		cell.Comparison.addImportedNumerics(numerics[cell.Level])
		intervals = intervals || len(before.Runs.E2E) > 1 && len(after.Runs.E2E) > 1 ||
			cell.Comparison.ThroughputGainPercentCI95 != nil
		result.checkImportedWorkload(cell)
	}
	if intervals {
		result.Warnings = append(result.Warnings, "Nothing shows that the two sides took turns, so anything that "+
			"changed on the machine between them, such as heat or other load, can look like a change in speed.")
	} else {
		result.Warnings = append(result.Warnings,
			"The results hold no repeated runs, so a change in speed has no interval and may be noise.")
	}
	result.addImportedDifferences(differences)
	result.Stock = result.importedSide(tool, stock, stockSetting)
	result.Patched = result.importedSide(tool, patched, patchedSetting)
	return result, nil
}

// addImportedDifferences lists each once. As between captures, other settings draw a warning, since they may be what
// the user is testing, and other hardware leaves speed unjudged.
func (r *Result) addImportedDifferences(differences []foreign.Difference) {
	var unexpected []string
	listed := map[foreign.Difference]bool{}
	for _, d := range differences {
		if listed[d] {
			continue
		}
		listed[d], r.Differences = true, append(r.Differences, Difference(d))
		values := fmt.Sprintf("%s against %s", cmp.Or(d.Stock, "none"), cmp.Or(d.Patched, "none"))
		if d.OfHardware() {
			r.Design.NotJudged = "the sides ran on different hardware (" + values + ")"
		} else if !d.Expected() {
			unexpected = append(unexpected, d.Name+" ("+values+")")
		}
	}
	if len(unexpected) > 0 {
		r.Warnings = append(r.Warnings, "The two benchmarks differ in "+strings.Join(unexpected, ", ")+
			". Unless that is the change under test, the comparison is not like for like.")
	}
}

// sortCells keeps the phases in the order in which they first appear.
func sortCells(cells []*Cell) {
	first := map[string]int{}
	for i, cell := range slices.Backward(cells) {
		first[cell.Phase] = i
	}
	slices.SortStableFunc(cells, func(a, b *Cell) int {
		return cmp.Or(first[a.Phase]-first[b.Phase], a.Level-b.Level)
	})
}

func (c *Comparison) addImportedNumerics(numerics foreign.Numerics) {
	c.CommonPrefixTokens, c.CommonPrefixLogprobAbsDif = numerics.CommonPrefixTokens, numerics.LogprobDifference
	c.IdenticalRequests = numerics.IdenticalRequests
	c.Scope = "Speed and resources only: the results hold no logprobs, " +
		"so nothing shows whether the sides compute the same."
	if numerics != (foreign.Numerics{}) {
		c.Scope = "The file's own figures for the chosen tokens of common prefixes. It holds no alternatives and no " +
			"repeat of stock against itself, so neither KL nor noise can be measured."
	}
}

// checkImportedWorkload stands in for a capture's fingerprint: token counts are all that a file tells of its requests.
func (r *Result) checkImportedWorkload(cell *Cell) {
	stock, patched := cell.Stock, cell.Patched
	compareLengths := func(what string, stockTokens, patchedTokens *int) (apart float64) {
		a, b := stock.perCompletedRequest(stockTokens), patched.perCompletedRequest(patchedTokens)
		if a > 0 && b > 0 {
			apart = math.Abs(b/a - 1)
		}
		if apart > threshold.LengthGap {
			r.Warnings = append(r.Warnings, fmt.Sprintf("At %s the %s are of unequal length: "+
				"%.1f tokens for stock against %.1f.", cell.Name(), what, a, b))
		}
		return apart
	}
	prompts := compareLengths("prompts", stock.InputTokens, patched.InputTokens)
	outputs := compareLengths("outputs", stock.OutputTokens, patched.OutputTokens)
	if max(prompts, outputs) > threshold.UnfairLengthGap {
		r.Design.NotJudged = "the sides' prompts or outputs differ in length by over a tenth"
	}
}

// perCompletedRequest is 0 when either count is unknown.
func (s *Setting) perCompletedRequest(tokens *int) float64 {
	if tokens == nil || s.Requests == nil {
		return 0
	}
	completed := *s.Requests - *cmp.Or(s.Errors, new(0))
	if completed == 0 {
		return 0
	}
	return float64(*tokens) / float64(completed)
}

// importedSide describes a side once the result has its cells.
func (r *Result) importedSide(tool string, from *foreign.Side, settingOf func(*Cell) *Setting) *Side {
	cells := slices.DeleteFunc(slices.Clone(r.Cells), func(c *Cell) bool { return settingOf(c) == nil })
	side := &Side{
		Label: from.Label, Source: tool, Complete: !from.Incomplete, LoadS: from.LoadS, Notes: from.Notes,
		ScalingFlattensAt: scalingFlattensAt(cells, settingOf),
	}
	if from.Model != "" {
		side.Server = &record.Server{Model: from.Model}
	}
	for _, cell := range cells {
		if peak := settingOf(cell).PeakVRAMBytes; peak != nil && *peak >= *cmp.Or(side.Memory.PeakVRAMBytes, peak) {
			side.Memory.PeakVRAMBytes = peak
		}
	}
	if from.Incomplete {
		r.Warnings = append(r.Warnings, from.Label+": the benchmark was stopped before its end.")
	}
	return side
}
