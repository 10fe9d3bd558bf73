package stat

import (
	"slices"

	"gonum.org/v1/gonum/mathext"
)

// Share is how many of some trials succeeded, where neighbouring trials tend to fail together.
type Share struct {
	// Groupings each divide all the trials into clusters. The first has their successes as its sums. The others only
	// show how trials go together, and may count something like them that is less rare.
	Groupings [][]Cluster
	Looks     int
}

// Bounds is Clopper and Pearson's 95% interval, Bonferroni-corrected, for as many independent trials as would vary
// as the clusters do (Korn and Graubard, 1998). The grouping that leaves the fewest decides.
func (s Share) Bounds(tests int) (low, high float64) { return s.grown(1, tests) }

// grown is the interval that so many times the clusters would give, were they like these.
func (s Share) grown(times float64, tests int) (low, high float64) {
	tail, total := 0.025/float64(max(tests, 1)*max(s.Looks, 1)), Pool(s.Groupings[0])
	share, trials := total.Sum/float64(total.Count), times*float64(total.Count)
	for _, clusters := range s.Groupings {
		squares, own := 0.0, Pool(clusters).Sum/float64(total.Count)
		for _, cluster := range clusters {
			squares += square((cluster.Sum - own*float64(cluster.Count)) / float64(total.Count))
		}
		if n := float64(len(clusters)); n > 1 && squares > 0 {
			fewClusters := mathext.NormalQuantile(tail) / studentsT(times*n-1, tail)
			trials = min(trials, times*own*(1-own)/(squares*n/(n-1))*square(fewClusters))
		}
	}
	low, high = 0, 1
	if share > 0 {
		low = mathext.InvRegIncBeta(share*trials, (1-share)*trials+1, tail)
	}
	if share < 1 {
		high = mathext.InvRegIncBeta(share*trials+1, (1-share)*trials, 1-tail)
	}
	return min(low, share), max(high, share)
}

// AtMost is an upper bound that a few very bad clusters cannot raise by widening the interval. It lifts the worst
// clusters to the share of a better one, which can only overstate the whole.
func (s Share) AtMost(tests int) float64 {
	_, atMost := s.Bounds(tests)
	finest := s.Groupings[0]
	for _, floor := range finest {
		lifted := slices.Clone(finest)
		for i, cluster := range lifted {
			lifted[i].Sum = max(cluster.Sum, floor.Sum/float64(floor.Count)*float64(cluster.Count))
		}
		_, high := Share{[][]Cluster{lifted}, s.Looks}.Bounds(tests)
		atMost = min(atMost, high)
	}
	return atMost
}

// TimesToClear is by what factor the trials must grow for the interval to exclude a limit; 0 if 30 would not do.
func (s Share) TimesToClear(limit float64) int {
	for times := 2; times <= 30; times++ {
		if low, high := s.grown(float64(times), 1); low >= limit || high < limit {
			return times
		}
	}
	return 0
}
