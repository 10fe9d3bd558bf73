package behaviour

import (
	"math"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestScaledLogprobsShowTheTemperatureThatWasUsed(t *testing.T) {
	for _, test := range []struct {
		divisor, left float64
		scaled        bool
	}{{1, 0.7, false}, {0.7, 1, true}, {0.72, 1, true}, {0.56, 1.25, true}} {
		answer := func(trial record.Trial, divisor float32) *record.Response {
			r := &record.Response{Trial: &trial, Aligned: 1}
			r.Append(1, -1/divisor, []int32{1, 2, 3}, []float32{-1 / divisor, -2 / divisor, -4 / divisor})
			return r
		}
		draw := record.Trial{Kind: record.TrialDraw, Of: "anchor", Logprobs: true}
		draw.Sent.Sampling = &record.Sampling{Temperature: 0.7}
		side := &stageSide{answers: map[string]*record.Response{
			"anchor": answer(record.Trial{Kind: record.TrialBase}, 1), "draw": answer(draw, float32(test.divisor)),
		}}
		left := side.temperaturesLeft()[drawSetting{temperature: 0.7, logprobs: true}]
		if side.scalesLogprobs() != test.scaled || math.Abs(left-test.left) > 1e-3 {
			t.Errorf("%+v: scaled is %t, and %g is left", test, side.scalesLogprobs(), left)
		}
	}
}
