package result

import "github.com/inferpair/inferpair/compare/internal/stat"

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

// Corrected is the interval of the difference in points, widened for so many tests.
func (s *TaskScore) Corrected(tests int) Interval {
	low, high, _ := s.Spread.Bounds(tests) // one that has no bounds is refused before it is judged
	return Interval{max(100*low, -100), min(100*high, 100)}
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
