package gate_test

import (
	"slices"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

func TestOnlyWhatTheVerdictHangsOnIsAskedFor(t *testing.T) {
	t.Parallel()
	twins := record.Doubt{View: record.Twin, Phase: "default", Level: 1}
	probe, odd := twins, twins
	probe.View, odd.Request = record.Probe, "p3"
	before := func(stock, patched spec) [2]spec {
		return [2]spec{unprobed(withTwins(stock, "stock", 0)), withTwins(patched, "patched", 0)}
	}
	quantised, twoLeads := model{noise: 0.002}, model{seed: 1, noise: 0.002, fault: 1.5e-4}
	oneAnswer := model{fault: 0.01, where: func(at position) bool { return at.Prompt == 3 && at.View != record.Twin }}
	firstTokens := func(side spec) spec {
		return edited(side, func(r *record.Response) {
			if r.View == record.Twin {
				logprobsUpTo(8)(r)
			}
		})
	}
	for name, test := range map[string]struct {
		sides [2]spec
		want  []record.Doubt
	}{
		"identical":                         {before(model{}.spec(), model{}.spec()), nil},
		"too little to repeat":              {before(model{}.spec(), model{fault: 1e-5}.spec()), nil},
		"far under the floor":               {before(model{}.spec(), model{fault: 2e-4}.spec()), []record.Doubt{twins}},
		"near the floor":                    {before(quantised.spec(), model{seed: 1, noise: 0.002}.spec()), []record.Doubt{twins, probe}},
		"failing before any noise is known": {before(model{noise: 0.015}.spec(), model{seed: 1, noise: 0.015}.spec()), []record.Doubt{twins, probe}},
		"far beyond the probe's rounding":   {[2]spec{withTwins(quantised.spec(), "stock", 0), withTwins(model{fault: 0.1}.spec(), "patched", 0)}, nil},
		"shown to be rounding":              {[2]spec{quantised.stock(), quantised.patched()}, nil},
		"shown to be more":                  {[2]spec{quantised.stock(), model{noise: 0.002, fault: 6e-4}.patched()}, nil},
		"shown neither way":                 {[2]spec{quantised.stock(), withTwins(twoLeads.spec(), "patched", 2)}, []record.Doubt{twins}},
		"an answer that differs":            {[2]spec{firstTokens(model{}.stock()), firstTokens(oneAnswer.patched())}, []record.Doubt{odd}},
	} {
		verdict := judged(t, test.sides[0], test.sides[1])
		// Those on single answers come with a failure too, and have a case of their own.
		got := slices.DeleteFunc(verdict.Doubts, func(d record.Doubt) bool { return d.Request != "" && verdict.Status == result.Fail })
		if got = slices.Compact(got); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %+v, want %+v: %q", name, got, test.want, verdict.Reasons)
		}
	}
}

func TestALossOfSpeedLeavesTheNumericsToBeSettled(t *testing.T) {
	t.Parallel()
	slow := withTwins(model{fault: 2e-4}.spec(), "patched", 0)
	slow.SecondsPerToken = func(int, int) float64 { return 0.02 }
	if verdict := judged(t, withTwins(model{}.spec(), "stock", 0), slow); verdict.Status != result.Fail || len(verdict.Doubts) != 1 {
		t.Errorf("got %s, asking for %+v", verdict.Status, verdict.Doubts)
	}
}

func TestAFailureInOneLevelsTwinsWaitsForTheOthers(t *testing.T) {
	t.Parallel()
	patched := model{fault: 0.001}.patched(1, 4)
	patched.Forced = slices.DeleteFunc(patched.Forced, func(key record.PassKey) bool { return key.View == record.Twin && key.Level == 4 })
	verdict := judged(t, model{}.stock(1, 4), patched)
	if want := []record.Doubt{{View: record.Twin, Phase: "default", Level: 4}}; verdict.Status != result.Fail || !slices.Equal(verdict.Doubts, want) {
		t.Errorf("got %s, asking for %+v", verdict.Status, verdict.Doubts)
	}
}
