package diagnosis

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// A diagnosis looks for conditions that set the positions which differ apart from those that do not.

// field is every scored position of some views, each of which is clearly divergent or not.
type field struct {
	view        record.View // the first of them
	traces      []levelTrace
	divergentKL float64
	// stockNoise is the largest mean KL of stock against itself in any of the views.
	stockNoise float64

	conditions []*condition
	stretches  []stretch
}

// levelTrace is one patched answer, with the concurrency at which it was given.
type levelTrace struct {
	*result.Trace
	level int
	noise float64 // the KL that stock's noise gives a position for each unit of its impurity
	depth []int   // per position, the tokens decoded since the last prefill
}

func newLevelTrace(trace *result.Trace, level int, noise float64) levelTrace {
	depth := make([]int, len(trace.KL))
	for i := range depth {
		if i > 0 && !trace.Prefilled[i] {
			depth[i] = depth[i-1] + 1
		}
	}
	if trace.Alone {
		level = 1
	}
	return levelTrace{trace, level, noise, depth}
}

// mask has a bit for each condition that holds.
type mask uint16

// stretch is the positions of one response at which the same conditions hold.
type stretch struct {
	trace int
	mask  mask
	count
}

// count is what some positions have in all.
type count struct {
	positions, divergent int
	gross                int     // divergent by Contrast times as much
	kl, noise            float64 // sums; the second is what stock's noise alone would give
}

func (c *count) add(other count) {
	*c = count{c.positions + other.positions, c.divergent + other.divergent, c.gross + other.gross, c.kl + other.kl,
		c.noise + other.noise}
}

func (c count) addTo(counts map[int]count, key int) {
	c.add(counts[key])
	counts[key] = c
}

func (c *count) subtract(other count) {
	c.add(count{-other.positions, -other.divergent, -other.gross, -other.kl, -other.noise})
}

func (c count) rate() float64   { return float64(c.divergent) / float64(max(c.positions, 1)) }
func (c count) meanKL() float64 { return c.kl / float64(max(c.positions, 1)) }

// excess is the mean KL beyond what a harmless change may give.
func (c count) excess() float64 {
	return max(c.kl-threshold.CleanOverNoise*c.noise, 0) / float64(max(c.positions, 1))
}

// logLikelihood is that of the divergent positions, if each is divergent by the same chance.
func (c count) logLikelihood() float64 {
	if c.divergent == 0 || c.divergent == c.positions {
		return 0
	}
	return float64(c.divergent)*math.Log(c.rate()) + float64(c.positions-c.divergent)*math.Log(1-c.rate())
}

// region is a part of the field.
type region struct {
	count
	responses, divergentResponses int
	prompts, divergentPrompts     int
	rest                          count // of the responses that are not divergent
}

func (r region) divergentShare() float64 {
	return float64(r.divergentResponses) / float64(max(r.responses, 1))
}

// restIsQuiet says that the answers of a region which are not divergent differ no more than rounding makes stock's.
func (f *field) restIsQuiet(r region) bool {
	return r.rest.meanKL() <= max(f.stockNoise, threshold.StandardFloor)
}

// cleanBeside also asks that few answers be divergent. A free answer is compared only until its first flip, so one that
// goes badly wrong adds little to the positions.
func (r region) cleanBeside(affected region) bool {
	return isClean(r.count, affected.count) && r.divergentShare() <= affected.divergentShare()/4+threshold.DivergentByNoise
}

func (f *field) eachPosition(visit func(trace, position int, one count)) {
	for t, trace := range f.traces {
		for i, kl := range trace.KL {
			if one := (count{positions: 1, kl: float64(kl)}); !math.IsNaN(one.kl) {
				one.noise = trace.noise * float64(trace.Impurity[i])
				if one.kl > max(f.divergentKL, threshold.DivergentOverNoise*one.noise) {
					one.divergent = 1
				}
				if one.kl > threshold.Contrast*max(f.divergentKL, threshold.DivergentOverNoise*trace.noise/2) {
					one.gross = 1
				}
				visit(t, i, one)
			}
		}
	}
}

// reduce fits the conditions, then groups each response's positions by those that hold.
func (f *field) reduce() {
	f.conditions = f.candidates()
	f.eachPosition(func(trace, position int, one count) {
		var holding mask
		for _, c := range f.conditions {
			if c.holds(f.traces[trace], position) {
				holding |= c.bit
			}
		}
		if last := len(f.stretches) - 1; last < 0 || f.stretches[last].trace != trace || f.stretches[last].mask != holding {
			f.stretches = append(f.stretches, stretch{trace: trace, mask: holding})
		}
		f.stretches[len(f.stretches)-1].add(one)
	})
}

func (f *field) region(within func(mask) bool) (r region) {
	responses, prompts, divergentPrompts := map[int]count{}, map[string]bool{}, map[string]bool{}
	for _, p := range f.stretches {
		if within(p.mask) {
			r.add(p.count)
			p.addTo(responses, p.trace)
		}
	}
	for _, trace := range slices.Sorted(maps.Keys(responses)) {
		sum := responses[trace]
		// Even a harmless change makes a position divergent now and then, so one such position does not make a response
		// divergent.
		divergent, id := sum.meanKL() > f.divergentKL && sum.excess() > 0 || sum.gross > 0, f.traces[trace].Request
		if prompts[id] = true; divergent {
			r.divergentResponses, divergentPrompts[id] = r.divergentResponses+1, true
		} else {
			r.rest.add(sum)
		}
	}
	r.responses, r.prompts, r.divergentPrompts = len(responses), len(prompts), len(divergentPrompts)
	return r
}

// onset finds the value of a quantity that best splits the positions into a clean part below and a divergent part from
// there on, by likelihood. It returns that value and the greatest one seen below it.
func (f *field) onset(quantity func(levelTrace, int) int) (from, below int, found bool) {
	byValue, above := map[int]count{}, count{}
	f.eachPosition(func(trace, position int, one count) {
		one.addTo(byValue, quantity(f.traces[trace], position))
		above.add(one)
	})
	values := slices.Sorted(maps.Keys(byValue))
	under, best := count{}, math.Inf(-1)
	for i := 1; i < len(values); i++ {
		moved := byValue[values[i-1]]
		under.add(moved)
		above.subtract(moved)
		if likelihood := under.logLikelihood() + above.logLikelihood(); likelihood > best && isClean(under, above) {
			from, below, found, best = values[i], values[i-1], true, likelihood
		}
	}
	return from, below, found
}

// period finds the remainder of the context length that best separates the divergent positions from the rest.
func (f *field) period() (period, remainder int, found bool) {
	var byRemainder [threshold.LongestPeriod]count
	var all count
	f.eachPosition(func(trace, position int, one count) {
		byRemainder[(f.traces[trace].PromptTokens+position)%threshold.LongestPeriod].add(one)
		all.add(one)
	})
	best := math.Inf(-1)
	for p := threshold.ShortestPeriod; p <= threshold.LongestPeriod; p *= 2 {
		for r := range p {
			inside, outside := count{}, all
			for i := r; i < len(byRemainder); i += p {
				inside.add(byRemainder[i])
			}
			outside.subtract(inside)
			// A longer period can always fit a few divergent positions as well as a shorter one, so it must fit clearly
			// better.
			likelihood := inside.logLikelihood() + outside.logLikelihood()
			// The rest must be clean too. A key that is lost from the cache for good does most harm right after it is
			// lost, which looks periodic although every later position suffers.
			if likelihood > best+1 && isClean(outside, inside) && outside.excess() < threshold.StandardFloor {
				period, remainder, found, best = p, r, true, likelihood
			}
		}
	}
	return period, remainder, found
}

// isClean says that part shows next to nothing of what affected does.
func isClean(part, affected count) bool {
	rate := part.rate()
	if part.kl > 0 && part.noise > part.kl/threshold.CleanOverNoise {
		rate -= threshold.DivergentByNoise
	}
	return affected.divergent > 0 && affected.excess() > 0 && rate <= affected.rate()/threshold.Contrast &&
		part.excess() <= affected.excess()/threshold.Contrast
}

// byLevel counts the positions of the traces that keep accepts; nil accepts all.
func (f *field) byLevel(keep func(levelTrace) bool) map[int]count {
	levels := map[int]count{}
	f.eachPosition(func(trace, _ int, one count) {
		if keep == nil || keep(f.traces[trace]) {
			one.addTo(levels, f.traces[trace].level)
		}
	})
	return levels
}

func (f *field) divergesAtEveryLevel(whole region) bool {
	for _, level := range f.byLevel(nil) {
		if level.rate() < whole.rate()/3 {
			return false
		}
	}
	return true
}

// worstRequests lists the requests with divergent positions, the most divergent first.
func (f *field) worstRequests() []string {
	sums := map[string]float64{}
	for _, p := range f.stretches {
		if p.divergent > 0 {
			sums[f.traces[p.trace].Request] += p.kl
		}
	}
	ids := slices.SortedFunc(maps.Keys(sums), func(a, b string) int {
		return cmp.Or(cmp.Compare(sums[b], sums[a]), cmp.Compare(a, b))
	})
	return ids[:min(len(ids), mostRequestIDs)]
}
