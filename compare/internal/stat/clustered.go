package stat

import (
	"cmp"
	"math"
	"slices"
)

// Cluster is the sum of a quantity over the positions of one prompt.
type Cluster struct {
	Sum   float64
	Count int
}

// Add pools another cluster into c.
func (c *Cluster) Add(other Cluster) {
	c.Sum += other.Sum
	c.Count += other.Count
}

// Mean is per position; 0 if there is none.
func (c Cluster) Mean() float64 { return c.Sum / float64(max(c.Count, 1)) }

// Reached leaves out the prompts that have no position.
func Reached(byPrompt []Cluster) []Cluster {
	return slices.DeleteFunc(slices.Clone(byPrompt), func(c Cluster) bool { return c.Count == 0 })
}

// Pool adds up clusters.
func Pool(clusters []Cluster) (total Cluster) {
	for _, cluster := range clusters {
		total.Add(cluster)
	}
	return total
}

// ClusteredMean estimates the mean per position, with the prompt as the sampling unit:
// R = sum S / sum N, se = sqrt(n/(n-1) sum (S - R N)^2) / sum S. No cluster may be empty.
func ClusteredMean(clusters []Cluster) LogSpread {
	total := Pool(clusters)
	spread := LogSpread{Centre: total.Sum / float64(total.Count), DF: float64(len(clusters) - 1), Clusters: clusters}
	if total.Sum == 0 || len(clusters) < 2 {
		return spread
	}
	spread.SE = clusteredSE(len(clusters), squaredResiduals(clusters, spread.Centre), total.Sum)
	return spread
}

func squaredResiduals(clusters []Cluster, mean float64) (squares float64) {
	for _, cluster := range clusters {
		residual := cluster.Sum - mean*float64(cluster.Count)
		squares += residual * residual
	}
	return squares
}

func clusteredSE(clusters int, squaredResiduals, sum float64) float64 {
	n := float64(clusters)
	return math.Sqrt(n/(n-1)*squaredResiduals) / sum
}

// The plain bounds R exp(±t se) can fall when the data rise. One far worse prompt widens the interval so much that
// the lower bound drops, and raising the mildest prompts narrows it so that the upper bound drops. A patch could then
// get a better verdict by being worse. So each bound is the highest that any data at or below these would give.

// highestLowerBound searches the means between the plain bound and the centre. For a given mean, the bound is highest
// when the prompts furthest above it are cut down to one common residual.
func highestLowerBound(clusters []Cluster, t, plain, centre float64) float64 {
	const steps = 48
	positions, highest := float64(Pool(clusters).Count), plain
	residuals := make([]float64, len(clusters))
	for step := 1; step < steps; step++ {
		mean := plain * math.Pow(centre/plain, float64(step)/steps)
		for i, cluster := range clusters {
			residuals[i] = cluster.Sum - mean*float64(cluster.Count)
		}
		se := clusteredSE(len(clusters), cappedSquares(residuals), mean*positions)
		highest = max(highest, mean*math.Exp(-t*se))
	}
	return highest
}

// cappedSquares lowers the largest residuals to the cap at which all sum to 0, and returns the sum of their squares.
// They must not sum to less than 0.
func cappedSquares(residuals []float64) (squares float64) {
	for limit, capped := 0.0, -1; ; {
		var under float64
		over := 0
		squares = 0
		for _, residual := range residuals {
			if residual > limit {
				over++
			} else {
				under, squares = under+residual, squares+residual*residual
			}
		}
		if over == capped || over == 0 {
			return squares + float64(over)*limit*limit
		}
		limit, capped = max(limit, -under/float64(over)), over
	}
}

// highestUpperBound tries the data with all but its largest few clusters set to 0, which is when it is widest.
func highestUpperBound(clusters []Cluster, t, plain float64) float64 {
	clusters = slices.SortedFunc(slices.Values(clusters), func(a, b Cluster) int {
		return cmp.Or(cmp.Compare(b.Sum, a.Sum), a.Count-b.Count)
	})
	var positions, countSquares, sum, sumSquares, products float64
	for _, cluster := range clusters {
		count := float64(cluster.Count)
		positions, countSquares = positions+count, countSquares+count*count
	}
	highest := plain
	for _, cluster := range clusters[:len(clusters)-1] {
		sum, sumSquares = sum+cluster.Sum, sumSquares+cluster.Sum*cluster.Sum
		products += cluster.Sum * float64(cluster.Count)
		mean := sum / positions
		squares := max(sumSquares-2*mean*products+mean*mean*countSquares, 0)
		highest = max(highest, mean*math.Exp(min(t*clusteredSE(len(clusters), squares, sum), widest)))
	}
	return highest
}
