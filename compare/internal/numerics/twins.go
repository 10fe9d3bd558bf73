package numerics

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Twins are one request sent again after several short texts, called leads, which change how it rounds and little else.
//
// Take each distribution as the square roots of its probabilities, and d as the patched side's less stock's. Then
// 2 d·d is about the KL. After another lead the rounding is drawn afresh, so it adds nothing to the mean of 2 d1·d2,
// and what is left is the part of the KL that repeats.
//
// The same four lists tell whose rounding the rest is. Stock's own error is in its move from one twin to the
// other, and with the opposite sign in d1 - d2. The lead's true effect is only in the first, and the patched side's
// error only in the second, so their product leaves stock's error alone (Grubbs' estimator).

// twin is the two sides' responses after one lead, at the positions of the answer.
type twin struct {
	stock, patched *record.Response
	aligned        *alignment
}

// twinned is what all the twins of one position show. Its values are NaN unless two of them scored it.
type twinned struct {
	systematic float32
	stockNoise float32 // the KL that stock would have from itself, were it rounded otherwise
}

var notTwinned = twinned{float32(math.NaN()), float32(math.NaN())}

func (t twinned) known() bool { return !math.IsNaN(float64(t.systematic)) }

// compareTwins reads every lead of a view that both sides have.
func (c *cellReading) compareTwins(name record.View, script *source.Shelf) {
	p, view, twins := c.pair, (*viewReading)(nil), map[int][]twin{}
	for _, pass := range p.patched.Passes {
		if pass.PassKey != c.passKey(name, pass.Run) || p.stock.Pass(pass.PassKey) == nil {
			continue
		} else if view == nil {
			view = c.newView(name)
		}
		stockAnswers, cross := c.read(p.stock, name, pass.Run), p.byRequest()
		for request, b := range c.answers(p.patched, name, pass.Run) {
			a, answer := stockAnswers.Get(request), p.scriptOf(script, request)
			if sameTwin(a, b) && continues(answer, a) {
				one := c.alignTwin(view, request, splice(answer, a), splice(answer, b))
				cross[request.Index], twins[request.Index] = one.aligned, append(twins[request.Index], one)
			}
		}
		view.passes = append(view.passes, cross)
	}
	for index, ofRequest := range twins {
		c.repeats[twinKey{name.ScoresPrompt(), index}] = p.scorer.crossTwins(ofRequest)
	}
}

func sameTwin(a, b *record.Response) bool {
	return a != nil && a.Prefilled == b.Prefilled && a.PromptTokens != nil && b.PromptTokens != nil &&
		*a.PromptTokens == *b.PromptTokens
}

// scriptOf gives a copy that only fills a high level the answer of its original, where it has none of its own.
func (p *Pair) scriptOf(script *source.Shelf, request *source.Request) *record.Response {
	answer := script.Get(request)
	if original := p.requests.ByID[request.Repeats]; answer == nil && original != nil {
		return script.Get(original)
	}
	return answer
}

// alignTwin leaves the reference out, which scored these tokens without a lead.
func (c *cellReading) alignTwin(view *viewReading, request *source.Request, a, b *record.Response) twin {
	scorer := &c.pair.scorer
	scorer.tokens = view.tokens
	aligned := scorer.align(request, a, b, true)
	scorer.tokens, aligned.unaligned = nil, 0 // the rest of the answer was not meant to be scored
	return twin{a, b, aligned}
}

// twinKey names the twins of a request, which are either decoded or scored as a prompt.
type twinKey struct {
	scored  bool
	request int
}

// repeatsOf is, per position of an answer, the part of the KL that repeats in its twins. It is NaN, or ends, where
// there are none.
func (c *cellReading) repeatsOf(view *viewReading, a *alignment) []float32 {
	if view.OnOwnTokens() {
		return nil // its tokens are not stock's
	}
	return c.repeats[twinKey{view.Name.ScoresPrompt(), a.request.Index}]
}

// crossTwins sets every two twins of a request against each other. A position counts once, so it is noted in the first
// alignment that has it.
func (s *scorer) crossTwins(twins []twin) (repeats []float32) {
	type lists struct {
		stock, patched source.Cursor
		p, q           topList
	}
	all, length := make([]lists, len(twins)), 0
	for i, one := range twins {
		all[i].stock.Tokens, all[i].patched.Tokens = &one.stock.Tokens, &one.patched.Tokens
		one.aligned.twinned = slices.Repeat([]twinned{notTwinned}, len(one.aligned.kl))
		length = max(length, len(one.aligned.kl))
	}
	repeats = slices.Repeat([]float32{notTwinned.systematic}, length)
	for position := range length {
		var scored []int
		for i, one := range twins {
			if position >= len(one.aligned.kl) {
				continue
			}
			a, b := all[i].stock.Next(), all[i].patched.Next()
			if !math.IsNaN(float64(one.aligned.kl[position])) &&
				all[i].p.load(a, s.k, s.ambiguous) && all[i].q.load(b, s.k, s.ambiguous) {
				scored = append(scored, i)
			}
		}
		if len(scored) < 2 {
			continue
		}
		systematic, noise, least := 0.0, 0.0, math.Inf(1)
		stocks := make([]float64, len(twins)) // how much of each twin's KL is stock's doing
		for n, i := range scored {
			for _, j := range scored[:n] {
				repeated, own := twinProducts(&all[i].p, &all[i].q, &all[j].p, &all[j].q)
				systematic, noise, least = systematic+repeated, noise+own, min(least, repeated)
				stocks[i], stocks[j] = stocks[i]+own/float64(len(scored)-1), stocks[j]+own/float64(len(scored)-1)
			}
		}
		for _, i := range scored {
			if aligned := twins[i].aligned; stocks[i] > float64(aligned.kl[position])/2 {
				aligned.stockJump = max(aligned.stockJump, float64(aligned.kl[position]))
			}
		}
		pairs, first := float64(len(scored)*(len(scored)-1)/2), twins[scored[0]].aligned
		first.twinned[position] = twinned{float32(systematic / pairs), float32(noise / pairs)}
		if repeats[position] = first.twinned[position].systematic; len(scored) >= threshold.JumpTwins {
			first.repeatedJump = max(first.repeatedJump, least)
		}
	}
	return repeats
}

// twinProducts takes stock's and the patched side's lists after two leads, over the tokens that all four have and
// one bucket for the rest.
func twinProducts(p1, q1, p2, q2 *topList) (systematic, stockNoise float64) {
	add := func(probs [4]float64) {
		for i, prob := range probs {
			probs[i] = math.Sqrt(prob)
		}
		d1, d2 := probs[1]-probs[0], probs[3]-probs[2]
		systematic, stockNoise = systematic+2*d1*d2, stockNoise-2*(probs[0]-probs[2])*(d1-d2)
	}
	rest := [4]float64{1, 1, 1, 1}
tokens:
	for _, id := range p1.ids {
		var probs [4]float64
		for i, list := range [4]*topList{p1, q1, p2, q2} {
			at := slices.Index(list.ids, id)
			if at < 0 {
				continue tokens
			}
			probs[i] = list.probs[at]
		}
		for i, prob := range probs {
			rest[i] -= prob
		}
		add(probs)
	}
	for i := range rest {
		rest[i] = max(rest[i], leastRest)
	}
	add(rest)
	return systematic, stockNoise
}
