package report

import (
	"cmp"
	"slices"

	"github.com/inferpair/inferpair/compare/result"
)

// orZero gives an empty value for a nil one, so that a caller can read its fields and find them not measured.
func orZero[T any](value *T) *T {
	if value == nil {
		return new(T)
	}
	return value
}

func meanOf(distribution *result.Distribution) *float64 { return orZero(distribution).Mean }

func isOpenLoop(level *result.Cell) bool { return level.OpenLoop }

func phaseOf(level *result.Cell) string { return level.Phase }

func evidenceOf(level *result.Cell) *result.Evidence {
	return orZero(level.Evidence())
}

func (v Variant) labels(level *result.Cell) *result.Level {
	return orZero(orZero(v.Verdict).Levels[level.Key()])
}

func (v Variant) sliceLabels(level *result.Cell, view *result.View, slice *result.Slice) *result.SliceResult {
	return firstWhere(v.labels(level).Slices, func(judged result.SliceResult) bool {
		return judged.View == string(view.Name) && judged.Slice == slice.Name
	})
}

// alone says that the report is of one server, which is then stored as stock.
func (v Variant) alone() bool { return v.Result.Patched == nil }

func (v Variant) levelsWhere(keep func(*result.Cell) bool) []*result.Cell {
	return where(v.Result.Cells, keep)
}

func (v Variant) sides() []*result.Side {
	if v.alone() {
		return []*result.Side{v.Result.Stock}
	}
	return []*result.Side{v.Result.Stock, v.Result.Patched}
}

var roles = [2]string{"stock", "patched"}

// sideSetting is one side's part of one cell.
type sideSetting struct {
	level   *result.Cell
	role    int // index into roles
	side    *result.Side
	setting *result.Setting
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

func settingsOf(level *result.Cell) [2]*result.Setting {
	return [2]*result.Setting{level.Stock, level.Patched}
}

func (v Variant) warnings() []string {
	return slices.Concat(v.Result.Warnings, orZero(v.Verdict).Warnings)
}

// levelNamed is an empty cell if there is no such level.
func (v Variant) levelNamed(name string) *result.Cell {
	return orZero(cmp.Or(v.levelsWhere(func(level *result.Cell) bool { return level.Name() == name })...))
}
