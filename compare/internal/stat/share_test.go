package stat

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestAShareHasClopperAndPearsonsBounds(t *testing.T) {
	// With no failure in n trials, the lower bound is the nth root of 0.025.
	low, high := Share{Groupings: [][]Cluster{{{Sum: 50, Count: 50}, {Sum: 50, Count: 50}}}}.Bounds(1)
	if math.Abs(low-math.Pow(0.025, 0.01)) > 1e-9 || high != 1 {
		t.Errorf("got %v to %v", low, high)
	}
}

// The requests go through a real queue, where one that waits long has neighbours that do too.
func TestAShareOfAQueueLiesInItsInterval(t *testing.T) {
	const load, limit, trials = 0.7, 5.0, 1000
	truth := 1 - load*math.Exp(-(1-load)*limit) // of the waits in M/M/1, in service times
	random, held := rand.New(rand.NewPCG(1, 2)), 0
	for range trials {
		var quarters []Cluster
		wait := 0.0
		for range 16 {
			quarter := Cluster{Count: 60}
			for range quarter.Count {
				if wait = max(wait+random.ExpFloat64()-random.ExpFloat64()/load, 0); wait <= limit {
					quarter.Sum++
				}
			}
			quarters = append(quarters, quarter)
		}
		share := Share{Groupings: [][]Cluster{quarters}}
		if low, _ := share.Bounds(1); low <= truth && truth <= share.AtMost(1) {
			held++
		}
	}
	if t.Logf("%d of %d intervals hold the truth", held, trials); held < 0.9*trials {
		t.Fail()
	}
}
