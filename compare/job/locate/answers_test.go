package locate

import (
	"reflect"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

func TestAShortAnswerIsTheStartOfAKnownOne(t *testing.T) {
	answerOf := func(text string, ids ...int32) *record.Response {
		response := &record.Response{Text: text, OutputTokens: new(len(ids)), Aligned: len(ids), Finish: "length"}
		for _, id := range ids {
			response.Append(id, -1, []int32{id, 9}, []float32{-1, -2})
		}
		return response
	}
	for name, c := range map[string]struct {
		known  *record.Response
		tokens int
		want   *record.Response
	}{
		"shorter":             {answerOf("abc", 1, 2, 3), 2, answerOf("ab", 1, 2)},
		"longer":              {answerOf("abc", 1, 2, 3), 4, nil},
		"ended by itself":     {answerOf("a", 1), 2, answerOf("a", 1)},
		"a token is not text": {answerOf("ac", 1, 4, 3), 2, nil},
		"half a character":    {answerOf("aé", 1, 5, 6), 2, nil},
		"failed later":        {&record.Response{Error: &record.Failure{}}, 2, nil},
	} {
		request, known := record.Request{Prompt: "p", MaxTokens: c.tokens}, newAnswers(record.Manifest{})
		known.words = map[int32]string{1: "a", 2: "b", 3: "c", 4: "<s>", 5: "\xc3", 6: "\xa9"}
		known.byPrompt[workload.Question(request)] = []answer{{3, map[viewRun]*record.Response{firstRun: c.known}}}
		if got := known.to(request)[firstRun]; !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
