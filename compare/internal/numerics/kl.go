package numerics

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

const (
	leastRest    = 1e-7 // the least probability of all unlisted tokens; float32 cannot resolve less
	leastLogprob = threshold.LeastLogprob
)

// topList is the part of a distribution that a server showed.
type topList struct {
	ids      []int32
	logprobs []float64
	probs    []float64
	ceiling  float64 // no token that is not listed can be more likely
}

// load fills the list from an entry's best k alternatives and its chosen token. Keys that may
// stand for several tokens are left out. It returns false if a value is not a logprob.
func (l *topList) load(e source.Entry, k int, ambiguous func(int32) bool) bool {
	l.ids, l.logprobs, l.probs = l.ids[:0], l.logprobs[:0], l.probs[:0]
	mass, smallest, valid := 0.0, 1.0, true
	add := func(id int32, logprob float32) float64 {
		value := max(float64(logprob), leastLogprob)
		valid = valid && value <= 1 // false for NaN too
		prob := math.Exp(value)
		l.ids, l.logprobs, l.probs = append(l.ids, id), append(l.logprobs, value), append(l.probs, prob)
		mass += prob
		return prob
	}
	// A server may append the chosen token after its best k. Likelier tokens can lie between, so it sets no ceiling.
	topIDs := e.TopIDs[:min(k, len(e.TopIDs))]
	for i, id := range topIDs {
		if id < 0 && (ambiguous(id) || slices.Contains(topIDs[:i], id) || slices.Contains(topIDs[i+1:], id)) {
			continue
		}
		logprob := e.TopLogprobs[i]
		if id == e.ID {
			logprob = e.Logprob
		}
		smallest = min(smallest, add(id, logprob))
	}
	if len(l.ids) < k {
		smallest = 1 // an entry was left out, so the smallest that is left bounds nothing
	}
	if !slices.Contains(topIDs, e.ID) && (e.ID >= 0 || !ambiguous(e.ID)) {
		add(e.ID, e.Logprob)
	}
	l.ceiling = max(min(smallest, 1-mass), math.Exp(leastLogprob))
	// 1 - mass is lost in float32 rounding once it is this small.
	l.ceiling = max(l.ceiling, min(smallest, leastRest))
	return valid && len(l.ids) > 0
}

// best is the index of the most likely token.
func (l *topList) best() int { return slices.Index(l.logprobs, slices.Max(l.logprobs)) }

// favourite is the list's most likely token, as if it had been chosen.
func (l *topList) favourite() source.Entry {
	best := l.best()
	return source.Entry{ID: l.ids[best], Logprob: float32(l.logprobs[best])}
}

// impurity takes each unlisted token to be too unlikely to be drawn twice.
func (l *topList) impurity() float64 {
	impurity := 1.0
	for _, prob := range l.probs {
		impurity -= prob * prob
	}
	return max(impurity, 0)
}

// preference is a lower bound, in nats, on how much the list favours token own over token other.
func (l *topList) preference(own float32, other int32) float64 {
	if i := slices.Index(l.ids, other); i >= 0 {
		return max(float64(own), leastLogprob) - l.logprobs[i]
	}
	return max(float64(own), leastLogprob) - math.Log(l.ceiling)
}

// lead is a lower bound on how much the list favours its chosen token over any rival, listed or not.
func (l *topList) lead(e source.Entry, isRival func(id int32) bool) float64 {
	lead := l.preference(e.Logprob, math.MinInt32)
	for _, id := range l.ids {
		if id != e.ID && isRival(id) {
			lead = min(lead, l.preference(e.Logprob, id))
		}
	}
	return lead
}

// scaleFit accumulates a regression of the patched side's logprobs on stock's. Both are centred at each position,
// which turns logprobs into logits, so the slope is a factor on all logits.
type scaleFit struct{ xx, xy, yy float64 }

// add pools another fit into f.
func (f *scaleFit) add(other scaleFit) {
	f.xx, f.xy, f.yy = f.xx+other.xx, f.xy+other.xy, f.yy+other.yy
}

// solve returns the slope, and the share of the squared differences that it explains.
func (f *scaleFit) solve() (scale, explained float64) {
	difference := f.yy - 2*f.xy + f.xx
	if f.xx == 0 || difference <= 0 {
		return 1, 0
	}
	scale = f.xy / f.xx
	return scale, (scale - 1) * (scale - 1) * f.xx / difference
}

// observedKL is a lower bound on KL(p || q): the larger of the KL over the tokens in both lists
// plus one bucket for the rest, and of each two-outcome KL that a token in one list alone implies.
// It also returns p's mass on the shared tokens.
func observedKL(p, q *topList, fit *scaleFit) (kl, covered float64) {
	var shared, single, qCovered, n, sumX, sumY float64
	for i, id := range p.ids {
		j := i
		if j >= len(q.ids) || q.ids[j] != id {
			j = slices.Index(q.ids, id)
		}
		if j < 0 {
			if p.probs[i] > q.ceiling {
				single = max(single, binaryKL(p.probs[i], q.ceiling))
			}
			continue
		}
		x, y := p.logprobs[i], q.logprobs[j]
		shared += p.probs[i] * (x - y)
		covered, qCovered = covered+p.probs[i], qCovered+q.probs[j]
		if x > leastLogprob && y > leastLogprob {
			n, sumX, sumY = n+1, sumX+x, sumY+y
			fit.add(scaleFit{x * x, x * y, y * y})
		}
	}
	if int(n) < len(q.ids) {
		for j, id := range q.ids {
			if q.probs[j] > p.ceiling && !slices.Contains(p.ids, id) {
				single = max(single, binaryKL(p.ceiling, q.probs[j]))
			}
		}
	}
	if n > 0 {
		fit.add(scaleFit{-sumX * sumX / n, -sumX * sumY / n, -sumY * sumY / n})
	}
	pRest, qRest := max(1-covered, leastRest), max(1-qCovered, leastRest)
	return max(shared+pRest*math.Log(pRest/qRest), single, 0), min(covered, 1)
}

func binaryKL(p, q float64) float64 {
	pRest, qRest := max(1-p, leastRest), max(1-q, leastRest)
	return p*math.Log(p/q) + pRest*math.Log(pRest/qRest)
}

// Apart sums the observed KL of two free answers, up to and including the first token in which they differ.
func (p *Pair) Apart(a, b *record.Response) (total float64, positions int) {
	var ours, theirs topList
	first, second := source.Cursor{Tokens: &a.Tokens}, source.Cursor{Tokens: &b.Tokens}
	for range min(a.Aligned, b.Aligned) {
		x, y := first.Next(), second.Next()
		if ours.load(x, p.scorer.k, p.scorer.ambiguous) && theirs.load(y, p.scorer.k, p.scorer.ambiguous) {
			kl, _ := observedKL(&ours, &theirs, &scaleFit{})
			total, positions = total+kl, positions+1
		}
		if x.ID != y.ID {
			break
		}
	}
	return total, positions
}
