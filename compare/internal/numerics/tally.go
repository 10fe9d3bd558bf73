package numerics

import (
	"math"

	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// Tally pools the alignments of one kind, such as the teacher's runs against their previous ones.
type Tally struct {
	prompts    int
	clusters   [SliceCount][subsetCount][]stat.Cluster // the innermost index is the prompt
	ByPosition []stat.Cluster
	// gross has, for each comparison of two passes, the prompts with a gross event.
	gross []source.PromptSet
	// worstNats and sustainedKL are the largest of any response.
	worstNats, sustainedKL float64
	// firstDifference counts pairs by the position of their first differing token; pairs counts them all.
	firstDifference []int
	pairs           int
}

// add pools one comparison of two passes. The alignments are by request, and nil where a side has no answer.
// They are summed in that order, so that the result does not depend on the order within the files.
func (t *Tally) add(alignments []*Alignment, lastRun bool) {
	gross, compared := source.PromptSet{}, false
	for _, a := range alignments {
		if a == nil {
			continue
		}
		compared = true
		if a.GrossNats > 0 {
			gross[a.Request.PromptIndex] = true
		}
		t.pairs++
		t.worstNats, t.sustainedKL = max(t.worstNats, a.GrossNats), max(t.sustainedKL, a.SustainedKL())
		t.firstDifference = grow(t.firstDifference, a.Prefix)
		if !a.sameTokens {
			t.firstDifference = grow(t.firstDifference, a.Prefix+1)
			t.firstDifference[a.Prefix]++
		}
		t.addPositions(a, lastRun)
	}
	if compared {
		t.gross = append(t.gross, gross)
	}
}

func (t *Tally) addPositions(a *Alignment, lastRun bool) {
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
	wholeAnswer := map[Slice]bool{CacheHit: a.CacheHit(), SharedPrefix: a.Request.SharedPrefix, LastRun: lastRun}
	for slice, member := range wholeAnswer {
		if member {
			sums[slice] = sums[All]
		}
	}
	for slice := range sums {
		for subset, sum := range sums[slice] {
			if sum.Count > 0 {
				t.clusters[slice][subset] = grow(t.clusters[slice][subset], t.prompts)
				t.clusters[slice][subset][a.Request.PromptIndex].Add(sum)
			}
		}
	}
}

func grow[T any](values []T, length int) []T {
	return append(values, make([]T, max(length-len(values), 0))...)
}

// Clusters is the KL of a slice by prompt. A prompt that never reached the slice has an empty cluster.
func (t *Tally) Clusters(slice Slice, subset Subset) []stat.Cluster { return t.clusters[slice][subset] }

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
