package gate_test

import (
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

func TestLoadNotMet(t *testing.T) {
	numericsCases{
		"errors on both": {
			stock:   editing(4, failRequest),
			patched: editing(4, failRequest),
			want:    result.NumericsUndecided, reason: "56 of 64 pairs",
		},
		"empty on both": {
			stock:   finishing(editing(32, endAfter(0)), unfixed),
			patched: finishing(editing(32, endAfter(0)), unfixed),
			want:    result.NumericsUndecided,
		},
		"seven of eight": {
			stock:   spec{Levels: []int{8}},
			patched: spec{Edit: func(prompt int, r *record.Response) { r.SentS = float64(prompt / 7) }},
			want:    result.NumericsUndecided, reason: "at most 7 requests",
		},
		"queued, not batched": {
			stock:   spec{Levels: []int{4}},
			patched: spec{Edit: func(prompt int, r *record.Response) { r.SentS = float64(prompt) }},
			want:    result.NumericsUndecided, reason: "not reached",
		},
		"too few slots": {
			stock:   spec{Levels: []int{4}},
			patched: finishing(spec{}, func(m *record.Manifest) { m.Server.Slots = 3 }),
			want:    result.NumericsUndecided, reason: "3 slots",
		},
		"a run is missing": {
			patched: finishing(spec{}, func(m *record.Manifest) { m.Passes = m.Passes[:1] }),
			want:    result.NumericsUndecided, reason: "32 of 64",
		},
	}.check(t)
}
