package report

import (
	"slices"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/lookup"
)

// orZero gives an empty value for a nil one, so that a caller can read its fields and find them not measured.
func orZero[T any](value *T) *T {
	if value == nil {
		return new(T)
	}
	return value
}

func meanOf(distribution *compare.Distribution) *float64 { return orZero(distribution).Mean }

func isOpenLoop(level *compare.Cell) bool { return level.OpenLoop }

func phaseOf(level *compare.Cell) string { return level.Phase }

func evidenceOf(level *compare.Cell) *compare.Evidence {
	return orZero(lookup.Evidence(level))
}

func wholeOf(view *compare.View) compare.Divergence {
	if len(view.Slices) == 0 {
		return compare.Divergence{}
	}
	return view.Slices[0].All
}

func (v Variant) labels(level *compare.Cell) *gate.Level {
	return orZero(orZero(v.Verdict).Levels[level.Key()])
}

func (v Variant) sliceLabels(level *compare.Cell, view *compare.View, slice *compare.Slice) *gate.SliceResult {
	return firstWhere(v.labels(level).Slices, func(judged gate.SliceResult) bool {
		return judged.View == string(view.Name) && judged.Slice == slice.Name
	})
}

// alone says that the report is of one server, which is then stored as stock.
func (v Variant) alone() bool { return v.Result.Patched == nil }

func (v Variant) levelsWhere(keep func(*compare.Cell) bool) []*compare.Cell {
	return where(v.Result.Cells, keep)
}

func (v Variant) sides() []*compare.Side {
	if v.alone() {
		return []*compare.Side{v.Result.Stock}
	}
	return []*compare.Side{v.Result.Stock, v.Result.Patched}
}

var roles = [2]string{"stock", "patched"}

// sideSetting is one side's part of one cell.
type sideSetting struct {
	level   *compare.Cell
	role    int // index into roles
	side    *compare.Side
	setting *compare.Setting
}

// settings lists what was measured, cell by cell, stock first.
func (v Variant) settings() []sideSetting {
	var all []sideSetting
	for _, level := range v.Result.Cells {
		for role, side := range v.sides() {
			if setting := settingsOf(level)[role]; setting != nil {
				all = append(all, sideSetting{level, role, side, setting})
			}
		}
	}
	return all
}

func settingsOf(level *compare.Cell) [2]*compare.Setting {
	return [2]*compare.Setting{level.Stock, level.Patched}
}

func (v Variant) warnings() []string {
	return slices.Concat(v.Result.Warnings, orZero(v.Verdict).Warnings)
}

// levelNamed is an empty cell if there is no such level.
func (v Variant) levelNamed(name string) *compare.Cell {
	for _, level := range v.Result.Cells {
		if level.Name() == name {
			return level
		}
	}
	return &compare.Cell{}
}
