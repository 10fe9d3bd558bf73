package matrix

import (
	"testing"
	"time"
)

func TestBudgetShare(t *testing.T) {
	const minute = time.Minute
	for _, test := range []struct {
		whole, own, spent time.Duration
		toRun             int
		want              time.Duration
	}{
		{0, 0, minute, 3, 0},
		{0, 5 * minute, 60 * minute, 3, 5 * minute},
		{60 * minute, 60 * minute, 0, 4, 15 * minute},
		{60 * minute, 60 * minute, 6 * minute, 3, 18 * minute},
		{60 * minute, 5 * minute, 0, 4, 5 * minute},
		{60 * minute, 60 * minute, 70 * minute, 1, time.Nanosecond},
	} {
		if got := budgetShare(test.whole, test.own, test.spent, test.toRun); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
