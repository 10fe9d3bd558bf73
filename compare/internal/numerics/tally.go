package numerics

import (
	"math"

	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// Tally pools the alignments of one kind, such as the teacher's runs against their previous ones.
type Tally struct {
	prompts    int
	parts      [SliceCount][subsetCount]part
	differing  source.PromptSet // prompts with a pair that is not identical
	ByPosition []stat.Cluster
	// gross has, for each comparison of two passes, the prompts with a gross event.
	gross []source.PromptSet
	// These are the largest of any response.
	worstNats, sustainedKL, totalKL float64
	// firstDifference counts pairs by the position of their first differing token; pairs counts them all.
	firstDifference []int
	pairs           int
}

func newTally(prompts int) *Tally { return &Tally{prompts: prompts, differing: source.PromptSet{}} }

// part is the KL of one subset of one slice, by prompt.
type part struct {
	clusters []stat.Cluster
	longest  []int // the most positions that one answer had
}

func (p *part) add(prompts, prompt int, answer stat.Cluster) {
	p.clusters, p.longest = grow(p.clusters, prompts), grow(p.longest, prompts)
	p.clusters[prompt].Add(answer)
	p.longest[prompt] = max(p.longest[prompt], answer.Count)
}

// add pools one comparison of two passes. The alignments are by request, and nil where a side has no answer.
// They are summed in that order, so that the result does not depend on the order within the files.
func (t *Tally) add(alignments []*Alignment) {
	gross, compared := source.PromptSet{}, false
	for _, a := range alignments {
		if a == nil {
			continue
		}
		compared = true
		if a.GrossNats > 0 {
			gross[a.Request.PromptIndex] = true
		}
		if !a.Identical {
			t.differing[a.Request.PromptIndex] = true
		}
		t.pairs++
		t.worstNats, t.sustainedKL = max(t.worstNats, a.GrossNats), max(t.sustainedKL, a.SustainedKL())
		t.totalKL = max(t.totalKL, a.Total().Sum)
		t.firstDifference = grow(t.firstDifference, a.Prefix)
		if !a.sameTokens {
			t.firstDifference = grow(t.firstDifference, a.Prefix+1)
			t.firstDifference[a.Prefix]++
		}
		t.addPositions(a)
	}
	if compared {
		t.gross = append(t.gross, gross)
	}
}

func (t *Tally) addPositions(a *Alignment) {
	var sums [SliceCount][subsetCount]stat.Cluster
	t.ByPosition = grow(t.ByPosition, len(a.KL))
	for i, kl := range a.KL {
		if math.IsNaN(float64(kl)) {
			continue
		}
		position := stat.Cluster{Sum: float64(kl), Count: 1}
		t.ByPosition[i].Add(position)
		into := func(slice Slice) {
			sums[slice][Every].Add(position)
			if a.uncertain[i] {
				sums[slice][Uncertain].Add(position)
			}
		}
		into(All)
		if a.Prefilled(i) {
			into(FirstToken)
		} else {
			into(Decode)
		}
		if a.Response.PromptTokens != nil {
			into(bandOf(*a.Response.PromptTokens + i))
		}
	}
	if a.CacheHit() {
		sums[CacheHit] = sums[All]
	}
	if a.Request.SharedPrefix {
		sums[SharedPrefix] = sums[All]
	}
	for slice := range sums {
		for subset, sum := range sums[slice] {
			if sum.Count > 0 {
				t.parts[slice][subset].add(t.prompts, a.Request.PromptIndex, sum)
			}
		}
	}
}

func grow[T any](values []T, length int) []T {
	return append(values, make([]T, max(length-len(values), 0))...)
}

// Clusters is the KL of a slice by prompt. A prompt that never reached the slice has an empty cluster.
func (t *Tally) Clusters(slice Slice, subset Subset) []stat.Cluster {
	return t.parts[slice][subset].clusters
}

// DistinctPositions counts a slice's positions with each prompt's repeats left out.
func (t *Tally) DistinctPositions(slice Slice, subset Subset) (positions int) {
	for _, longest := range t.parts[slice][subset].longest {
		positions += longest
	}
	return positions
}

// DifferingPrompts counts the prompts with a pair that differs in any token or logprob; nil if there was no pair.
func (t *Tally) DifferingPrompts() *int {
	if t.pairs == 0 {
		return nil
	}
	return new(len(t.differing))
}

// LargestMean is the largest of the tallies' means over the clusters that pick chooses; nil if none has any.
func LargestMean(tallies []*Tally, pick func(*Tally) []stat.Cluster) (largest *float64) {
	for _, t := range tallies {
		if total := stat.Pool(pick(t)); total.Count > 0 {
			if mean := total.Sum / float64(total.Count); largest == nil || mean > *largest {
				largest = &mean
			}
		}
	}
	return largest
}

// StillIdentical has, per position, the share of pairs whose tokens agree up to and including it.
func (t *Tally) StillIdentical() (shares []float64) {
	remaining := t.pairs
	for _, differing := range t.firstDifference {
		remaining -= differing
		shares = append(shares, float64(remaining)/float64(t.pairs))
	}
	return shares
}
