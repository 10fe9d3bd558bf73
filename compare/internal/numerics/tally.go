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
	parts      [Parting + 1][subsetCount]Part
	differing  source.PromptSet // prompts with a pair that is not identical
	ByPosition []stat.Cluster
	events     []events // one for each comparison of two passes
	worst      Extremes
	// firstDifference counts pairs by the position of their first differing token; pairs counts them all.
	firstDifference []int
	pairs           int
}

// Part is a set of positions that is judged together, by prompt. A prompt that never reached it has empty clusters.
type Part struct {
	Observed []stat.Cluster
	Smooth   []stat.Cluster // the same with every spike cut down
	Excess   []stat.Cluster // of the candidate's distance from the reference over the teacher's; nil without one
	// Systematic is the KL that repeats in twins, and TeacherNoise what they show of the teacher's own rounding. Both are
	// nil outside the twins' views.
	Systematic, TeacherNoise []stat.Cluster

	Longest  []int // the most positions that one answer had, which leaves a prompt's repeats out
	Impurity []stat.Cluster
}

// TotalImpurity is summed over all positions.
func (p Part) TotalImpurity() float64 { return stat.Pool(p.Impurity).Sum }

// sums are of some positions of one answer.
type sums struct {
	kl, smooth, excess, systematic, teacherNoise, impurity stat.Cluster
}

func (s *sums) add(other sums) {
	s.kl.Add(other.kl)
	s.smooth.Add(other.smooth)
	s.excess.Add(other.excess)
	s.systematic.Add(other.systematic)
	s.teacherNoise.Add(other.teacherNoise)
	s.impurity.Add(other.impurity)
}

// at is one position, which must have been scored.
func (a *Alignment) at(i int) sums {
	single := func(value float32) stat.Cluster { return stat.Cluster{Sum: float64(value), Count: 1} }
	one := sums{kl: single(a.KL[i]), smooth: single(min(a.KL[i], threshold.SpikeKL)), impurity: single(a.Impurity[i])}
	if i < len(a.referenced) && a.referenced[i].known() {
		one.excess = single(a.referenced[i].candidate - a.referenced[i].teacher)
	}
	if i < len(a.twinned) && a.twinned[i].known() {
		one.systematic, one.teacherNoise = single(a.twinned[i].systematic), single(a.twinned[i].teacherNoise)
	}
	return one
}

func (p *Part) add(prompts, prompt int, answer sums) {
	into := func(byPrompt *[]stat.Cluster, sum stat.Cluster) {
		if sum.Count > 0 {
			*byPrompt = grow(*byPrompt, prompts)
			(*byPrompt)[prompt].Add(sum)
		}
	}
	into(&p.Observed, answer.kl)
	into(&p.Smooth, answer.smooth)
	into(&p.Excess, answer.excess)
	into(&p.Systematic, answer.systematic)
	into(&p.TeacherNoise, answer.teacherNoise)
	into(&p.Impurity, answer.impurity)
	p.Longest = grow(p.Longest, prompts)
	p.Longest[prompt] = max(p.Longest[prompt], answer.kl.Count)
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
		t.worst.include(Extremes{compared: true, GrossNats: a.GrossNats, TotalKL: a.Total().Sum})
		t.addPrefix(a)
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
		t.worst.PositionKL = max(t.worst.PositionKL, float64(kl))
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
	return t.parts[slice][subset].Observed
}

// meanKL is over all positions; 0 if there is none.
func (t *Tally) meanKL() float64 { return stat.Pool(t.Clusters(All, Every)).Mean() }

// Part is all that was tallied of a slice.
func (t *Tally) Part(slice Slice, subset Subset) Part { return t.parts[slice][subset] }

// DifferingPrompts counts the prompts with a pair that differs in any token or logprob; nil if there was no pair.
func (t *Tally) DifferingPrompts() *int {
	if t.pairs == 0 {
		return nil
	}
	return new(len(t.differing))
}

// LargestMean is the largest of the tallies' means over the clusters that pick chooses; nil if none has any.
func LargestMean(pick func(*Tally) []stat.Cluster, tallies ...*Tally) (largest *float64) {
	for _, t := range tallies {
		if total := stat.Pool(pick(t)); total.Count > 0 {
			largest = stat.Larger(largest, new(total.Mean()))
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
