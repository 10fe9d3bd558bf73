package resources

import (
	"math"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestWhatTheOtherSideUsedBetweenRoundsIsLeftOut(t *testing.T) {
	var samples []record.Sample
	for round := range 4 { // each lasts a second at 100 W, and the other side then takes 300 J in no time
		for _, at := range []float64{0, 0.5, 0.99} {
			joules := 1000 + 400*float64(round) + 100*at
			samples = append(samples, record.Sample{
				AtS: float64(round) + at, Round: round + 1, Device: "card", Values: map[string]float64{sensorEnergy: 1e6 * joules},
			})
		}
	}
	run := NewRun(record.Pass{WallS: 4, RoundsS: []float64{1, 1, 1, 1}}, 100, samples, nil)
	if got := *Measure([]Run{run}).EnergyJ; math.Abs(got-400) > 5 {
		t.Errorf("got %v J, want 400", got)
	}
}
