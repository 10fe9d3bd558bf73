package numerics

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Take each distribution as the square roots of its probabilities, and d as the candidate's less the teacher's. Then
// 2 d·d is about the KL. After another lead the rounding is drawn afresh, so it adds nothing to the mean of 2 d1·d2,
// and what is left is the part of the KL that repeats.
//
// The same four lists tell whose rounding the rest is. The teacher's own error is in its move from one twin to the
// other, and with the opposite sign in d1 - d2. The lead's true effect is only in the first, and the candidate's error
// only in the second, so their product leaves the teacher's error alone (Grubbs' estimator).

// twin is the two sides' responses after one lead, at the positions of the answer.
type twin struct {
	teacher, candidate *record.Response
	aligned            *Alignment
}

// twinned is what all the twins of one position show. Its values are NaN unless two of them scored it.
type twinned struct {
	systematic   float32
	teacherNoise float32 // the KL that the teacher would have from itself, were it rounded otherwise
}

var notTwinned = twinned{float32(math.NaN()), float32(math.NaN())}

func (t twinned) known() bool { return !math.IsNaN(float64(t.systematic)) }

// compareTwins reads every lead of a view that both sides have.
func (c *Cell) compareTwins(name record.View, script *source.Shelf) error {
	p, view, twins := c.pair, (*View)(nil), map[int][]twin{}
	for _, pass := range p.candidate.Passes {
		if pass.PassKey != c.passKey(name, pass.Run) || p.teacher.Pass(pass.PassKey) == nil {
			continue
		} else if view == nil {
			view = c.newView(name)
		}
		taught, err := c.read(p.teacher, name, pass.Run)
		if err != nil {
			return err
		}
		cross := p.byRequest()
		err = c.each(p.candidate, name, pass.Run, func(request *source.Request, b *record.Response) error {
			if a, answer := p.answer(taught, request), p.scriptOf(script, request); sameTwin(a, b) &&
				continues(answer, a) {
				one := c.alignTwin(view, request, splice(answer, a), splice(answer, b))
				cross[request.Index], twins[request.Index] = one.aligned, append(twins[request.Index], one)
			}
			return nil
		})
		if view.passes = append(view.passes, cross); err != nil {
			return err
		}
	}
	for index, ofRequest := range twins {
		c.repeats[twinKey{name.ScoresPrompt(), index}] = p.scorer.crossTwins(ofRequest)
	}
	return nil
}

func sameTwin(a, b *record.Response) bool {
	return a != nil && a.Border == b.Border && a.PromptTokens != nil && b.PromptTokens != nil &&
		*a.PromptTokens == *b.PromptTokens
}

// scriptOf gives a copy that only fills a high level the answer of its original, where it has none of its own.
func (p *Pair) scriptOf(script *source.Shelf, request *source.Request) *record.Response {
	answer := p.answer(script, request)
	if original := p.requests.ByID[request.Repeats]; answer == nil && original != nil {
		return p.answer(script, original)
	}
	return answer
}

// alignTwin leaves the reference out, which scored these tokens without a lead.
func (c *Cell) alignTwin(view *View, request *source.Request, a, b *record.Response) twin {
	scorer := &c.pair.scorer
	scorer.tokens = view.tokens
	aligned := scorer.align(request, a, b, true)
	scorer.tokens, aligned.Unaligned = nil, 0 // the rest of the answer was not meant to be scored
	return twin{a, b, aligned}
}

// twinKey names the twins of a request, which are either decoded or scored as a prompt.
type twinKey struct {
	scored  bool
	request int
}

// Repeats is, per position of an answer, the part of the KL that repeats in its twins. It is NaN, or ends, where there
// are none.
func (c *Cell) Repeats(view *View, a *Alignment) []float32 {
	if view.Name == record.Rescored {
		return nil // its tokens are not the teacher's
	}
	return c.repeats[twinKey{view.Name.ScoresPrompt(), a.Request.Index}]
}

// crossTwins sets every two twins of a request against each other. A position counts once, so it is noted in the first
// alignment that has it.
func (s *scorer) crossTwins(twins []twin) (repeats []float32) {
	type lists struct {
		teacher, candidate source.Cursor
		p, q               topList
	}
	all, length := make([]lists, len(twins)), 0
	for i, one := range twins {
		all[i].teacher.Tokens, all[i].candidate.Tokens = &one.teacher.Tokens, &one.candidate.Tokens
		one.aligned.twinned = slices.Repeat([]twinned{notTwinned}, len(one.aligned.KL))
		length = max(length, len(one.aligned.KL))
	}
	repeats = slices.Repeat([]float32{notTwinned.systematic}, length)
	for position := range length {
		var scored []int
		for i, one := range twins {
			if position >= len(one.aligned.KL) {
				continue
			}
			a, b := all[i].teacher.Next(), all[i].candidate.Next()
			if !math.IsNaN(float64(one.aligned.KL[position])) &&
				all[i].p.load(a, s.k, s.ambiguous) && all[i].q.load(b, s.k, s.ambiguous) {
				scored = append(scored, i)
			}
		}
		if len(scored) < 2 {
			continue
		}
		systematic, noise, least := 0.0, 0.0, math.Inf(1)
		teachers := make([]float64, len(twins)) // how much of each twin's KL is the teacher's doing
		for n, i := range scored {
			for _, j := range scored[:n] {
				repeated, own := twinProducts(&all[i].p, &all[i].q, &all[j].p, &all[j].q)
				systematic, noise, least = systematic+repeated, noise+own, min(least, repeated)
				teachers[i], teachers[j] = teachers[i]+own/float64(len(scored)-1), teachers[j]+own/float64(len(scored)-1)
			}
		}
		for _, i := range scored {
			if aligned := twins[i].aligned; teachers[i] > float64(aligned.KL[position])/2 {
				aligned.teacherJump = max(aligned.teacherJump, float64(aligned.KL[position]))
			}
		}
		pairs, first := float64(len(scored)*(len(scored)-1)/2), twins[scored[0]].aligned
		first.twinned[position] = twinned{float32(systematic / pairs), float32(noise / pairs)}
		if repeats[position] = first.twinned[position].systematic; len(scored) >= threshold.JumpTwins {
			first.RepeatedJump = max(first.RepeatedJump, least)
		}
	}
	return repeats
}

// twinProducts takes the teacher's and the candidate's lists after two leads, over the tokens that all four have and
// one bucket for the rest.
func twinProducts(p1, q1, p2, q2 *topList) (systematic, teacherNoise float64) {
	add := func(probs [4]float64) {
		for i, prob := range probs {
			probs[i] = math.Sqrt(prob)
		}
		d1, d2 := probs[1]-probs[0], probs[3]-probs[2]
		systematic, teacherNoise = systematic+2*d1*d2, teacherNoise-2*(probs[0]-probs[2])*(d1-d2)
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
	return systematic, teacherNoise
}
