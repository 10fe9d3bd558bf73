package compare

import (
	"maps"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/behaviour"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// Tasks holds the scores of a cell's requests whose right answers are known.
type Tasks struct {
	TaskScore
	Categories []TaskScore   `json:"categories,omitempty"` // by name; empty if there is only one
	Flipped    []FlippedTask `json:"flipped"`              // the lost ones first
}

// TaskScore compares the sides on some tasks. A task counts by the share of a side's runs that got it right.
type TaskScore struct {
	Category         string   `json:"category,omitempty"`
	Items            int      `json:"items"`
	StockPercent     float64  `json:"stock_percent"`
	PatchedPercent   float64  `json:"patched_percent"`
	DifferencePoints float64  `json:"difference_points"`
	DifferenceCI95   Interval `json:"difference_points_ci95"`
	Lost             int      `json:"lost"` // items that the patched side got right less often
	Gained           int      `json:"gained"`

	Spread stat.Signed `json:"spread,omitzero" report:"-"`
}

// FlippedTask is an item that the sides got right in different shares of their runs.
type FlippedTask struct {
	Request       string  `json:"request_id"`
	Category      string  `json:"category,omitempty"`
	Stock         float64 `json:"stock_right"` // 0 to 1
	Patched       float64 `json:"patched_right"`
	Expected      string  `json:"expected"`
	StockAnswer   string  `json:"stock_answer"` // shortened in the middle, if long
	PatchedAnswer string  `json:"patched_answer"`
}

// newTasks is nil if there are no items.
func newTasks(items []behaviour.Item) *Tasks {
	if len(items) == 0 {
		return nil
	}
	tasks, byCategory := &Tasks{TaskScore: newTaskScore("", items)}, map[string][]behaviour.Item{}
	var lost, gained []FlippedTask
	for _, item := range items {
		task := item.Request.Task
		byCategory[task.Category] = append(byCategory[task.Category], item)
		flipped := FlippedTask{
			item.Request.ID, task.Category, item.Stock, item.Patched, task.Expected, item.StockAnswer,
			item.PatchedAnswer,
		}
		if item.Patched < item.Stock {
			lost = append(lost, flipped)
		} else if item.Patched > item.Stock {
			gained = append(gained, flipped)
		}
	}
	tasks.Flipped = append(append([]FlippedTask{}, lost...), gained...)
	for _, category := range slices.Sorted(maps.Keys(byCategory)) {
		if category != "" && len(byCategory) > 1 {
			tasks.Categories = append(tasks.Categories, newTaskScore(category, byCategory[category]))
		}
	}
	return tasks
}

func newTaskScore(category string, items []behaviour.Item) TaskScore {
	score := TaskScore{Category: category, Items: len(items)}
	differences := make([]float64, len(items))
	for i, item := range items {
		score.StockPercent, score.PatchedPercent = score.StockPercent+item.Stock, score.PatchedPercent+item.Patched
		if differences[i] = item.Patched - item.Stock; differences[i] < 0 {
			score.Lost++
		} else if differences[i] > 0 {
			score.Gained++
		}
	}
	percent := func(right float64) float64 { return 100 * right / float64(len(items)) }
	score.StockPercent, score.PatchedPercent = percent(score.StockPercent), percent(score.PatchedPercent)
	score.DifferencePoints, score.Spread = score.PatchedPercent-score.StockPercent, stat.PairedShares(differences)
	score.DifferenceCI95 = score.Corrected(1)
	return score
}

// Corrected is the interval of the difference in points, widened for so many tests.
func (s *TaskScore) Corrected(tests int) Interval {
	low, high, _ := s.Spread.Bounds(tests) // one that has no bounds is refused before it is judged
	return Interval{max(100*low, -100), min(100*high, 100)}
}
