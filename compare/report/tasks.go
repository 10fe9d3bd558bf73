package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/compare/result"
)

// taskCells are the cells with task scores.
func (v Variant) taskCells() []*result.Cell {
	return v.levelsWhere(func(level *result.Cell) bool { return orZero(level.Comparison).Tasks != nil })
}

// tasksInWords is of the cell where the patch does worst; empty if there are no tasks.
func (v Variant) tasksInWords() string {
	cells := v.taskCells()
	if len(cells) == 0 {
		return ""
	}
	worst := slices.MinFunc(cells, func(a, b *result.Cell) int {
		return cmp.Compare(a.Comparison.Tasks.DifferencePoints, b.Comparison.Tasks.DifferencePoints)
	})
	score := worst.Comparison.Tasks
	text := fmt.Sprintf("%.1f%% → %.1f%% of %d right", score.StockPercent, score.PatchedPercent, score.Items)
	if len(cells) > 1 {
		text += " at " + worst.Name() + ", and no worse elsewhere"
	}
	return text + "."
}

func (v Variant) tasks() section {
	grid := &table{keys: 1, Head: []string{"", "items", "stock", "patched", "points", "lost", "gained"}}
	for _, level := range v.taskCells() {
		tasks := level.Comparison.Tasks
		grid.under(level.Name())
		for _, score := range append([]result.TaskScore{tasks.TaskScore}, tasks.Categories...) {
			points := func(value float64) string { return fmt.Sprintf("%+.1f", value) }
			grid.add(cmp.Or(score.Category, "all"), strconv.Itoa(score.Items),
				fmt.Sprintf("%.1f%%", score.StockPercent), fmt.Sprintf("%.1f%%", score.PatchedPercent),
				points(score.DifferencePoints)+" "+bracket(&score.DifferenceCI95, points),
				strconv.Itoa(score.Lost), strconv.Itoa(score.Gained))
		}
	}
	scores := section{Title: "Task scores", rank: decisive, Table: grid}
	if len(grid.Rows) > 0 {
		scores.Notes = []string{"Brackets hold 95% intervals. An item is lost if only stock gets it right."}
	}
	return scores
}

func (v Variant) flippedTasks() section {
	grid := &table{keys: 1, Head: []string{"request", "change", "expected", "stock", "patched"}}
	for _, level := range v.taskCells() {
		for _, item := range level.Comparison.Tasks.Flipped {
			flip := toned(bad, "lost")
			if item.Patched > item.Stock {
				flip = toned(good, "gained")
			}
			if item.Stock+item.Patched != 1 || item.Stock*item.Patched != 0 {
				flip.Lines = append(flip.Lines, share(&item.Stock)+" → "+share(&item.Patched)+" of runs")
			}
			grid.under(level.Name())
			grid.addCells(lines(item.Request), flip, lines(item.Expected),
				lines(cmp.Or(item.StockAnswer, "(nothing)")), lines(cmp.Or(item.PatchedAnswer, "(nothing)")))
		}
	}
	return section{Title: "Tasks lost and gained", rank: detail, Table: grid}
}
