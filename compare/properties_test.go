package compare_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// randomSide has seeded distributions, some of which flip, and seeded speeds.
func randomSide(label string, seed uint64) synthetic.Spec {
	draw := func(stream int) float64 { return rand.New(rand.NewPCG(seed, uint64(stream))).Float64() }
	return synthetic.Spec{
		Label: label, Prompts: 18, Tokens: 8, Runs: 3, Levels: []int{1, 3},
		Probabilities: func(at synthetic.Position) []float64 {
			return synthetic.Shifted(-0.14 * draw(((at.Prompt*8+at.Index)*4+at.Level)*4+at.Run))
		},
		SecondsPerToken: func(level, run int) float64 { return 0.01 + 0.005*draw(-4*level-run) },
	}
}

func TestSwappingTheSidesMirrorsTheDeltas(t *testing.T) {
	for seed := range uint64(4) {
		a, b := randomSide("a", 2*seed), randomSide("b", 2*seed+1)
		forward, backward := compared(t, a, b), compared(t, b, a)
		for i, cell := range forward.Cells {
			there, back := cell.Comparison, backward.Cells[i].Comparison
			figures := map[string][2]float64{
				"prefix":     {*there.CommonPrefixTokens.Mean, *back.CommonPrefixTokens.Mean},
				"difference": {*there.CommonPrefixLogprobAbsDif.Mean, *back.CommonPrefixLogprobAbsDif.Mean},
				"positions":  {float64(there.ObservedKL.Positions), float64(back.ObservedKL.Positions)},
			}
			for _, metric := range []string{result.MetricThroughput, result.MetricE2E, result.MetricTTFT, result.MetricTPOT} {
				change, mirror := there.Changes[metric], back.Changes[metric]
				figures[metric] = [2]float64{(1 + change.Percent/100) * (1 + mirror.Percent/100), 1}
				figures[metric+" interval"] = [2]float64{(1 + change.CI95[0]/100) * (1 + mirror.CI95[1]/100), 1}
			}
			checkFigures(t, figures)
		}
	}
}

func TestReportsDependOnNeitherRecordOrderNorChance(t *testing.T) {
	render := func(seed uint64, reversed bool) []byte {
		a, b := randomSide("a", seed), randomSide("b", seed+1)
		a.Reversed, b.Reversed = reversed, reversed
		measured := compared(t, a, b)
		tolerance, _ := gate.ParseTolerance("0.001")
		verdict, err := gate.Judge(measured, gate.Policy{Tolerance: tolerance})
		if err != nil || len(verdict.Findings) == 0 {
			t.Fatalf("want a failure with findings, got %+v, %v", verdict, err)
		}
		var all bytes.Buffer
		for _, format := range []report.Format{report.JSON, report.Text, report.Markdown, report.JUnit, report.Benchfmt, report.HTML} {
			if err := report.Write(&all, format, measured, verdict, report.Options{}); err != nil {
				t.Fatal(err)
			}
		}
		return all.Bytes()
	}
	for seed := range uint64(2) {
		if first := render(seed, false); !bytes.Equal(first, render(seed, false)) {
			t.Errorf("seed %d: the same captures gave two reports", seed)
		} else if !bytes.Equal(first, render(seed, true)) {
			t.Errorf("seed %d: the order of the records changed the report", seed)
		}
	}
}
