package stat

import (
	"math"
	"testing"
)

func TestAShareHasClopperAndPearsonsBounds(t *testing.T) {
	// With no failure in n trials, the lower bound is the nth root of 0.025.
	low, high := Share{Groupings: [][]Cluster{{{Sum: 50, Count: 50}, {Sum: 50, Count: 50}}}}.Bounds(1)
	if math.Abs(low-math.Pow(0.025, 0.01)) > 1e-9 || high != 1 {
		t.Errorf("got %v to %v", low, high)
	}
}
