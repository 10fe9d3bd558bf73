package numerics

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
)

func TestEqualTextAfterAGapIsNoEqualContext(t *testing.T) {
	const word, part, rival = -2, -3, -4
	s := &scorer{k: 2, vocabulary: map[int32]string{word: "a", part: "\uFFFD", rival: "b"}}
	// Each side has omitted control tokens after its fourth entry, but not the same ones, so its last entry differs.
	answer := func(last float32) *record.Response {
		r := &record.Response{Text: "a€aa", Aligned: 4, OutputTokens: new(8)}
		for _, id := range []int32{word, part, part, word} {
			r.Append(id, -0.1, []int32{id, rival}, []float32{-0.1, -3})
		}
		r.Append(word, last, []int32{word, rival}, []float32{last, -3})
		return r
	}
	aligned := s.align(&source.Request{}, answer(-0.1), answer(-2), false)
	if len(aligned.kl) != 4 || aligned.total().Mean() != 0 {
		t.Errorf("KL by position is %v; want four zeros", aligned.kl)
	}
}
