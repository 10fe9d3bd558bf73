package report

import (
	"slices"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/lookup"
)

// orZero stands in an empty value for a missing one, so that its own pointers read as not measured.
func orZero[T any](value *T) *T {
	if value == nil {
		return new(T)
	}
	return value
}

func meanOf(distribution *compare.Distribution) *float64 { return orZero(distribution).Mean }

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
	for _, judged := range v.labels(level).Slices {
		if judged.View == string(view.Name) && judged.Slice == slice.Name {
			return &judged
		}
	}
	return nil
}

// alone says that the report is of one server, which is then stored as stock.
func (v Variant) alone() bool { return v.Result.Patched == nil }

func (v Variant) levelsWhere(keep func(*compare.Cell) bool) []*compare.Cell {
	return where(v.Result.Cells, keep)
}

func (v Variant) sides() []*compare.Side {
	if v.Result.Patched == nil {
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
