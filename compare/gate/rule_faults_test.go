package gate_test

import (
	"math"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
)

func TestFaultyAnswers(t *testing.T) {
	numericsCases{
		"an error":      {patched: editing(1, failRequest), want: gate.Different, reason: "«boom»"},
		"stock's error": {stock: editing(1, failRequest), want: gate.Identical},
		"one mishap of stock's on a prompt that always fails": {
			stock: editing(1, func(r *record.Response) {
				if r.Run == 1 {
					failRequest(r)
				}
			}),
			patched: editing(1, failRequest), want: gate.NumericsUndecided, reason: "«boom»",
		},
		"an allowed rate": {
			patched: editing(1, failRequest),
			flags:   []string{"max-error-rate=5"}, want: gate.Identical,
		},
		"short": {
			patched: editing(1, func(r *record.Response) { *r.OutputTokens = 15 }),
			want:    gate.Different, reason: "15 of 16 tokens",
		},
		"NaN": {
			patched: editing(1, func(r *record.Response) { r.TopLogprobs[9] = float32(math.NaN()) }),
			want:    gate.Different, reason: "NaN",
		},
		"null": {
			patched: editing(1, func(r *record.Response) { r.Logprobs[2] = record.Null() }),
			want:    gate.Different, reason: "null",
		},
		"NaN on both": {
			stock:   editing(32, func(r *record.Response) { r.Logprobs[0] = record.Null() }),
			patched: editing(32, func(r *record.Response) { r.Logprobs[0] = record.Null() }),
			want:    gate.NumericsUndecided,
		},
		"logprobs dropped": {
			patched: editing(1, func(r *record.Response) { r.Tokens, r.Aligned = record.Tokens{}, 0 }),
			want:    gate.Different, reason: "0 of its 16",
		},
		"not a distribution": {
			patched: editing(1, func(r *record.Response) { clear(r.TopLogprobs) }),
			want:    gate.Different, reason: "sum to over 1",
		},
		"constant": {
			stock: diverging(0.03, func(at position) bool { return at.Prompt == 0 && at.Index%2 == 0 }),
			flags: []string{"tolerance=quant"}, want: gate.Different, reason: "constant",
		},
		"not its own best": {
			patched: editing(1, func(r *record.Response) { r.IDs[15], r.Logprobs[15] = 1, r.TopLogprobs[1] }),
			want:    gate.Different, reason: "below its best",
		},
		"end of sequence suppressed": {
			stock: replacing([]float64{0.41, 0.1, 0.05, 0.03, 0.01, 0.4}, lastOf(0, 7)),
			patched: spec{Probabilities: replacing([]float64{0.4, 0.1, 0.05, 0.03, 0.01, 0.41}, lastOf(0, 7)).Probabilities,
				Edit: editing(8, func(r *record.Response) {
					r.IDs[15], r.Logprobs[15], r.Text = 0, r.TopLogprobs[76], r.Text[:15]+"a"
				}).Edit},
			want: gate.WithinTolerance,
		},
		"other text": {
			patched: editing(1, func(r *record.Response) { r.Text = "???" }),
			want:    gate.Different, reason: "another text",
		},
		"an error in warm-up": {
			patched: finishing(spec{}, func(m *record.Manifest) {
				m.Passes[0].Unrecorded = []record.Response{{Request: "p3", Error: &record.Failure{Message: "warm"}}}
			}),
			want: gate.Different, reason: "«warm»",
		},
		"invalid UTF-8 on one branch": {
			patched: editing(1, func(r *record.Response) {
				r.Error = &record.Failure{Message: "Failed to parse input at pos 0"}
			}),
			want: gate.NumericsUndecided, reason: "could not parse",
		},
	}.check(t)
}

func TestTextIsComparedAsFarAsTokensAgree(t *testing.T) {
	// A near-tie at token 40 goes the other way on the patched side, so no two answers agree to their ends.
	tie := func(first, second, noise float64) spec {
		return spec{Tokens: 64, Probabilities: func(at position) []float64 {
			if at.Index == 40 {
				return []float64{first, second, 0.125, 0.0625, 0.03125}
			}
			return diverging(noise, nil).Probabilities(at)
		}}
	}
	stock, flipped := tie(0.376, 0.374, 0), tie(0.374, 0.376, 5e-4)
	respell := func(old, new string) func(*record.Response) {
		return func(r *record.Response) { r.Text = strings.ReplaceAll(r.Text, old, new) }
	}
	spaced := edited(spec{}, respell("a", " a"))
	otherEngine := func(m *record.Manifest) { m.Server.Dialect = "other" }
	merged := func(r *record.Response) { r.Aligned, r.Merged, r.Text, *r.OutputTokens = 3, true, r.Text+"é", 17 }
	const wrong = "another text"
	numericsCases{
		"a harmless flip": {stock: stock, patched: flipped, want: gate.WithinTolerance},
		"garbage before a harmless flip": {
			stock: stock, patched: edited(flipped, respell("a", " XXX")), want: gate.Different, reason: wrong,
		},
		"one wrong letter just before it": {
			stock: stock, patched: edited(flipped, respell("ab", "xb")), want: gate.Different, reason: wrong,
		},
		"a stop string cuts shared tokens off": {
			stock:   spec{Tokens: 64, Probabilities: stock.Probabilities, Extra: []byte(`{"stop":["ab"]}`)},
			patched: edited(flipped, endAfter(41), respell("ab", "")),
			flags:   []string{"max-throughput-drop=100"}, want: gate.WithinTolerance,
		},
		"without its spaces": {stock: spaced, want: gate.Different, reason: wrong},
		"a replacement mark after each token": {
			patched: edited(spec{}, respell("a", "a\uFFFD")), want: gate.Different, reason: wrong,
		},
		"a broken character after merged entries": {
			stock: edited(spec{}, merged), patched: edited(spec{}, merged, respell("é", "\uFFFD")),
			want: gate.Different, reason: wrong,
		},
		"another engine drops the spaces": {
			stock: spaced, patched: finishing(spec{}, otherEngine), want: gate.Different, reason: wrong,
		},
		"another engine adds a leading space": {
			patched: finishing(edited(spec{}, func(r *record.Response) { r.Text = " " + r.Text }), otherEngine),
			want:    gate.WithinNoise,
		},
	}.check(t)
}

func TestASchemaThatStockBreaksAsOftenHoldsNothingBack(t *testing.T) {
	t.Parallel()
	result := compared(t, spec{}, diverging(1e-4, nil))
	for counts, want := range map[[2]int]gate.Status{
		{15, 14}: gate.Pass, {1, 2}: gate.Pass, {0, 1}: gate.Inconclusive, {1, 20}: gate.Fail,
	} {
		result.Cells[0].Comparison.Evidence.Faults = []compare.Fault{
			{Kind: compare.FaultMalformed, Stock: counts[0], Patched: counts[1], PatchedOnly: []string{"a"}},
		}
		if verdict := verdictOn(t, result); verdict.Status != want {
			t.Errorf("%v prompts: got %s: %q", counts, verdict.Status, verdict.Reasons)
		}
	}
}

func TestOtherPromptTokensAndShortListsAreNamed(t *testing.T) {
	doubled := edited(spec{}, func(r *record.Response) { *r.PromptTokens *= 2 })
	twoOfFive := edited(spec{}, func(r *record.Response) {
		listed := r.Tokens
		r.Tokens = record.Tokens{}
		for i, id := range listed.IDs {
			r.Append(id, listed.Logprobs[i], listed.TopIDs[5*i:][:2], listed.TopLogprobs[5*i:][:2])
		}
		r.Aligned = len(r.IDs)
	})
	numericsCases{
		"twice the prompt tokens": {spec{}, doubled, nil, gate.Different, "has 20 prompt tokens, and 10 on stock"},
		"on another engine": {spec{}, finishing(doubled, func(m *record.Manifest) { m.Server.Dialect = "other" }), nil,
			gate.NumericsUndecided, "Check the tokenizer and chat template"},
		"fewer alternatives than in the probe": {spec{}, twoOfFive, nil, gate.Different, "lists 2 alternatives a token where stock lists 5"},
	}.check(t)
}
