package timing

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// attainment is nil without a service level or without requests. Requests miss one together, while a queue lasts or
// for a whole start of the server, so the interval allows for both.
func (s *Side) attainment(runs []*timedRun) *result.Attainment {
	if s.slo == (result.SLO{}) {
		return nil
	}
	slo, units := s.slo, map[int][]stat.Cluster{}
	var strains []float64
	for _, run := range runs {
		strains = append(strains, run.strains(slo)...)
	}
	if len(strains) == 0 {
		return nil
	}
	// A run may end before its queue has ever been long enough for a miss. Its near misses still show how they bunch.
	near := min(max(*stat.Describe(strains).P90, threshold.NearMiss), 1)
	var quarters, nearly []stat.Cluster
	for i, run := range runs {
		if s.Schedule.Managed {
			i = run.pass.Start
		}
		for _, quarter := range run.quarters() {
			if count := quarter.within(slo, 1); count.Count > 0 {
				nearly = append(nearly, quarter.within(slo, near))
				quarters, units[i] = append(quarters, count), append(units[i], count)
			}
		}
	}
	share := &stat.Share{Groupings: [][]stat.Cluster{quarters, nearly}, Looks: s.Schedule.Looks}
	if len(units) >= threshold.LeastStarts {
		var pooled []stat.Cluster
		for _, unit := range slices.Sorted(maps.Keys(units)) {
			pooled = append(pooled, stat.Pool(units[unit]))
		}
		share.Groupings = append(share.Groupings, pooled)
	}
	total := stat.Pool(quarters)
	low, high := share.Bounds(1)
	percent := 100 * total.Sum / float64(total.Count)
	return &result.Attainment{
		Percent: percent, CI95: result.Interval{min(100*low, percent), max(100*high, percent)},
		Met: int(total.Sum), Requests: total.Count, Spread: share,
	}
}

// strains gives for each request the largest share of a limit of the SLO that it took, so over 1 is a miss.
func (r *timedRun) strains(slo result.SLO) (strains []float64) {
	for i := range r.answers {
		strains = append(strains, r.answers[i].strain(slo))
	}
	return strains
}

// within counts the run's requests, and those whose strain is at most so much.
func (r *timedRun) within(slo result.SLO, most float64) stat.Cluster {
	count := stat.Cluster{Count: len(r.answers)}
	for _, strain := range r.strains(slo) {
		if strain <= most {
			count.Sum++
		}
	}
	return count
}

// strain is the largest share of any limit of the SLO that the request used. A time that was not measured is taken at
// the most that it can have been.
func (a *timedAnswer) strain(slo result.SLO) (strain float64) {
	if a.failure != nil {
		return math.MaxFloat32
	}
	ttft, tokens := *cmp.Or(a.TTFTS, a.E2ES), *cmp.Or(a.OutputTokens, &a.events)
	tpot := 0.0
	if a.events < 2 && tokens > 1 { // it came in one piece
		tpot = *a.E2ES / float64(tokens)
	} else if tokens > 1 {
		tpot = (*a.E2ES - ttft) / float64(tokens-1)
	}
	gap := stat.OrZero(a.longestGapS)
	for _, term := range [][2]float64{{ttft, slo.TTFTS}, {tpot, slo.TPOTS}, {gap, slo.GapS}, {*a.E2ES, slo.E2ES}} {
		if took, most := term[0], term[1]; most > 0 {
			strain = max(strain, took/most)
		}
	}
	return strain
}
