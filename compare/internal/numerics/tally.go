package numerics

import (
	"math"

	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// tally pools the alignments of one kind, such as stock's runs against their previous ones.
type tally struct {
	prompts    int
	unsliced   bool // only the slice All is kept
	parts      [sliceParting + 1][subsetCount]partSums
	differing  source.PromptSet // prompts with a pair that is not identical
	byPosition []stat.Cluster
	events     []events // one for each comparison of two passes
	worst      extremes
	// firstDifference counts pairs by the position of their first differing token; pairs counts them all.
	firstDifference []int
	pairs           int
}

// partSums is a set of positions that is judged together, by prompt. A prompt that never reached it has empty clusters.
type partSums struct {
	observed []stat.Cluster
	smooth   []stat.Cluster // the same with every spike cut down
	excess   []stat.Cluster // of the patched side's distance from the reference over stock's; nil without one
	// systematic is the KL that repeats in twins, and stockNoise what they show of stock's own rounding. Both are
	// nil outside the twins' views.
	systematic, stockNoise []stat.Cluster

	longest  []int // the most positions that one answer had, which leaves a prompt's repeats out
	impurity []stat.Cluster
}

// totalImpurity is summed over all positions.
func (p partSums) totalImpurity() float64 { return stat.Pool(p.impurity).Sum }

// sums are of some positions of one answer.
type sums struct {
	kl, smooth, excess, systematic, stockNoise, impurity stat.Cluster
}

func (s *sums) add(other sums) {
	s.kl.Add(other.kl)
	s.smooth.Add(other.smooth)
	s.excess.Add(other.excess)
	s.systematic.Add(other.systematic)
	s.stockNoise.Add(other.stockNoise)
	s.impurity.Add(other.impurity)
}

// at is one position, which must have been scored.
func (a *alignment) at(i int) sums {
	single := func(value float32) stat.Cluster { return stat.Cluster{Sum: float64(value), Count: 1} }
	one := sums{kl: single(a.kl[i]), smooth: single(min(a.kl[i], threshold.SpikeKL)), impurity: single(a.impurity[i])}
	if i < len(a.referenced) && a.referenced[i].known() {
		one.excess = single(a.referenced[i].patched - a.referenced[i].stock)
	}
	if i < len(a.twinned) && a.twinned[i].known() {
		one.systematic, one.stockNoise = single(a.twinned[i].systematic), single(a.twinned[i].stockNoise)
	}
	return one
}

func (p *partSums) add(prompts, prompt int, answer sums) {
	into := func(byPrompt *[]stat.Cluster, sum stat.Cluster) {
		if sum.Count > 0 {
			*byPrompt = grow(*byPrompt, prompts)
			(*byPrompt)[prompt].Add(sum)
		}
	}
	into(&p.observed, answer.kl)
	into(&p.smooth, answer.smooth)
	into(&p.excess, answer.excess)
	into(&p.systematic, answer.systematic)
	into(&p.stockNoise, answer.stockNoise)
	into(&p.impurity, answer.impurity)
	p.longest = grow(p.longest, prompts)
	p.longest[prompt] = max(p.longest[prompt], answer.kl.Count)
}

// add pools one comparison of two passes. The alignments are by request, and nil where a side has no answer.
// They are summed in that order, so that the result does not depend on the order within the files.
func (t *tally) add(alignments []*alignment) {
	compared := false
	for _, a := range alignments {
		if a == nil {
			continue
		}
		compared = true
		if !a.identical {
			t.differing[a.request.PromptIndex] = true
		}
		t.worst.include(extremes{compared: true, grossNats: a.grossNats, totalKL: a.total().Sum})
		t.addPrefix(a)
		t.addPositions(a)
	}
	if compared {
		t.events = append(t.events, eventsOf(alignments))
	}
}

func (t *tally) addPrefix(a *alignment) {
	t.pairs++
	t.firstDifference = grow(t.firstDifference, a.prefix)
	if !a.sameTokens {
		t.firstDifference = grow(t.firstDifference, a.prefix+1)
		t.firstDifference[a.prefix]++
	}
}

func (t *tally) addPositions(a *alignment) {
	var sums [sliceParting + 1][subsetCount]sums
	t.byPosition = grow(t.byPosition, len(a.kl))
	for i, kl := range a.kl {
		if math.IsNaN(float64(kl)) {
			continue
		}
		position := a.at(i)
		t.byPosition[i].Add(position.kl)
		t.worst.positionKL = max(t.worst.positionKL, float64(kl))
		into := func(slice sliceID) {
			sums[slice][everyPosition].add(position)
			if a.uncertain[i] {
				sums[slice][uncertainPositions].add(position)
			}
		}
		if into(sliceAll); t.unsliced {
			continue
		}
		if depth := a.depth(i); depth == 0 {
			into(sliceFirstToken)
		} else {
			into(sliceDecode)
			into(depthBands.of(depth))
		}
		if i == a.sameUpTo && i > 1 {
			into(sliceParting)
		}
		if a.response.PromptTokens != nil {
			into(contextBands.of(*a.response.PromptTokens + i))
		}
	}
	if a.cacheHit() {
		sums[sliceCacheHit] = sums[sliceAll]
	}
	if a.request.SharedPrefix {
		sums[sliceSharedPrefix] = sums[sliceAll]
	}
	for slice := range sums {
		for subset, sum := range sums[slice] {
			if sum.kl.Count > 0 && (sliceID(slice) == sliceAll || !t.unsliced) {
				t.parts[slice][subset].add(t.prompts, a.request.PromptIndex, sum)
			}
		}
	}
}

func grow[T any](values []T, length int) []T {
	return append(values, make([]T, max(length-len(values), 0))...)
}

// meanKL is over all positions; 0 if there is none.
func (t *tally) meanKL() float64 { return stat.Pool(t.part(sliceAll, everyPosition).observed).Mean() }

// part is all that was tallied of a slice.
func (t *tally) part(slice sliceID, subset subsetID) partSums { return t.parts[slice][subset] }

// differingPrompts counts the prompts with a pair that differs in any token or logprob; nil if there was no pair.
func (t *tally) differingPrompts() *int {
	if t.pairs == 0 {
		return nil
	}
	return new(len(t.differing))
}

// largestMean is the largest of the tallies' means over the clusters that pick chooses; nil if none has any.
func largestMean(pick func(*tally) []stat.Cluster, tallies ...*tally) (largest *float64) {
	for _, t := range tallies {
		if total := stat.Pool(pick(t)); total.Count > 0 {
			largest = stat.Larger(largest, new(total.Mean()))
		}
	}
	return largest
}

// stillIdentical has, per position, the share of pairs whose tokens agree up to and including it.
func (t *tally) stillIdentical() (shares []float64) {
	remaining := t.pairs
	for _, differing := range t.firstDifference {
		remaining -= differing
		shares = append(shares, float64(remaining)/float64(t.pairs))
	}
	return shares
}
