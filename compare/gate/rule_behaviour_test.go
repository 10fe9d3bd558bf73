package gate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/result"
)

func off(count, trials int, wrong result.WrongAnswer) result.Trials {
	measured := result.Trials{Count: trials}
	for i := range count {
		wrong.Request = fmt.Sprint("trial-", i)
		measured.Off = append(measured.Off, wrong)
	}
	return measured
}

func TestWrongAnswersAreWeighedAgainstStocks(t *testing.T) {
	t.Parallel()
	measured := compared(t, spec{}, spec{})
	flip, sure := result.WrongAnswer{}, result.WrongAnswer{Certain: true}
	drawn := result.WrongAnswer{Certain: true, OwnDraw: true}
	far, near := result.WrongAnswer{KL: new(2.0), Positions: 8}, result.WrongAnswer{KL: new(0.1), Positions: 8}
	for name, test := range map[string]struct {
		kind           string
		stock, patched result.Trials
		flags          []string
		want           result.Status
	}{
		"one that is certain":    {result.StageStopStrings, off(0, 7, sure), off(1, 7, sure), nil, result.Fail},
		"one flip":               {result.StageWithoutLogprobs, off(0, 17, flip), off(1, 17, flip), nil, result.Pass},
		"two flips":              {result.StageWithoutLogprobs, off(0, 17, flip), off(2, 17, flip), nil, result.Fail},
		"as on stock":            {result.StageStopStrings, off(7, 7, sure), off(7, 7, sure), nil, result.Pass},
		"more than on stock":     {result.StageStopStrings, off(1, 7, sure), off(4, 7, sure), nil, result.Inconclusive},
		"far more than on stock": {result.StageStopStrings, off(1, 7, sure), off(7, 7, sure), nil, result.Fail},
		"rounding on every chat": {result.StageChatRoute, off(0, 13, far), off(13, 13, near), nil, result.Pass},
		"a few routing flips":    {result.StageChatRoute, off(0, 13, far), off(4, 13, far), nil, result.Pass},
		"many chats far off":     {result.StageChatRoute, off(0, 13, far), off(5, 13, far), nil, result.Fail},
		"within a wide tolerance": {result.StageChatRoute, off(0, 13, far), off(13, 13, far), []string{"tolerance=quant"},
			result.Pass},
		"seeds moved by rounding": {result.StageSeed, off(0, 20, flip), off(6, 20, flip), nil, result.Pass},
		"seeds ignored":           {result.StageSeed, off(3, 20, flip), off(15, 20, flip), nil, result.Fail},
		"seeds ignored by both":   {result.StageSeed, off(10, 20, flip), off(20, 20, flip), nil, result.Pass},
		"in a draw of its own":    {result.StageStopsEarly, off(0, 99, sure), off(1, 99, drawn), nil, result.Inconclusive},
		"in many such draws":      {result.StageStopsEarly, off(0, 99, sure), off(9, 99, drawn), nil, result.Fail},
		"an error":                {result.StageErrors, off(0, 400, sure), off(1, 400, sure), nil, result.Fail},
		"a tolerated error": {result.StageErrors, off(0, 400, sure), off(1, 400, sure), []string{"max-error-rate=1"},
			result.Pass},
	} {
		measured.Behaviour = &result.Behaviour{
			Checks: []result.BehaviourTally{{Kind: test.kind, Stock: test.stock, Patched: test.patched}},
		}
		verdict := verdictOn(t, measured, test.flags...)
		if verdict.Status != test.want || verdict.Behaviour != test.want || verdict.Numerics != result.Identical ||
			(len(verdict.Findings) > 0) != (test.want == result.Fail) {
			t.Errorf("%s: got %s, %+v: %q", name, verdict.Status, verdict.Findings, verdict.Reasons)
		}
		if name == "one flip" && !strings.Contains(strings.Join(verdict.Warnings, " "), "too rare") {
			t.Errorf("a wrong answer passed silently: %q", verdict.Warnings)
		}
	}
}

func TestASamplerFailsOnlyWhereItIsUnlikeStocks(t *testing.T) {
	t.Parallel()
	measured := compared(t, spec{}, spec{})
	fixedSeed := result.Lean{Kind: result.LeanOtherSeed, Stock: 50, Patched: 50, StockAtSize: 50}
	for name, test := range map[string]struct {
		leans []result.Lean
		want  result.Status
	}{
		"weak evidence":           {[]result.Lean{{Patched: 8, StockAtSize: -9}}, result.Pass},
		"patched alone":           {[]result.Lean{{Patched: 10, StockAtSize: -9}}, result.Fail},
		"stock may have it too":   {[]result.Lean{{Patched: 10, StockAtSize: -2}}, result.Inconclusive},
		"stock alone":             {[]result.Lean{{Stock: 90, Apart: 40}}, result.Pass},
		"both alike":              {[]result.Lean{{Stock: 90, Patched: 99, StockAtSize: 90, Apart: 1}}, result.Pass},
		"both, and unlike":        {[]result.Lean{{Stock: 90, Patched: 99, StockAtSize: -50, Apart: 40}}, result.Fail},
		"stock's draws all alike": {[]result.Lean{fixedSeed, {Patched: 30, StockAtSize: -9}}, result.Pass},
	} {
		measured.Behaviour = &result.Behaviour{Sampler: []result.SamplerFit{{PatchedDraws: 99, Leans: test.leans}}}
		if verdict := verdictOn(t, measured); verdict.Status != test.want {
			t.Errorf("%s: got %s: %q", name, verdict.Status, verdict.Reasons)
		}
	}
}
