package gate_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// joinedCharacter puts a character of two tokens into one entry with the last token's id, as llama.cpp does.
func joinedCharacter(index int, character string) func(*record.Response) {
	return func(r *record.Response) {
		r.IDs[index], r.TopIDs[5*index] = synthetic.EndOfCharacter, synthetic.EndOfCharacter
		r.Text, r.Aligned, r.Merged = r.Text[:index]+character+r.Text[index+1:], index, true
		*r.OutputTokens++
	}
}

// namelessCharacter gives both tokens of a character one key, as a server without token ids does.
func namelessCharacter(index int, character string) func(*record.Response) {
	return func(r *record.Response) {
		for _, i := range []int{index, index + 1} {
			r.IDs[i], r.TopIDs[5*i] = record.BytesID(nil), record.BytesID(nil)
		}
		r.Text = r.Text[:index] + character + r.Text[index+2:]
	}
}

func TestTokensAfterACharacterOfSeveralAreScored(t *testing.T) {
	wrongLater := replacing(grossFlip, func(at position) bool { return at.Index >= 12 })
	secondBestAtEnd := func(r *record.Response) {
		r.IDs[15], r.Logprobs[15], r.Text = 1, r.TopLogprobs[76], r.Text[:len(r.Text)-1]+"b"
	}
	for name, character := range map[string]func(int, string) func(*record.Response){
		"joined": joinedCharacter, "nameless": namelessCharacter,
	} {
		t.Run(name, func(t *testing.T) {
			numericsCases{
				"garbage after it": {
					stock: edited(spec{}, character(8, "é")), patched: edited(wrongLater, character(8, "é")),
					want: result.Different, reason: "disagree strongly",
				},
				"garbage after one whose last byte repeats": {
					stock: edited(spec{}, character(8, "婩")), patched: edited(wrongLater, character(8, "婩")),
					want: result.Different, reason: "disagree strongly",
				},
				"a choice after it that is not the best": {
					stock: edited(spec{}, character(8, "é")), patched: edited(spec{}, character(8, "é"), secondBestAtEnd),
					want: result.Different, reason: "below its best",
				},
				"the character encoded twice": {
					stock: edited(spec{}, character(8, "é")), patched: edited(spec{}, character(8, "Ã©")),
					want: result.Different, reason: "another text",
				},
				"a space before it is a flip too": {
					stock: edited(spec{}, character(10, "é")), patched: edited(spec{}, character(10, " é")),
					want: result.WithinNoise,
				},
				"identical answers that begin with one": {
					stock: edited(spec{}, character(0, "é")), patched: edited(spec{}, character(0, "é")),
					want: result.Identical,
				},
				"noise after it": {
					stock: edited(spec{}, character(0, "é")), patched: edited(diverging(5e-4, nil), character(0, "é")),
					want: result.WithinTolerance,
				},
				"another character is a flip, which ends the comparison": {
					stock: edited(spec{}, character(10, "é")), patched: edited(wrongLater, character(10, "ĩ")),
					want: result.WithinNoise,
				},
			}.check(t)
		})
	}
}

func TestRepeatingACharacterInPlaceOfASureWordFails(t *testing.T) {
	numericsCases{"without ids": {
		stock:   edited(certain, namelessCharacter(8, "é")),
		patched: edited(certain, namelessCharacter(8, "é"), namelessCharacter(10, "é")),
		want:    result.Different, reason: "disagree strongly",
	}}.check(t)
}

func TestATokenDiffShowsTokensAfterACharacter(t *testing.T) {
	t.Parallel()
	character := joinedCharacter(8, "é")
	measured := compared(t, edited(spec{}, character), edited(replacing(grossFlip, lastOf(3)), character))
	diff, want := measured.Cells[0].Comparison.Evidence.Worst[0], "aaaaaaaaéaaaaaa"+"a"+"b"
	if got := strings.Join(slices.Concat(diff.Before, diff.Stock.Tokens, diff.Patched.Tokens), ""); got != want {
		t.Errorf("got %q at position %d", got, diff.Position)
	}
}
