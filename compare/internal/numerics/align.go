package numerics

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// scorer compares two responses to one request, at the positions where their contexts are identical.
type scorer struct {
	k          int
	vocabulary map[int32]string
	p, q       topList // reused from position to position
	r          topList // the reference's

	// These are set while a patched side's response is compared with stock's.
	tokens    *tokenMarks
	reference *referenceCursor
}

// ambiguous says that a key made from a token's text may stand for several tokens.
func (s *scorer) ambiguous(id int32) bool {
	text := s.vocabulary[id]
	return text == "" || strings.Contains(text, "\uFFFD")
}

// align compares response b with response a, which is stock's or the earlier one. If forced, both were given the same
// context at every position; otherwise the comparison ends with the first token that differs. Positions that either had
// prefilled are not scored.
func (s *scorer) align(request *source.Request, a, b *record.Response, forced bool) *alignment {
	out := &alignment{request: request, response: *b, possible: request.Generated(a)}
	out.response.Tokens, out.response.Text = record.Tokens{}, ""
	out.prefix = source.AgreedTokens(a, b)
	length := min(a.Aligned, b.Aligned)
	ofA, ofB := reach{entries: a.Aligned}, reach{entries: b.Aligned}
	if forced {
		out.identical, out.unaligned = true, out.possible-a.Aligned
	} else {
		out.sameTokens = slices.Equal(a.IDs, b.IDs) && a.Text == b.Text
		out.identical = out.sameTokens && sameEntries(&a.Tokens, &b.Tokens)
		ofA, ofB, out.prefix = s.reaches(a, b, out.prefix)
		length = min(ofA.entries, ofB.entries, out.prefix+1)
		out.unaligned = min(out.prefix+1, len(a.IDs), len(b.IDs)) - length
	}

	out.stockShown, out.patchedShown = max(a.Aligned, ofA.entries), max(b.Aligned, ofB.entries)
	out.kl, out.impurity, out.uncertain = make([]float32, length), make([]float32, length), make([]bool, length)
	first, second := source.Cursor{Tokens: &a.Tokens}, source.Cursor{Tokens: &b.Tokens}
	for i := range length {
		ours, theirs := first.Next(), second.Next()
		out.kl[i] = float32(math.NaN())
		if i >= max(a.Prefilled, b.Prefilled) {
			s.score(out, i, ours, theirs, forced)
		}
		s.consult(out, i, ours, theirs)
	}
	if !forced && length <= out.prefix {
		if length < ofA.entries && hidesToken(b, ofB) {
			s.scoreHiddenFlip(out, length, first.Next(), ofB.merged)
		} else if length < ofB.entries && hidesToken(a, ofA) {
			s.scoreHiddenFlip(out, length, second.Next(), ofA.merged)
		}
	}
	return out
}

// hidesToken says that a response next chose a token that it does not show: part of a character, or the end.
func hidesToken(response *record.Response, scored reach) bool {
	return scored.merged || scored.entries == len(response.IDs) && response.Finish == "stop"
}

func (s *scorer) score(out *alignment, i int, a, b source.Entry, forced bool) {
	same := sameEntry(a, b)
	if out.identical = out.identical && (same || !forced); same && out.sameUpTo == i {
		out.sameUpTo++
	}
	if b.ID == record.HiddenID {
		out.unaligned++
		s.scoreHiddenFlip(out, i, a, true)
		return
	}
	p, q := &s.p, &s.q
	if same {
		q = p
	}
	if !p.load(a, s.k, s.ambiguous) || !same && !q.load(b, s.k, s.ambiguous) {
		return
	}
	kl, covered := observedKL(p, q, &out.fit)
	out.kl[i], out.uncertain[i] = float32(kl), p.logprobs[p.best()] < threshold.Certain
	out.impurity[i], out.massSum = float32(p.impurity()), out.massSum+covered
	s.tokens.mark(p, q, out.request.PromptIndex)
	if p.ids[p.best()] == q.ids[q.best()] {
		out.sameBest++
	}
	if count := min(len(a.TopIDs), len(b.TopIDs)); count < s.k {
		out.shortLists = append(out.shortLists, int32(count))
	}
	if out.response.Forced {
		a, b = p.favourite(), q.favourite() // what each would have chosen
	}
	var flip float64
	if a.ID != b.ID && out.request.Sampling == nil {
		var margin float64
		margin, flip = flipMargin(p, q, a, b)
		out.flipMargins = append(out.flipMargins, margin)
	}
	out.note(i, kl, grossness(kl, flip))
}

// flipMargin is the larger of two sides' preferences for the tokens that they chose. The second result is the same,
// or 0 if the odds between the two tokens hardly moved: under a repetition penalty, one side can choose a token that
// both rank low, and its preference is then negative.
func flipMargin(p, q *topList, a, b source.Entry) (margin, real float64) {
	ours, theirs := p.preference(a.Logprob, b.ID), q.preference(b.Logprob, a.ID)
	if margin = max(ours, theirs, 0); ours+theirs > threshold.GrossFlip {
		return margin, margin
	}
	return margin, 0
}

// grossness is the size of the gross event at a position; 0 if there is none.
func grossness(kl, flip float64) (gross float64) {
	if kl > threshold.GrossKL {
		gross = kl
	}
	if flip > threshold.GrossFlip {
		gross = max(gross, flip)
	}
	return gross
}

// scoreHiddenFlip judges a flip from the one side whose distribution is known. The other side chose part of a
// character if partial is set, and otherwise chose to end its answer.
func (s *scorer) scoreHiddenFlip(out *alignment, at int, shown source.Entry, partial bool) {
	// An answer that ends at a stop string or with its grammar does so without choosing end-of-sequence.
	otherEnd := !partial && (len(out.request.Stop) > 0 || out.request.MayEnd && record.Constrains(out.request.Extra))
	if otherEnd || out.request.Sampling != nil || !s.p.load(shown, s.k, s.ambiguous) {
		return
	}
	margin := max(s.p.lead(shown, func(id int32) bool {
		text := s.vocabulary[id]
		if partial {
			return text == "" || !utf8.ValidString(text) || strings.Contains(text, "\uFFFD")
		}
		return record.IsSpecialToken(text)
	}), 0)
	out.flipMargins = append(out.flipMargins, margin)
	if margin > threshold.GrossFlip {
		out.note(at, 0, margin)
	}
}

func sameEntry(a, b source.Entry) bool {
	return a.ID == b.ID && sameBits(a.Logprob, b.Logprob) &&
		slices.Equal(a.TopIDs, b.TopIDs) && slices.EqualFunc(a.TopLogprobs, b.TopLogprobs, sameBits)
}

func sameEntries(a, b *record.Tokens) bool {
	return slices.Equal(a.IDs, b.IDs) && slices.Equal(a.TopCounts, b.TopCounts) && slices.Equal(a.TopIDs, b.TopIDs) &&
		slices.EqualFunc(a.Logprobs, b.Logprobs, sameBits) && slices.EqualFunc(a.TopLogprobs, b.TopLogprobs, sameBits)
}

// sameBits holds 0 and -0 equal, and a NaN equal to itself.
func sameBits(a, b float32) bool { return a == b || math.Float32bits(a) == math.Float32bits(b) }
