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

	// These are set while a candidate's response is compared with the teacher's.
	tokens  *tokenMarks
	referee *referee
}

// ambiguous says that a key made from a token's text may stand for several tokens.
func (s *scorer) ambiguous(id int32) bool {
	text := s.vocabulary[id]
	return text == "" || strings.Contains(text, "\uFFFD")
}

// align compares the candidate's response b with the teacher's a. If forced, both were given the same context at
// every position; otherwise the comparison ends with the first token that differs. Positions before the Border of
// either are not scored.
func (s *scorer) align(request *source.Request, a, b *record.Response, forced bool) *Alignment {
	out := &Alignment{Request: request, Response: *b, Possible: request.Generated(a)}
	out.Response.Tokens, out.Response.Text = record.Tokens{}, ""
	out.Prefix = source.AgreedTokens(a, b)
	length := min(a.Aligned, b.Aligned)
	ofA, ofB := reach{entries: a.Aligned}, reach{entries: b.Aligned}
	if forced {
		out.Identical, out.Unaligned = true, out.Possible-a.Aligned
	} else {
		out.sameTokens = slices.Equal(a.IDs, b.IDs) && a.Text == b.Text
		out.Identical = out.sameTokens && sameEntries(&a.Tokens, &b.Tokens)
		ofA, ofB, out.Prefix = s.reaches(a, b, out.Prefix)
		length = min(ofA.entries, ofB.entries, out.Prefix+1)
		out.Unaligned = min(out.Prefix+1, len(a.IDs), len(b.IDs)) - length
	}

	out.TeacherShown, out.CandidateShown = max(a.Aligned, ofA.entries), max(b.Aligned, ofB.entries)
	out.KL, out.Impurity, out.uncertain = make([]float32, length), make([]float32, length), make([]bool, length)
	first, second := source.Cursor{Tokens: &a.Tokens}, source.Cursor{Tokens: &b.Tokens}
	for i := range length {
		ours, theirs := first.Next(), second.Next()
		out.KL[i] = float32(math.NaN())
		if i >= max(a.Border, b.Border) {
			s.score(out, i, ours, theirs, forced)
		}
		s.consult(out, i, ours, theirs)
	}
	if !forced && length <= out.Prefix {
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

func (s *scorer) score(out *Alignment, i int, a, b source.Entry, forced bool) {
	same := sameEntry(a, b)
	if out.Identical = out.Identical && (same || !forced); same && out.sameUpTo == i {
		out.sameUpTo++
	}
	if b.ID == record.HiddenID {
		out.Unaligned++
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
	kl, covered := observedKL(p, q, &out.Fit)
	out.KL[i], out.uncertain[i] = float32(kl), p.logprobs[p.best()] < threshold.Certain
	out.Impurity[i], out.MassSum = float32(p.impurity()), out.MassSum+covered
	s.tokens.mark(p, q, out.Request.PromptIndex)
	if p.ids[p.best()] == q.ids[q.best()] {
		out.SameBest++
	}
	if count := min(len(a.TopIDs), len(b.TopIDs)); count < s.k {
		out.ShortLists = append(out.ShortLists, int32(count))
	}
	if out.Response.Forced {
		a, b = p.favourite(), q.favourite() // what each would have chosen
	}
	var flip float64
	if a.ID != b.ID && out.Request.Sampling == nil {
		var margin float64
		margin, flip = flipMargin(p, q, a, b)
		out.FlipMargins = append(out.FlipMargins, margin)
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
func (s *scorer) scoreHiddenFlip(out *Alignment, at int, shown source.Entry, partial bool) {
	// An answer that ends at a stop string or with its grammar does so without choosing end-of-sequence.
	otherEnd := !partial && (len(out.Request.Stop) > 0 || out.Request.MayEnd && record.Constrains(out.Request.Extra))
	if otherEnd || out.Request.Sampling != nil || !s.p.load(shown, s.k, s.ambiguous) {
		return
	}
	margin := max(s.p.lead(shown, func(id int32) bool {
		text := s.vocabulary[id]
		if partial {
			return text == "" || !utf8.ValidString(text) || strings.Contains(text, "\uFFFD")
		}
		return record.IsSpecialToken(text)
	}), 0)
	out.FlipMargins = append(out.FlipMargins, margin)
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
