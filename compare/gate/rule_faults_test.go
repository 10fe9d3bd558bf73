package gate_test

import (
	"math"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

func TestFaultyAnswers(t *testing.T) {
	numericsCases{
		"an error":      {patched: editing(1, failRequest), want: result.Different, reason: "«boom»"},
		"stock's error": {stock: editing(1, failRequest), want: result.Identical},
		"one mishap of stock's on a prompt that always fails": {
			stock: editing(1, func(r *record.Response) {
				if r.Run == 1 {
					failRequest(r)
				}
			}),
			patched: editing(1, failRequest), want: result.NumericsUndecided, reason: "«boom»",
		},
		"an allowed rate": {
			patched: editing(1, failRequest),
			flags:   []string{"max-error-rate=5"}, want: result.Identical,
		},
		"short": {
			patched: editing(1, func(r *record.Response) { *r.OutputTokens = 15 }),
			want:    result.Different, reason: "15 of 16 tokens",
		},
		"NaN": {
			patched: editing(1, func(r *record.Response) { r.TopLogprobs[9] = float32(math.NaN()) }),
			want:    result.Different, reason: "NaN",
		},
		"null": {
			patched: editing(1, func(r *record.Response) { r.Logprobs[2] = record.Null() }),
			want:    result.Different, reason: "null",
		},
		"NaN on both": {
			stock:   editing(32, func(r *record.Response) { r.Logprobs[0] = record.Null() }),
			patched: editing(32, func(r *record.Response) { r.Logprobs[0] = record.Null() }),
			want:    result.NumericsUndecided,
		},
		"logprobs dropped": {
			patched: editing(1, func(r *record.Response) { r.Tokens, r.Aligned = record.Tokens{}, 0 }),
			want:    result.Different, reason: "0 of its 16",
		},
		"not a distribution": {
			patched: editing(1, func(r *record.Response) { clear(r.TopLogprobs) }),
			want:    result.Different, reason: "sum to over 1",
		},
		"constant": {
			stock: diverging(0.03, func(at position) bool { return at.Prompt == 0 && at.Index%2 == 0 }),
			flags: []string{"tolerance=quant"}, want: result.Different, reason: "constant",
		},
		"not its own best": {
			patched: editing(1, func(r *record.Response) { r.IDs[15], r.Logprobs[15] = 1, r.TopLogprobs[1] }),
			want:    result.Different, reason: "below its best",
		},
		"end of sequence suppressed": {
			stock: replacing([]float64{0.41, 0.1, 0.05, 0.03, 0.01, 0.4}, lastOf(0, 7)),
			patched: spec{Probabilities: replacing([]float64{0.4, 0.1, 0.05, 0.03, 0.01, 0.41}, lastOf(0, 7)).Probabilities,
				Edit: editing(8, func(r *record.Response) {
					r.IDs[15], r.Logprobs[15], r.Text = 0, r.TopLogprobs[76], r.Text[:15]+"a"
				}).Edit},
			want: result.WithinTolerance,
		},
		"other text": {
			patched: editing(1, func(r *record.Response) { r.Text = "???" }),
			want:    result.Different, reason: "another text",
		},
		"an error in warm-up": {
			patched: finishing(spec{}, func(m *record.Manifest) {
				m.Passes[0].Unrecorded = []record.Response{{Request: "p3", Error: &record.Failure{Message: "warm"}}}
			}),
			want: result.Different, reason: "«warm»",
		},
		"invalid UTF-8 on one branch": {
			patched: editing(1, func(r *record.Response) {
				r.Error = &record.Failure{Message: "Failed to parse input at pos 0"}
			}),
			want: result.NumericsUndecided, reason: "could not parse",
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
		"a harmless flip": {stock: stock, patched: flipped, want: result.WithinTolerance},
		"garbage before a harmless flip": {
			stock: stock, patched: edited(flipped, respell("a", " XXX")), want: result.Different, reason: wrong,
		},
		"one wrong letter just before it": {
			stock: stock, patched: edited(flipped, respell("ab", "xb")), want: result.Different, reason: wrong,
		},
		"a stop string cuts shared tokens off": {
			stock:   spec{Tokens: 64, Probabilities: stock.Probabilities, Extra: []byte(`{"stop":["ab"]}`)},
			patched: edited(flipped, endAfter(41), respell("ab", "")),
			flags:   []string{"max-throughput-drop=100"}, want: result.WithinTolerance,
		},
		"without its spaces": {stock: spaced, want: result.Different, reason: wrong},
		"a replacement mark after each token": {
			patched: edited(spec{}, respell("a", "a\uFFFD")), want: result.Different, reason: wrong,
		},
		"a broken character after merged entries": {
			stock: edited(spec{}, merged), patched: edited(spec{}, merged, respell("é", "\uFFFD")),
			want: result.Different, reason: wrong,
		},
		"another engine drops the spaces": {
			stock: spaced, patched: finishing(spec{}, otherEngine), want: result.Different, reason: wrong,
		},
		"another engine adds a leading space": {
			patched: finishing(edited(spec{}, func(r *record.Response) { r.Text = " " + r.Text }), otherEngine),
			want:    result.WithinNoise,
		},
	}.check(t)
}

func TestASchemaThatStockBreaksAsOftenHoldsNothingBack(t *testing.T) {
	t.Parallel()
	measured := compared(t, spec{}, diverging(1e-4, nil))
	for counts, want := range map[[2]int]result.Status{
		{15, 14}: result.Pass, {1, 2}: result.Pass, {0, 1}: result.Inconclusive, {1, 20}: result.Fail,
	} {
		measured.Cells[0].Comparison.Evidence.Faults = []result.Fault{
			{Kind: result.FaultMalformed, Stock: counts[0], Patched: counts[1], PatchedOnly: []string{"a"}},
		}
		if verdict := verdictOn(t, measured); verdict.Status != want {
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
		"twice the prompt tokens": {spec{}, doubled, nil, result.Different, "has 20 prompt tokens, and 10 on stock"},
		"on another engine": {spec{}, finishing(doubled, func(m *record.Manifest) { m.Server.Dialect = "other" }), nil,
			result.NumericsUndecided, "Check the tokenizer and chat template"},
		"fewer alternatives than in the probe": {spec{}, twoOfFive, nil, result.Different, "lists 2 alternatives a token where stock lists 5"},
	}.check(t)
}
