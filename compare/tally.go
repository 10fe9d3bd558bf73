package compare

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// Slices are numbered: the fixed ones, then the context bands [0, 32), [32, 64), [64, 128) and so on.
const (
	sliceAll = iota
	sliceFirstToken
	sliceDecode
	sliceCacheHit
	sliceSharedPrefix
	sliceLate
	sliceFirstBand
	sliceCount = sliceFirstBand + 28

	firstBandBits = 5
)

var fixedSlices = [sliceFirstBand]Slice{
	{Kind: SliceAll, Name: "all positions"},
	{Kind: SliceFirstToken, Name: "tokens that come from prefill"},
	{Kind: SliceDecode, Name: "decoded tokens"},
	{Kind: SliceCacheHit, Name: "requests that reuse a cached prefix"},
	{Kind: SliceSharedPrefix, Name: "requests that share a prefix"},
	{Kind: SliceLate, Name: "the last run"},
}

func describeSlice(number int) *Slice {
	if number < sliceFirstBand {
		return new(fixedSlices[number])
	}
	band := number - sliceFirstBand
	slice := &Slice{Kind: SliceContext, ToContext: 1<<(band+firstBandBits) - 1}
	slice.Name = fmt.Sprintf("contexts under %d tokens", slice.ToContext+1)
	if band > 0 {
		slice.FromContext = (slice.ToContext + 1) / 2
		slice.Name = fmt.Sprintf("contexts of %d to %d tokens", slice.FromContext, slice.ToContext)
	}
	return slice
}

func bandOf(context int) int {
	return min(sliceFirstBand+max(bits.Len(uint(context))-firstBandBits, 0), sliceCount-1)
}

// tally pools the alignments of one kind, such as stock against its own next run.
type tally struct {
	prompts int
	// clusters is by slice, then all or only uncertain positions, then prompt.
	clusters   [sliceCount][2][]stat.Cluster
	byPosition []stat.Cluster
	// gross has, per comparison of two passes, the prompts with a gross event.
	gross []promptSet
	// worstNats and sustainedKL are the largest of any response.
	worstNats, sustainedKL float64
	// firstDifference counts pairs by the position of their first differing token; pairs counts all.
	firstDifference []int
	pairs           int
}

// add pools one comparison of two passes, in the workload's order so that sums do not depend on the files'.
func (t *tally) add(alignments []*alignment, late bool) {
	gross, compared := promptSet{}, false
	for _, a := range alignments {
		if a == nil {
			continue
		}
		compared = true
		if a.grossNats > 0 {
			gross[a.request.prompt] = true
		}
		t.pairs++
		t.worstNats, t.sustainedKL = max(t.worstNats, a.grossNats), max(t.sustainedKL, a.sustainedKL())
		t.firstDifference = grow(t.firstDifference, a.prefix)
		if !a.sameTokens {
			t.firstDifference = grow(t.firstDifference, a.prefix+1)
			t.firstDifference[a.prefix]++
		}
		t.addPositions(a, late)
	}
	if compared {
		t.gross = append(t.gross, gross)
	}
}

func (t *tally) addPositions(a *alignment, late bool) {
	var sums [sliceCount][2]stat.Cluster
	t.byPosition = grow(t.byPosition, len(a.kl))
	for i, kl := range a.kl {
		if math.IsNaN(float64(kl)) {
			continue
		}
		position := stat.Cluster{Sum: float64(kl), Count: 1}
		t.byPosition[i].Add(position)
		into := func(slice int) {
			sums[slice][0].Add(position)
			if a.uncertain[i] {
				sums[slice][1].Add(position)
			}
		}
		into(sliceAll)
		if a.prefilled(i) {
			into(sliceFirstToken)
		} else {
			into(sliceDecode)
		}
		if a.response.PromptTokens != nil {
			into(bandOf(*a.response.PromptTokens + i))
		}
	}
	for slice, member := range map[int]bool{sliceCacheHit: a.cacheHit(), sliceSharedPrefix: a.request.sharedPrefix, sliceLate: late} {
		if member {
			sums[slice] = sums[sliceAll]
		}
	}
	for slice := range sums {
		for subset, sum := range sums[slice] {
			if sum.Count > 0 {
				t.clusters[slice][subset] = grow(t.clusters[slice][subset], t.prompts)
				t.clusters[slice][subset][a.request.prompt].Add(sum)
			}
		}
	}
}

func (a *alignment) prefilled(position int) bool {
	if len(a.response.Decoded) > 0 {
		return a.response.Decoded[position] == 0
	}
	return position == 0 || a.response.View == record.Scored
}

// cacheHit goes by the request's design where the server does not say.
func (a *alignment) cacheHit() bool {
	if cached := a.response.CachedTokens; cached != nil {
		return *cached > 0
	}
	return a.request.ReuseCache && a.response.View != record.Scored
}

func grow[T any](values []T, length int) []T {
	return append(values, make([]T, max(length-len(values), 0))...)
}

// estimate is nil for a slice without positions.
func (t *tally) estimate(slice, subset int) *ObservedKL {
	clusters := slices.DeleteFunc(slices.Clone(t.clusters[slice][subset]), func(c stat.Cluster) bool { return c.Count == 0 })
	if len(clusters) == 0 {
		return nil
	}
	spread := stat.ClusteredMean(clusters)
	return &ObservedKL{Estimate: *newEstimate(spread.Centre, len(clusters), spread), Positions: pooled(clusters).Count}
}

func pooled(clusters []stat.Cluster) (total stat.Cluster) {
	for _, cluster := range clusters {
		total.Add(cluster)
	}
	return total
}

// largestMean is the largest of the tallies' means over the clusters that pick chooses; nil if none has any.
func largestMean(tallies []*tally, pick func(*tally) []stat.Cluster) (largest *float64) {
	for _, t := range tallies {
		if total := pooled(pick(t)); total.Count > 0 {
			if mean := total.Sum / float64(total.Count); largest == nil || mean > *largest {
				largest = &mean
			}
		}
	}
	return largest
}

func (t *tally) stillIdentical() (shares []float64) {
	remaining := t.pairs
	for _, differing := range t.firstDifference {
		remaining -= differing
		shares = append(shares, float64(remaining)/float64(t.pairs))
	}
	return shares
}

// grossPrompts is the union over the first so many comparisons.
func grossPrompts(comparisons []promptSet, count int) promptSet {
	union := promptSet{}
	for _, prompts := range comparisons[:min(count, len(comparisons))] {
		for prompt := range prompts {
			union[prompt] = true
		}
	}
	return union
}
