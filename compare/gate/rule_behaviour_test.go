package gate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/behaviour"
)

func off(count, trials int, lapse compare.Lapse) behaviour.Trials {
	result := behaviour.Trials{Count: trials}
	for i := range count {
		lapse.Request = fmt.Sprint("trial-", i)
		result.Off = append(result.Off, lapse)
	}
	return result
}

func TestLapsesAreWeighedAgainstStocks(t *testing.T) {
	t.Parallel()
	result := compared(t, spec{}, spec{})
	flip, sure := compare.Lapse{}, compare.Lapse{Certain: true}
	drawn := compare.Lapse{Certain: true, OwnDraw: true}
	far, near := compare.Lapse{KL: new(2.0), Positions: 8}, compare.Lapse{KL: new(0.1), Positions: 8}
	for name, test := range map[string]struct {
		kind           string
		stock, patched behaviour.Trials
		flags          []string
		want           gate.Status
	}{
		"one that is certain":    {behaviour.StopStrings, off(0, 7, sure), off(1, 7, sure), nil, gate.Fail},
		"one flip":               {behaviour.WithoutLogprobs, off(0, 17, flip), off(1, 17, flip), nil, gate.Pass},
		"two flips":              {behaviour.WithoutLogprobs, off(0, 17, flip), off(2, 17, flip), nil, gate.Fail},
		"as on stock":            {behaviour.StopStrings, off(7, 7, sure), off(7, 7, sure), nil, gate.Pass},
		"more than on stock":     {behaviour.StopStrings, off(1, 7, sure), off(4, 7, sure), nil, gate.Inconclusive},
		"far more than on stock": {behaviour.StopStrings, off(1, 7, sure), off(7, 7, sure), nil, gate.Fail},
		"rounding on every chat": {behaviour.ChatRoute, off(0, 13, far), off(13, 13, near), nil, gate.Pass},
		"a few routing flips":    {behaviour.ChatRoute, off(0, 13, far), off(4, 13, far), nil, gate.Pass},
		"many chats far off":     {behaviour.ChatRoute, off(0, 13, far), off(5, 13, far), nil, gate.Fail},
		"within a wide tolerance": {behaviour.ChatRoute, off(0, 13, far), off(13, 13, far), []string{"tolerance=quant"},
			gate.Pass},
		"seeds moved by rounding": {behaviour.Seed, off(0, 20, flip), off(6, 20, flip), nil, gate.Pass},
		"seeds ignored":           {behaviour.Seed, off(3, 20, flip), off(15, 20, flip), nil, gate.Fail},
		"seeds ignored by both":   {behaviour.Seed, off(10, 20, flip), off(20, 20, flip), nil, gate.Pass},
		"in a draw of its own":    {behaviour.StopsEarly, off(0, 99, sure), off(1, 99, drawn), nil, gate.Inconclusive},
		"in many such draws":      {behaviour.StopsEarly, off(0, 99, sure), off(9, 99, drawn), nil, gate.Fail},
		"an error":                {behaviour.Error, off(0, 400, sure), off(1, 400, sure), nil, gate.Fail},
		"a tolerated error": {behaviour.Error, off(0, 400, sure), off(1, 400, sure), []string{"max-error-rate=1"},
			gate.Pass},
	} {
		result.Behaviour = &compare.Behaviour{
			Checks: []compare.BehaviourTally{{Kind: test.kind, Stock: test.stock, Patched: test.patched}},
		}
		verdict := verdictOn(t, result, test.flags...)
		if verdict.Status != test.want || verdict.Behaviour != test.want || verdict.Numerics != gate.Identical ||
			(len(verdict.Findings) > 0) != (test.want == gate.Fail) {
			t.Errorf("%s: got %s, %+v: %q", name, verdict.Status, verdict.Findings, verdict.Reasons)
		}
		if name == "one flip" && !strings.Contains(strings.Join(verdict.Warnings, " "), "too rare") {
			t.Errorf("a lapse passed silently: %q", verdict.Warnings)
		}
	}
}

func TestASamplerFailsOnlyWhereItIsUnlikeStocks(t *testing.T) {
	t.Parallel()
	result := compared(t, spec{}, spec{})
	fixedSeed := behaviour.Lean{Kind: behaviour.LeanOtherSeed, Stock: 50, Patched: 50, StockAtSize: 50}
	for name, test := range map[string]struct {
		leans []behaviour.Lean
		want  gate.Status
	}{
		"weak evidence":           {[]behaviour.Lean{{Patched: 8, StockAtSize: -9}}, gate.Pass},
		"patched alone":           {[]behaviour.Lean{{Patched: 10, StockAtSize: -9}}, gate.Fail},
		"stock may have it too":   {[]behaviour.Lean{{Patched: 10, StockAtSize: -2}}, gate.Inconclusive},
		"stock alone":             {[]behaviour.Lean{{Stock: 90, Apart: 40}}, gate.Pass},
		"both alike":              {[]behaviour.Lean{{Stock: 90, Patched: 99, StockAtSize: 90, Apart: 1}}, gate.Pass},
		"both, and unlike":        {[]behaviour.Lean{{Stock: 90, Patched: 99, StockAtSize: -50, Apart: 40}}, gate.Fail},
		"stock's draws all alike": {[]behaviour.Lean{fixedSeed, {Patched: 30, StockAtSize: -9}}, gate.Pass},
	} {
		result.Behaviour = &compare.Behaviour{Sampler: []behaviour.SamplerFit{{PatchedDraws: 99, Leans: test.leans}}}
		if verdict := verdictOn(t, result); verdict.Status != test.want {
			t.Errorf("%s: got %s: %q", name, verdict.Status, verdict.Reasons)
		}
	}
}
