package compare

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	grossKL        = 0.5
	grossFlipNats  = 1.0
	certainFromLog = -0.01005033585350145 // ln 0.99
)

// scorer compares two responses to one request, at the positions where their contexts are identical.
type scorer struct {
	k          int
	vocabulary map[int32]string
	p, q       topList
}

// alignment is the comparison of two responses.
type alignment struct {
	request  *request
	response record.Response // the second one, without its tokens

	kl        []float32 // per position; NaN where it could not be scored
	uncertain []bool
	possible  int // positions that the first response has
	unaligned int

	prefix     int  // tokens before the first that differs
	paired     bool // both responses are of the same run
	sameTokens bool
	identical  bool

	massSum      float64
	sameBest     int
	fewTop       []int32 // per position with under k alternatives on a side, how many
	flipMargins  []float64
	grossNats    float64 // the largest gross event; 0 if there is none
	notable      int     // the position to show: the worst gross event, else the largest KL
	notableScore float64
	fit          scaleFit
}

// cursor walks a response's entries.
type cursor struct {
	tokens       *record.Tokens
	next, offset int
}

func (c *cursor) advance() entry {
	t, i := c.tokens, c.next
	end := c.offset + int(t.TopCounts[i])
	e := entry{t.IDs[i], t.Logprobs[i], t.TopIDs[c.offset:end], t.TopLogprobs[c.offset:end]}
	c.next, c.offset = i+1, end
	return e
}

func entryAt(tokens *record.Tokens, position int) (e entry) {
	c := cursor{tokens: tokens}
	for range position + 1 {
		e = c.advance()
	}
	return e
}

// ambiguous says that a key made from a token's text may stand for several tokens.
func (s *scorer) ambiguous(id int32) bool {
	text := s.vocabulary[id]
	return text == "" || strings.Contains(text, "\uFFFD")
}

// align compares b with a. If forced, both were given the same context at every position;
// otherwise the comparison ends with the first token that differs.
func (s *scorer) align(request *request, a, b *record.Response, forced bool) *alignment {
	out := &alignment{request: request, response: *b, possible: generatedPositions(a)}
	out.response.Tokens, out.response.Text = record.Tokens{}, ""
	for out.prefix < min(len(a.IDs), len(b.IDs)) && a.IDs[out.prefix] == b.IDs[out.prefix] {
		out.prefix++
	}
	length := min(a.Aligned, b.Aligned)
	if forced {
		out.identical, out.unaligned = true, out.possible-a.Aligned
	} else {
		out.sameTokens = slices.Equal(a.IDs, b.IDs) && a.Text == b.Text
		out.identical = out.sameTokens && sameTokens(&a.Tokens, &b.Tokens)
		length = min(length, out.prefix+1)
		for i, id := range a.IDs[:length] {
			if id < 0 && s.ambiguous(id) { // equal keys do not prove equal contexts from here on
				length = i + 1
				break
			}
		}
		out.unaligned = min(out.prefix+1, len(a.IDs), len(b.IDs)) - length
	}

	out.kl, out.uncertain = make([]float32, length), make([]bool, length)
	first, second := cursor{tokens: &a.Tokens}, cursor{tokens: &b.Tokens}
	for i := range length {
		s.score(out, i, first.advance(), second.advance(), forced)
	}
	if !forced && length <= out.prefix {
		if length < a.Aligned && hidesTokenAt(b, length) {
			s.scoreHiddenFlip(out, length, first.advance(), b.Merged)
		} else if length < b.Aligned && hidesTokenAt(a, length) {
			s.scoreHiddenFlip(out, length, second.advance(), a.Merged)
		}
	}
	return out
}

// hidesTokenAt says that a response chose a token that it does not show: part of a character, or the end.
func hidesTokenAt(response *record.Response, position int) bool {
	return position == response.Aligned && (response.Merged || position == len(response.IDs) && response.Finish == "stop")
}

func (s *scorer) score(out *alignment, i int, a, b entry, forced bool) {
	out.kl[i] = float32(math.NaN())
	same := a.id == b.id && sameBits(a.logprob, b.logprob) && slices.Equal(a.topIDs, b.topIDs) && slices.EqualFunc(a.topLogprobs, b.topLogprobs, sameBits)
	out.identical = out.identical && (same || !forced)
	if b.id == record.HiddenID {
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
	out.kl[i], out.uncertain[i] = float32(kl), p.logprobs[p.best()] < certainFromLog
	out.massSum += covered
	if p.ids[p.best()] == q.ids[q.best()] {
		out.sameBest++
	}
	if count := min(len(a.topIDs), len(b.topIDs)); count < s.k {
		out.fewTop = append(out.fewTop, int32(count))
	}
	gross := 0.0
	if kl > grossKL {
		gross = kl
	}
	if a.id != b.id && out.request.Sampling == nil {
		ours, theirs := p.preference(a.logprob, b.id), q.preference(b.logprob, a.id)
		margin := max(ours, theirs, 0)
		out.flipMargins = append(out.flipMargins, margin)
		// Under a penalty a side may pass over a token that both favour. The sum is how far the odds moved.
		if margin > grossFlipNats && ours+theirs > grossFlipNats {
			gross = max(gross, margin)
		}
	}
	out.note(i, kl, gross)
}

// scoreHiddenFlip judges a flip from the one side whose distribution is known. The other side
// chose part of a character if partial is set, and else to end.
func (s *scorer) scoreHiddenFlip(out *alignment, position int, shown entry, partial bool) {
	if out.request.Sampling != nil || !s.p.load(shown, s.k, s.ambiguous) {
		return
	}
	margin := max(s.p.lead(shown, func(id int32) bool {
		text := s.vocabulary[id]
		if partial {
			return text == "" || !utf8.ValidString(text) || strings.Contains(text, "\uFFFD")
		}
		return specialToken.MatchString(text)
	}), 0)
	out.flipMargins = append(out.flipMargins, margin)
	if margin > grossFlipNats {
		out.note(position, 0, margin)
	}
}

func (a *alignment) note(position int, kl, gross float64) {
	a.grossNats = max(a.grossNats, gross)
	if score := max(kl, gross); score > a.notableScore {
		a.notable, a.notableScore = position, score
	}
}

// sustainedKL is the highest level that half of some 8 positions in a row reach. One sensitive position cannot raise it.
func (a *alignment) sustainedKL() (highest float64) {
	const span = SustainedSpan
	for start := 0; start+span <= len(a.kl); start++ {
		window, over := [span]float32(a.kl[start:]), 0
		for _, kl := range window {
			if float64(kl) > highest {
				over++
			}
		}
		if over >= span/2 {
			slices.Sort(window[:]) // NaN sorts first
			highest = float64(window[span/2])
		}
	}
	return highest
}

func (a *alignment) meanKL() float64 {
	sum, count := 0.0, 0
	for _, kl := range a.kl {
		if !math.IsNaN(float64(kl)) {
			sum, count = sum+float64(kl), count+1
		}
	}
	return sum / float64(max(count, 1))
}

func sameTokens(a, b *record.Tokens) bool {
	return slices.Equal(a.IDs, b.IDs) && slices.Equal(a.TopCounts, b.TopCounts) && slices.Equal(a.TopIDs, b.TopIDs) &&
		slices.EqualFunc(a.Logprobs, b.Logprobs, sameBits) && slices.EqualFunc(a.TopLogprobs, b.TopLogprobs, sameBits)
}

// sameBits holds 0 and -0 equal, and a NaN equal to itself.
func sameBits(a, b float32) bool { return a == b || math.Float32bits(a) == math.Float32bits(b) }
