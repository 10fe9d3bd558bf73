package timing

import (
	"cmp"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// peakConcurrency is the most requests that were generating at once. Open connections would overstate it, because
// a server that queues accepts any number. They are counted only where answers decode too quickly to tell.
func (r *timedRun) peakConcurrency() int {
	var open, generating []span
	var decodes []float64
	for _, a := range r.answers {
		open = append(open, span{a.sentS, a.endS})
		if a.TTFTS != nil {
			generating = append(generating, span{a.sentS + *a.TTFTS, a.endS})
			decodes = append(decodes, *a.decodeS)
		} else if a.failure == nil {
			generating = append(generating, span{a.sentS, a.endS}) // it was not streamed
		}
	}
	if decode := stat.Describe(decodes); decode != nil && *decode.P50 >= threshold.MeasurableDecodeS {
		return peakOverlap(generating)
	}
	return peakOverlap(open)
}

type span struct{ from, to float64 }

func peakOverlap(spans []span) (peak int) {
	type edge struct {
		at   float64
		step int
	}
	edges := make([]edge, 0, 2*len(spans))
	for _, span := range spans {
		edges = append(edges, edge{span.from, 1}, edge{span.to, -1})
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(cmp.Compare(a.at, b.at), a.step-b.step) })
	current := 0
	for _, edge := range edges {
		current += edge.step
		peak = max(peak, current)
	}
	return peak
}

// waves summarises the run's waves. It has none if it was a closed loop, or if an answer lacks its token count.
func (r *timedRun) waves() (waves []result.Wave) {
	byWave := slices.Clone(r.inOrder())
	slices.SortStableFunc(byWave, func(a, b timedAnswer) int { return a.wave - b.wave })
	for len(byWave) > 0 && byWave[0].wave > 0 {
		number, wave := byWave[0].wave, result.Wave{StreamDecodeTokensS: []float64{}}
		began, ended := byWave[0].sentS, byWave[0].endS
		for ; len(byWave) > 0 && byWave[0].wave == number; byWave = byWave[1:] {
			a := byWave[0]
			began, ended = min(began, a.sentS), max(ended, a.endS)
			wave.StreamDecodeTokensS = stat.AppendKnown(wave.StreamDecodeTokensS, a.DecodeTokensS)
			switch {
			case a.failure != nil:
				wave.Errors++
			case a.OutputTokens == nil:
				return nil
			default:
				wave.OutputTokens += *a.OutputTokens
			}
		}
		if wave.WallS = ended - began; wave.WallS > 0 {
			wave.OutputTokensS = float64(wave.OutputTokens) / wave.WallS
			waves = append(waves, wave)
		}
	}
	return waves
}

// DescribeWaves summarises their throughputs.
func DescribeWaves(waves []result.Wave) *result.Distribution {
	var rates []float64
	for _, wave := range waves {
		rates = append(rates, wave.OutputTokensS)
	}
	return stat.Describe(rates)
}
