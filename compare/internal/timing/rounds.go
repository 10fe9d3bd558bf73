package timing

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// Where the sides took turns round by round, a figure's interval comes from a jackknife: its ratio is computed again
// without each round of both sides in turn. That weighs rounds of unequal length rightly.

// mostBlocks bounds that work. Beyond it, neighbouring rounds are left out together.
const mostBlocks = 32

// sampleRounds adds to the samples of some runs what each figure is without each block of their rounds.
func (s *Side) sampleRounds(runs []*timedRun, sampled Samples) {
	for i, run := range runs {
		rounds := max(len(run.pass.RoundsS), 1)
		blocks := min(rounds, max(mostBlocks/len(runs), 1))
		for block := range blocks {
			rest := slices.Clone(runs)
			for j := range rest {
				rest[j] = &timedRun{pass: rest[j].pass, answers: rest[j].answers} // the sensors tell nothing of a round
			}
			if rest[i] = run.without(block*rounds/blocks, (block+1)*rounds/blocks); blocks == 1 {
				rest = slices.Delete(rest, i, i+1)
			}
			for metric, figure := range s.summarise(rest).Figures() {
				if one, known := sampled[metric]; known && figure != nil {
					one.Without.Values = append(one.Without.Values, *figure)
					one.Without.Starts = append(one.Without.Starts, run.pass.Start)
					sampled[metric] = one
				}
			}
		}
	}
	// A figure that some block alone has, such as that of a rare prompt length, can be had only from whole runs.
	blocks := len(sampled[result.MetricRequestRate].Without.Values)
	for metric, one := range sampled {
		if len(one.Without.Values) < blocks {
			one.Without = stat.Runs{}
			sampled[metric] = one
		}
	}
}

// without is the run less some of its rounds, counted from 0.
func (r *timedRun) without(from, to int) *timedRun {
	rest := &timedRun{pass: new(*r.pass)}
	for _, seconds := range r.pass.RoundsS[min(from, len(r.pass.RoundsS)):min(to, len(r.pass.RoundsS))] {
		rest.pass.WallS -= seconds
	}
	rest.answers = slices.DeleteFunc(slices.Clone(r.answers), func(a timedAnswer) bool {
		return a.round > from && a.round <= to
	})
	return rest
}

// inRounds estimates the ratio of a figure whose runs were taken in rounds.
func inRounds(ratio float64, before, after Sample, allowed stat.Allowance) result.Spread {
	allowed.BetweenStarts = math.Sqrt2 * threshold.ProcessAllowance // a ratio has that of both sides
	ofRounds := allowed.Jackknife(ratio, after.Without.Over(before.Without))
	allowed.BetweenRuns *= math.Sqrt2
	ofRuns := allowed.Mean(after.Runs.Over(before.Runs))
	if ofRounds.DF == 0 || len(ofRuns.Logs) > 1 && ofRounds.SE > threshold.UnevenPatch*ofRuns.SE {
		ofRuns.StockSE = ofRuns.SE
		return ofRuns
	}
	return ofRounds
}
