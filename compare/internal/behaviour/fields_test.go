package behaviour

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/result"
)

// SmolLM2 is at a tie between "<tool_call>" and "<tools>", which flash attention tips.
func TestACallThatAFlipMakesOrUnmakesIsNoFault(t *testing.T) {
	side := &source.Source{
		Manifest: &record.Manifest{}, Vocabulary: map[int32]string{1: "Well <", 2: "tool_call>f", 3: "tools>f"},
	}
	trial := &record.Trial{Kind: record.TrialBase, Sent: record.Request{Extra: []byte(`{"tools":[{}]}`)}}
	answer := func(text string, second int32, logprob, rivals float32) *record.Response {
		r := &record.Response{Request: "a", Trial: trial, Text: text, Finish: "length", Aligned: 2}
		r.Append(1, -1, []int32{1}, []float32{-1})
		r.Append(second, logprob, []int32{second, 5 - second}, []float32{logprob, rivals})
		if second == 2 {
			r.Finish, r.Parts = "tool_calls", &record.Parts{Content: "Well", Calls: []record.ToolCall{{Name: "f"}}}
		}
		return r
	}
	prose, request := answer("Well <tools>f", 3, -0.7, -0.8), &source.Request{Request: trial.Sent}
	for text, want := range map[string]bool{"Wellf": false, "wellf": true} {
		if got := spellsOtherwise(side, side, request, prose, answer(text, 2, -0.7, -0.8), 1); got != want {
			t.Errorf("%q spells its first token otherwise: %t", text, got)
		}
	}

	// Far above the chosen token is one that a grammar ruled out.
	for rivals, want := range map[float32]int{-3.1: 0, -5: 1, -0.1: 1} {
		with := func(r *record.Response) *stageSide {
			return &stageSide{side, map[string]*record.Response{"a": r}, map[string]map[string][]*result.WrongAnswer{}}
		}
		r := &stageReading{stock: with(answer("Wellf", 2, -3, rivals)), patched: with(prose), sameKind: true}
		if r.checkEverCalls(); len(r.patched.trials(result.StageToolCalls).Off) != want {
			t.Errorf("with the other token at %g: %+v", rivals, r.patched.trials(result.StageToolCalls))
		}
	}
}

func TestGrammarsDifferWhereAFarBetterTokenIsTakenByOneSideOnly(t *testing.T) {
	side := &source.Source{Manifest: &record.Manifest{}}
	choosing := func(id int32) *record.Response {
		r, logprobs := &record.Response{Aligned: 1}, []float32{-0.2, -3, -3.1}
		r.Append(id, logprobs[id], []int32{0, 1, 2}, logprobs)
		return r
	}
	for _, test := range []struct {
		extra          string
		stock, patched int32
		want           bool
	}{
		{`{"grammar":"g"}`, 1, 0, true}, {`{"grammar":"g"}`, 0, 1, true}, {`{"grammar":"g"}`, 1, 2, false},
		{`{"grammar":"g","logit_bias":{"1":3}}`, 1, 0, false}, {`{}`, 1, 0, false},
	} {
		request := &record.Request{Extra: []byte(test.extra)}
		if got := otherGrammar(side, request, choosing(test.stock), choosing(test.patched)); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

func TestStreamedCallsMustBeThoseOfTheWholeAnswer(t *testing.T) {
	answer := func(tokens int, calls ...record.ToolCall) *record.Response {
		return &record.Response{Finish: "stop", OutputTokens: &tokens, Parts: &record.Parts{Calls: calls}}
	}
	with := func(arguments string) record.ToolCall { return record.ToolCall{Name: "f", Arguments: arguments} }
	for streamed, want := range map[*record.Response]bool{
		answer(9, with(`{"a": 1}`)): false, answer(10, with(`{"a":12}`)): false,
		answer(9): true, answer(9, with("")): true, answer(9, with(`{"a":2}`)): true,
	} {
		if got := deliversOtherCalls(answer(9, with(`{"a":1}`)), streamed); got != want {
			t.Errorf("%+v: got %t", streamed.Parts, got)
		}
	}
}
