package behaviour

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

func TestAnAnswerMayLeaveItsAnchorOnlyAtANearTie(t *testing.T) {
	side := &stageSide{Source: &source.Source{Vocabulary: map[int32]string{
		1: " the", 2: " a", 3: " cat", 4: " cow", 5: ".", 6: "</s>", 7: " dog", 8: " ",
	}}}
	base := &record.Response{
		Trial: &record.Trial{}, Text: " the cat.", Finish: "stop", Aligned: 4, OutputTokens: new(4),
	}
	base.Append(1, -1, []int32{1, 2, 7}, []float32{-1, -1.2, -4})
	base.Append(3, -0.1, []int32{3, 4, 6}, []float32{-0.1, -3, -5})
	base.Append(5, -0.7, []int32{5, 6, 7}, []float32{-0.7, -0.8, -6})
	base.Append(6, -0.1, []int32{6, 7}, []float32{-0.1, -4})
	for text, want := range map[string]bool{
		" the cat.": false, "the cat.": false, " a cow": false, " the cow": true, " the cat": false,
		" dog": true, "": true, " the cat. dog": true,
		" the cat dog": true, // the tie there is with end-of-sequence, after which nothing comes
	} {
		if got := side.leaves(base, &record.Response{Text: text}); got != want {
			t.Errorf("%q leaves: %t", text, got)
		}
	}
	base.TopIDs[1] = 8
	if side.leaves(base, &record.Response{Text: " 1200"}) {
		t.Error("a lone space, as before a number, is a rival too")
	}
}

func TestAStopStringBeforeAWideCharacterIsNotCertainlyWrong(t *testing.T) {
	for text, want := range map[string]bool{"latte 5 €": false, "latte 5 pounds": true, "latte 5 ": true} {
		side := &stageSide{seen: map[string]map[string][]*result.WrongAnswer{}}
		answer := &record.Response{Text: text, Trial: &record.Trial{Sent: record.Request{Stop: []string{"te 5 "}}}}
		side.checkStop(answer, answer)
		if off := side.trials(result.StageStopStrings).Off; len(off) != 1 || off[0].Certain != want {
			t.Errorf("%q: got %+v", text, off)
		}
	}
}
