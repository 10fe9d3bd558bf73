package foreign

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/internal/timing"
	"github.com/inferpair/inferpair/compare/result"
)

// Import reads the result file of another tool. The result has a patched side only if the file holds both.
func Import(path string) (*result.Result, error) {
	file, _, err := readResultFile(path)
	if err != nil {
		return nil, err
	}
	return importFile(file, fileLabel(path))
}

func importFile(file *parsedFile, label string) (*result.Result, error) {
	if len(file.sides) == 2 {
		return compareImported(file.tool, file.sides[0], file.sides[1], file.comparisons)
	}
	side := file.sides[0]
	side.label = label
	measured := &result.Result{}
	for _, level := range side.levels {
		cell := &result.Cell{Phase: level.phase, Level: level.concurrency, Stock: level.setting()}
		measured.Cells = append(measured.Cells, cell)
	}
	sortCells(measured.Cells)
	measured.Stock = importedSide(measured, file.tool, side, timing.OfStock)
	return measured, nil
}

// CompareFiles compares the speed and resources in two result files of one other tool.
func CompareFiles(stockPath, patchedPath string) (*result.Result, error) {
	var files [2]*parsedFile
	var contents [2][]byte
	for i, path := range []string{stockPath, patchedPath} {
		var err error
		if files[i], contents[i], err = readResultFile(path); err != nil {
			return nil, err
		}
		if len(files[i].sides) > 1 {
			return nil, fmt.Errorf("%s holds both sides already; give it alone", path)
		}
	}
	if files[0].tool != files[1].tool {
		return nil, fmt.Errorf("%s is from %s and %s from %s, which send different loads; "+
			"measure both servers with one tool", stockPath, files[0].tool, patchedPath, files[1].tool)
	}
	stock, patched := files[0].sides[0], files[1].sides[0]
	stock.label, patched.label = fileLabels(stockPath, patchedPath)
	measured, err := compareImported(files[0].tool, stock, patched, nil)
	if err == nil && bytes.Equal(contents[0], contents[1]) {
		measured.Design.NotJudged = "the two files are the same measurement"
	}
	return measured, err
}

func readResultFile(path string) (file *parsedFile, content []byte, err error) {
	if content, err = readFile(path); err == nil {
		file, err = parse(content)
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

func compareImported(
	tool string, stock, patched *fileSide, comparisons map[int]result.Comparison,
) (*result.Result, error) {
	measured := &result.Result{Design: result.Design{
		Unit: result.UnitRun, Looks: 1, Unproven: "nothing shows that the sides took turns, or met the same machine",
	}}
	nameLevels(stock, patched)
	cells, levels := map[loadKey]*result.Cell{}, map[*result.Setting]*loadLevel{}
	for _, side := range []*fileSide{stock, patched} {
		for _, level := range side.levels {
			cell := cells[level.load()]
			if cell == nil {
				cell = &result.Cell{Phase: level.phase, Level: level.concurrency}
				cells[level.load()], measured.Cells = cell, append(measured.Cells, cell)
			}
			setting := level.setting()
			setting.PerRequest = nil // it is listed only when one server is shown
			if levels[setting] = level; side == stock {
				cell.Stock = setting
			} else {
				cell.Patched = setting
			}
		}
	}
	if len(cells) == len(stock.levels)+len(patched.levels) {
		return nil, fmt.Errorf("%s and %s have no load level in common (the first has %s, the second %s); "+
			"run both with the same settings",
			stock.label, patched.label, measured.Cells[0].Name(), measured.Cells[len(stock.levels)].Name())
	}
	sortCells(measured.Cells)
	intervals := false
	var differences []result.Difference
	if stock.model != patched.model && stock.model != "" && patched.model != "" {
		differences = append(differences, result.Difference{Name: "model", Stock: stock.model, Patched: patched.model})
	}
	for _, cell := range measured.Cells {
		if cell.Stock == nil || cell.Patched == nil {
			measured.Warnings = append(measured.Warnings,
				fmt.Sprintf("Only one side has %s, so it is not compared.", cell.Name()))
			continue
		}
		before, after := levels[cell.Stock], levels[cell.Patched]
		cell.Comparison = new(comparisons[cell.Level])
		cell.Comparison.Scope = scopeOf(cell.Comparison)
		timing.AddChanges(cell, before.units(), after.units(), measured.Design, 0)
		differences = append(differences, differingSettings(before, after)...)
		intervals = intervals || len(before.runs.e2e) > 1 && len(after.runs.e2e) > 1 ||
			cell.Comparison.ThroughputGainPercentCI95 != nil
		checkImportedWorkload(measured, cell)
	}
	if !intervals {
		measured.Warnings = append(measured.Warnings,
			"The results hold no repeated runs, so a change in speed has no interval and may be noise.")
	}
	addImportedDifferences(measured, differences)
	measured.Stock = importedSide(measured, tool, stock, timing.OfStock)
	measured.Patched = importedSide(measured, tool, patched, timing.OfPatched)
	return measured, nil
}

// addImportedDifferences lists each once. As between captures, other settings draw a warning, since they may be what
// the user is testing, and other hardware leaves speed unjudged. Any two sides may differ in their version, tag or
// file.
func addImportedDifferences(r *result.Result, differences []result.Difference) {
	var unexpected []string
	listed := map[result.Difference]bool{}
	for _, d := range differences {
		if listed[d] {
			continue
		}
		listed[d], r.Differences = true, append(r.Differences, d)
		values := fmt.Sprintf("%s against %s", cmp.Or(d.Stock, "none"), cmp.Or(d.Patched, "none"))
		if d.Name == settingCPU || d.Name == settingGPU {
			r.Design.NotJudged = "the sides ran on different hardware (" + values + ")"
		} else if !slices.Contains([]string{settingVersion, settingTag, settingModelFile}, d.Name) {
			unexpected = append(unexpected, d.Name+" ("+values+")")
		}
	}
	if len(unexpected) > 0 {
		r.Warnings = append(r.Warnings, "The two benchmarks differ in "+strings.Join(unexpected, ", ")+
			". Unless that is the change under test, the comparison is not like for like.")
	}
}

// sortCells keeps the phases in the order in which they first appear.
func sortCells(cells []*result.Cell) {
	first := map[string]int{}
	for i, cell := range slices.Backward(cells) {
		first[cell.Phase] = i
	}
	slices.SortStableFunc(cells, func(a, b *result.Cell) int {
		return cmp.Or(first[a.Phase]-first[b.Phase], a.Level-b.Level)
	})
}

func scopeOf(c *result.Comparison) string {
	if c.CommonPrefixTokens == nil && c.CommonPrefixLogprobAbsDif == nil && c.IdenticalRequests == nil {
		return "Speed and resources only: the results hold no logprobs, " +
			"so nothing shows whether the sides compute the same."
	}
	return "The file's own figures for the chosen tokens of common prefixes. It holds no alternatives and no " +
		"repeat of stock against itself, so neither KL nor noise can be measured."
}

// checkImportedWorkload stands in for a capture's fingerprint: token counts are all that a file tells of its requests.
func checkImportedWorkload(r *result.Result, cell *result.Cell) {
	stock, patched := cell.Stock, cell.Patched
	compareLengths := func(what string, stockTokens, patchedTokens *int) (apart float64) {
		a, b := perCompletedRequest(stock, stockTokens), perCompletedRequest(patched, patchedTokens)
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
func perCompletedRequest(s *result.Setting, tokens *int) float64 {
	completed := stat.OrZero(s.Requests) - stat.OrZero(s.Errors)
	return stat.OrZero(ratio(tokens, &completed))
}

// importedSide describes a side once the result has its cells.
func importedSide(
	r *result.Result, tool string, from *fileSide, settingOf func(*result.Cell) *result.Setting,
) *result.Side {
	cells := slices.DeleteFunc(slices.Clone(r.Cells), func(c *result.Cell) bool { return settingOf(c) == nil })
	side := &result.Side{
		Label: from.label, Source: tool, Complete: !from.incomplete, LoadS: from.loadS, Notes: from.notes,
		ScalingFlattensAt: timing.ScalingFlattensAt(cells, settingOf),
	}
	if from.model != "" {
		side.Server = &record.Server{Model: from.model}
	}
	for _, cell := range cells {
		side.Memory.PeakVRAMBytes = stat.Larger(side.Memory.PeakVRAMBytes, settingOf(cell).PeakVRAMBytes)
	}
	if from.incomplete {
		r.Warnings = append(r.Warnings, from.label+": the benchmark was stopped before its end.")
	}
	return side
}
