package capture

import (
	"slices"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestABranchTakesAnyLikelyTokenThatIsNotKnownToBeUnfit(t *testing.T) {
	answer := &record.Response{Aligned: 1}
	answer.Append(1, -1, []int32{1, 2, 3, 4}, []float32{-1, -1.5, -2, -2.5})
	for want, words := range map[int32]map[int32]string{2: nil, 3: {2: "</s>"}, 4: {2: "", 3: "\xc3", 4: "a"}} {
		tree := branching{answers: map[string]*record.Response{"p": answer}, words: words}
		if got := tree.fork(&record.Request{ID: "p", MaxTokens: 8}); !slices.Equal(got, []int32{want}) {
			t.Errorf("with the spellings %q, got %v, want %d", words, got, want)
		}
	}
}
