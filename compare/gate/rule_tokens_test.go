package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
	"github.com/inferpair/inferpair/fixtures/synthetic"
)

// listingRareTokens gives the last, unlikely alternative an id of its own at each position, from 1000 to 1511.
// Those for which lost holds give way to a less likely token.
func listingRareTokens(lost func(id int32) bool) spec {
	return spec{
		Probabilities: func(position) []float64 { return append(synthetic.Usual()[:4], 1e-4) },
		Edit: func(prompt int, r *record.Response) {
			for i := range r.IDs {
				id := int32(1000 + 32*i + prompt)
				if lost(id) {
					id, r.TopLogprobs[5*i+4] = 900, r.TopLogprobs[5*i+4]-0.1
				}
				r.TopIDs[5*i+4] = id
			}
		},
	}
}

func TestTokenBand(t *testing.T) {
	stock := listingRareTokens(func(int32) bool { return false })
	from := func(first int32) spec { return listingRareTokens(func(id int32) bool { return id >= first }) }
	numericsCases{
		"the tail is lost": {stock: stock, patched: from(1490), want: result.Different, reason: "ids from 1490 to 1511"},
		"a shorter tail":   {stock: stock, patched: from(1505), want: result.Different, reason: "ids from 1505 to 1511"},
		"three tokens":     {stock: stock, patched: from(1509), want: result.NumericsUndecided, reason: "More prompts"},
		"a shorter tail amid rounding": {
			stock: stock, patched: listingRareTokens(func(id int32) bool { return id >= 1505 || id%20 == 10 }),
			want: result.NumericsUndecided, reason: "More prompts",
		},
		"half of the tail": {
			stock: stock, patched: listingRareTokens(func(id int32) bool { return id >= 1450 && id%2 == 0 }),
			want: result.Different, reason: "ids from 1450 to 1510",
		},
		"scattered tokens": {stock: stock, patched: listingRareTokens(func(id int32) bool { return id%3 == 0 }),
			want: result.WithinNoise},
	}.check(t)
	if found := judged(t, stock, from(1490)).Findings; len(found) != 1 || found[0].Kind != "token_band" ||
		*found[0].FromTokenID != 1490 {
		t.Errorf("got %+v", found)
	}
}

// listingLast puts the same few rare tokens, from the given id on, last in the lists of every answer.
func listingLast(first int32, probabilities ...float64) spec {
	return spec{
		Probabilities: func(position) []float64 { return append(synthetic.Usual()[:3], probabilities...) },
		Edit: func(prompt int, r *record.Response) {
			for i := range r.IDs {
				r.TopIDs[5*i+3], r.TopIDs[5*i+4] = int32(1000+32*i+prompt), first+int32(i%8)
			}
		},
	}
}

func TestTokensThatAreListedTogether(t *testing.T) {
	numericsCases{
		"lost on every prompt": {stock: listingLast(5000, 2e-4, 1e-4), patched: listingLast(900, 2e-4, 0.9e-4),
			want: result.Different, reason: "ids from 5000 to 5007"},
		"a tie for the last place": {stock: listingLast(5000, 2e-4, 1e-4), patched: listingLast(900, 2e-4, 1e-4),
			want: result.WithinNoise},
	}.check(t)
}
