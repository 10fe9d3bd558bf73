package gate_test

import (
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

func TestLogprobsHidden(t *testing.T) {
	many := spec{Prompts: 150}
	shout := func(from int) func(*record.Response) {
		return func(r *record.Response) { r.Text = r.Text[:from] + strings.Repeat("!", len(r.Text)-from) }
	}
	uncounted := func(r *record.Response) { r.OutputTokens = nil }
	beginWide := joinedCharacter(0, "é")
	numericsCases{
		"garbage behind the first token": {
			stock: edited(many, logprobsUpTo(1)), patched: edited(many, logprobsUpTo(1), shout(1)),
			want: result.NumericsUndecided, reason: "on 150 the text differs",
		},
		"garbage behind most tokens": {
			stock: edited(many, logprobsUpTo(12)), patched: edited(many, logprobsUpTo(12), shout(12)),
			want: result.NumericsUndecided, reason: "the text differs",
		},
		"the same, from a server that gives no counts": {
			stock: edited(many, logprobsUpTo(12), uncounted), patched: edited(many, logprobsUpTo(12), uncounted, shout(12)),
			want: result.NumericsUndecided, reason: "the text differs",
		},
		"garbage in as few tokens as a character takes": {
			stock: edited(many, logprobsUpTo(13)), patched: edited(many, logprobsUpTo(13), shout(13)),
			want: result.NumericsUndecided, reason: "150 prompts on the patched server and 150 on stock",
		},
		"speculation from a first token that is part of a character": {
			stock: edited(spec{}, beginWide), patched: edited(spec{}, beginWide, logprobsUpTo(0)),
			want: result.NumericsUndecided, reason: "speculation hid the logprobs",
		},
		"only the patched side speculates": {
			patched: edited(spec{}, logprobsUpTo(8)), want: result.NumericsUndecided, reason: "speculation hid the logprobs",
		},
		"both speculate now and then": {
			stock: editing(4, logprobsUpTo(8)), patched: editing(5, logprobsUpTo(8)), want: result.WithinNoise,
		},
	}.check(t)
}

func TestLogprobDifferenceIsOfAlignedPositionsAlone(t *testing.T) {
	t.Parallel()
	// The patched side lists tokens 0 and 8. Both are "a", as stock's tokens 0 and 1 are.
	patched := edited(spec{}, logprobsUpTo(2), func(r *record.Response) { r.Aligned, r.Logprobs[1] = 1, -1.5 })
	difference := compared(t, spec{}, patched).Cells[0].Comparison.CommonPrefixLogprobAbsDif
	if difference.N != 64 || *difference.Max != 0 {
		t.Errorf("got a difference of up to %v over %d positions", *difference.Max, difference.N)
	}
}
