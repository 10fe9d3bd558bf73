package numerics

import (
	"math"

	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Tally pools the alignments of one kind, such as the teacher's runs against their previous ones.
type Tally struct {
	prompts    int
	unsliced   bool // only the slice All is kept
	parts      [Parting + 1][subsetCount]part
	differing  source.PromptSet // prompts with a pair that is not identical
	ByPosition []stat.Cluster
	events     []events // one for each comparison of two passes
	// These are the largest of any response.
	worstNats, positionKL, sustainedKL, totalKL float64
	// firstDifference counts pairs by the position of their first differing token; pairs counts them all.
	firstDifference []int
	pairs           int
}

func newTally(prompts int) *Tally { return &Tally{prompts: prompts, differing: source.PromptSet{}} }

// part is the KL of one subset of one slice, by prompt.
type part struct {
	clusters []stat.Cluster
	longest  []int // the most positions that one answer had
	impurity float64
	smooth   float64 // the sum of the KL with every spike cut down
	// Most comparisons have neither of these, and leave them nil.
	excused []float64
	excess  []stat.Cluster
}

// sums are of some positions of one answer.
type sums struct {
	kl, excess                stat.Cluster
	excused, impurity, smooth float64
}

func (s *sums) add(other sums) {
	s.kl.Add(other.kl)
	s.excess.Add(other.excess)
	s.excused, s.impurity, s.smooth = s.excused+other.excused, s.impurity+other.impurity, s.smooth+other.smooth
}

// at is one position, which must have been scored.
func (a *Alignment) at(i int) sums {
	one := sums{kl: stat.Cluster{Sum: float64(a.KL[i]), Count: 1}, impurity: float64(a.Impurity[i])}
	one.excused, one.smooth = one.kl.Sum-float64(a.Judged[i]), min(one.kl.Sum, threshold.SpikeKL)
	if i < len(a.referenced) && a.referenced[i].known() {
		one.excess = stat.Cluster{Sum: float64(a.referenced[i].candidate - a.referenced[i].teacher), Count: 1}
	}
	return one
}

func (p *part) add(prompts, prompt int, answer sums) {
	p.clusters, p.longest = grow(p.clusters, prompts), grow(p.longest, prompts)
	p.clusters[prompt].Add(answer.kl)
	p.longest[prompt] = max(p.longest[prompt], answer.kl.Count)
	p.impurity, p.smooth = p.impurity+answer.impurity, p.smooth+answer.smooth
	if answer.excused > 0 {
		p.excused = grow(p.excused, prompts)
		p.excused[prompt] += answer.excused
	}
	if answer.excess.Count > 0 {
		p.excess = grow(p.excess, prompts)
		p.excess[prompt].Add(answer.excess)
	}
}

// Part is a set of positions that is judged together, by prompt. A prompt that never reached it has empty clusters.
type Part struct {
	Observed []stat.Cluster
	Judged   []stat.Cluster // nil unless the teacher's own noise explains some of it
	Excess   []stat.Cluster // of the candidate's distance from the reference over the teacher's; nil without one
	Longest  []int          // the most positions that one answer had, which leaves a prompt's repeats out
	// These are sums over all positions. Smooth is of the KL with every spike cut down.
	Impurity, Smooth float64
}

func (p *part) export() Part {
	out := Part{Observed: p.clusters, Excess: p.excess, Longest: p.longest, Impurity: p.impurity, Smooth: p.smooth}
	for prompt, excused := range p.excused {
		cluster := p.clusters[prompt]
		out.Judged = append(out.Judged, stat.Cluster{Sum: max(cluster.Sum-excused, 0), Count: cluster.Count})
	}
	return out
}

// add pools one comparison of two passes. The alignments are by request, and nil where a side has no answer.
// They are summed in that order, so that the result does not depend on the order within the files.
func (t *Tally) add(alignments []*Alignment) {
	compared := false
	for _, a := range alignments {
		if a == nil {
			continue
		}
		compared = true
		if !a.Identical {
			t.differing[a.Request.PromptIndex] = true
		}
		t.worstNats, t.sustainedKL = max(t.worstNats, a.GrossNats), max(t.sustainedKL, a.SustainedKL())
		t.totalKL = max(t.totalKL, a.Total().Sum)
		if !a.Request.Added {
			t.addPrefix(a)
		}
		t.addPositions(a)
	}
	if compared {
		t.events = append(t.events, eventsOf(alignments))
	}
}

func (t *Tally) addPrefix(a *Alignment) {
	t.pairs++
	t.firstDifference = grow(t.firstDifference, a.Prefix)
	if !a.sameTokens {
		t.firstDifference = grow(t.firstDifference, a.Prefix+1)
		t.firstDifference[a.Prefix]++
	}
}

func (t *Tally) addPositions(a *Alignment) {
	var sums [Parting + 1][subsetCount]sums
	t.ByPosition = grow(t.ByPosition, len(a.KL))
	for i, kl := range a.KL {
		if math.IsNaN(float64(kl)) {
			continue
		}
		position := a.at(i)
		t.ByPosition[i].Add(position.kl)
		t.positionKL = max(t.positionKL, float64(kl))
		into := func(slice Slice) {
			sums[slice][Every].add(position)
			if a.uncertain[i] {
				sums[slice][Uncertain].add(position)
			}
		}
		into(All)
		if depth := a.Depth(i); depth == 0 {
			into(FirstToken)
		} else {
			into(Decode)
			into(DepthBands.of(depth))
		}
		if i == a.sameUpTo && i > 1 {
			into(Parting)
		}
		if a.Response.PromptTokens != nil {
			into(ContextBands.of(*a.Response.PromptTokens + i))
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
			if sum.kl.Count > 0 && (Slice(slice) == All || !t.unsliced) {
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

// meanKL is over all positions; 0 if there is none.
func (t *Tally) meanKL() float64 {
	total := stat.Pool(t.Clusters(All, Every))
	return total.Sum / float64(max(total.Count, 1))
}

// Part is all that was tallied of a slice.
func (t *Tally) Part(slice Slice, subset Subset) Part { return t.parts[slice][subset].export() }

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

// LargestSmoothMean is the same with every spike cut down; 0 if none has any position.
func LargestSmoothMean(tallies []*Tally, slice Slice, subset Subset) (largest float64) {
	for _, t := range tallies {
		positions := max(stat.Pool(t.Clusters(slice, subset)).Count, 1)
		largest = max(largest, t.parts[slice][subset].smooth/float64(positions))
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
