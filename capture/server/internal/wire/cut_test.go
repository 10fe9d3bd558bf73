package wire

import (
	"errors"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestAnAnswerToFewerTokensThanWereSentIsAFailure(t *testing.T) {
	call, stream := testCall(record.Completions, 0), textEvent("x")+ending("length", 1) // it counts 3 prompt tokens
	call.Request.PromptIDs = []int32{1, 2, 3}
	expect(t, "all read", parseAs(t, "vllm", call, stream).Error, nil)
	call.Request.PromptIDs = []int32{1, 2, 3, 4, 5}
	expectFailure(t, parseAs(t, "vllm", call, stream).Error, record.FailureContext, "from 5 tokens to 3")
	apart := strings.Replace(stream, `"usage":{`, `"usage":{"prompt_tokens_details":{"cached_tokens":2},`, 1)
	expect(t, "cached tokens counted apart", parseAs(t, "vllm", call, apart).Error, nil)
}

func TestACountThatNeverGrowsProvesNoCut(t *testing.T) {
	c := serve(t, Options{}, mock(nil, generateText))
	if _, err := c.CountWhole(t.Context(), testCall(record.Chat, 0)); !errors.Is(err, ErrNoCount) {
		t.Errorf("got %v", err)
	}
}

func TestTheUsersFirstTurnIsPadded(t *testing.T) {
	for messages, want := range map[string]string{
		`[{"role":"system","content":"s"},{"role":"user","content":"u"},{"role":"user","content":"v"}]`: `[` +
			`{"content":"s","role":"system"},{"content":"a u","role":"user"},{"content":"v","role":"user"}]`,
		`[{"role":"user","content":[{"type":"x"}]}]`: `[` +
			`{"content":[{"text":"a ","type":"text"},{"type":"x"}],"role":"user"}]`,
		`[null]`: ``,
	} {
		padded, _ := padFirstTurn([]byte(messages), "a ")
		expect(t, messages, string(padded), want)
	}
}
