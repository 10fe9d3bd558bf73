package capture

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// everyStartIsSlow may not go with parallel tests.
func everyStartIsSlow(t *testing.T) {
	usual := slowStart
	slowStart = 0
	t.Cleanup(func() { slowStart = usual })
}

// courseOf captures, and gives the starts as capitals and the timed runs as small letters.
func courseOf(t *testing.T, plan Plan, targets []Target) (course string) {
	t.Helper()
	plan.Progress = func(state Progress) {
		if state.Activity == "starting the server" {
			course += state.Label
		} else if state.Finished && state.Pass.View == record.Timed {
			course += strings.ToLower(state.Label)
		}
	}
	if err := inTurns(t.Context(), plan, targets, nil); err != nil {
		t.Fatal(err)
	}
	return course
}

func standingAt(standing Standing) func() (Standing, error) {
	return func() (Standing, error) { return standing, nil }
}

func TestSlowStartsAreSaved(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts many servers, and -short is set")
	}
	everyStartIsSlow(t)
	failed, slower := standingAt(Standing{Failed: true}), standingAt(Standing{NeedsRuns: true})
	for name, test := range map[string]struct {
		economy Economy
		starts  int
		labels  string
		want    string
	}{
		"harmless":             {Economy{}, 0, "AB", "AaBbbAa"},
		"faulty":               {Economy{Assess: failed}, 0, "AB", "AaBb"},
		"perhaps slower":       {Economy{Assess: slower}, 0, "AB", "AaBbbAa" + "aBbBbAa" + "AaBbBbAaAaBbBbAa"},
		"numerics alone":       {Economy{NumericsOnly: true}, 0, "AB", "AaBb"},
		"a limit to prove":     {Economy{ProveSpeed: true}, 0, "AB", "AaBbBbAaAaBbBbAa"},
		"a limit, and faulty":  {Economy{ProveSpeed: true, Assess: failed}, 0, "AB", "AaBb"},
		"runs that were asked": {Economy{KeepRuns: true, Assess: failed}, 0, "AB", "AaaBbbbbAaa"},
		"starts likewise":      {Economy{Assess: failed}, 2, "AB", "AaaBbbBbbAaa"},
		"alone":                {Economy{}, 0, "A", "Aaaaa"},
		"no time to spare":     {Economy{Budget: time.Nanosecond, Assess: slower}, 0, "AB", "AaBb"},
	} {
		t.Run(name, func(t *testing.T) {
			plan, targets := smallPlan(), engines(t, true, test.labels)
			plan.Runs, plan.Starts, plan.Economy = 4, test.starts, &test.economy
			if got := courseOf(t, plan, targets); got != test.want {
				t.Errorf("it went %s, want %s", got, test.want)
			}
			for _, target := range targets {
				if !must(record.Open(target.Dir)).Complete {
					t.Errorf("%s is incomplete", target.Label)
				}
			}
			plan.Resume = true
			if again := courseOf(t, plan, targets); again != test.labels { // each is started to show that it is the same build
				t.Errorf("resuming the finished captures went %s", again)
			}
		})
	}
}

func TestQuickStartsAreNotSaved(t *testing.T) {
	plan := smallPlan()
	plan.Economy = &Economy{Assess: standingAt(Standing{Failed: true, Located: true})}
	if got := courseOf(t, plan, engines(t, true, "AB")); got != "AaBbBbAa" {
		t.Errorf("it went %s", got)
	}
}

func TestABudgetIsSpentOnRunsThatShareStarts(t *testing.T) {
	plan := smallPlan()
	plan.MaxRuns, plan.Economy = 5, &Economy{Budget: time.Hour}
	if got := courseOf(t, plan, engines(t, true, "AB")); got != "AaBbbAaaBbbAaaBb" {
		t.Errorf("it went %s", got)
	}
}

func TestABudgetIsNotSpentOnAPatchThatFailsWithAReference(t *testing.T) {
	plan, targets := smallPlan(), engines(t, true, "AB")
	plan.Reference = &engines(t, false, "R")[0]
	plan.Economy = &Economy{Budget: time.Hour, Assess: standingAt(Standing{Failed: true, Located: true})}
	if got := courseOf(t, plan, targets); got != "AaBbbAa" {
		t.Errorf("it went %s", got)
	}
}

func TestASlowServerBesideARunningOneIsStartedOnce(t *testing.T) {
	everyStartIsSlow(t)
	plan := smallPlan()
	plan.Economy = &Economy{}
	if got := courseOf(t, plan, append(engines(t, false, "A"), engines(t, true, "B")...)); got != "aBbba" {
		t.Errorf("it went %s", got)
	}
}

func TestABaselineTakesOneStartAndRunsWhileALossIsInDoubt(t *testing.T) {
	everyStartIsSlow(t)
	plan, stock := smallPlan(), engines(t, false, "A")
	courseOf(t, plan, stock)
	for want, standing := range map[string]Standing{"Bb": {Failed: true, Located: true}, "Bbbbb": {NeedsRuns: true}} {
		plan.Baseline, plan.Economy = stock[0].Dir, &Economy{Assess: standingAt(standing)}
		patched := engines(t, true, "B")
		if got := courseOf(t, plan, patched); got != want || !must(record.Open(patched[0].Dir)).Complete {
			t.Errorf("it went %s, want %s and a complete capture", got, want)
		}
	}
}

func TestACaptureThatWasStoppedEarlyIsIncompleteUntilItIsResumed(t *testing.T) {
	plan, targets := smallPlan(), engines(t, true, "AB")
	plan.MaxRuns, plan.Economy = 2, &Economy{Budget: time.Hour, Assess: standingAt(Standing{Failed: true, Located: true})}
	courseOf(t, plan, targets)
	followed := func(pass record.Pass) bool { return pass.View == record.Followed }
	stock, patched := must(record.Open(targets[0].Dir)), must(record.Open(targets[1].Dir))
	if !stock.Complete || patched.Complete || !patched.Stopped || slices.ContainsFunc(patched.Passes, followed) {
		t.Errorf("stock is complete: %t; patched is %+v", stock.Complete, patched.Manifest)
	}
	plan.Resume, plan.Economy.Assess = true, nil
	courseOf(t, plan, targets)
	if patched = must(record.Open(targets[1].Dir)); !patched.Complete || patched.Stopped ||
		!slices.ContainsFunc(patched.Passes, followed) || patched.Schedule.Runs != 2 {
		t.Errorf("patched is %+v", patched.Manifest)
	}
}

func TestTheTimeLeftCountsStartsAndAnswers(t *testing.T) {
	clock, stock, patched := newClock(), &side{}, &side{}
	clock.seeStart(stock, 4*time.Minute)
	answer := &record.Response{E2ES: 2.5, ArrivalsUS: []int64{500_000}}
	clock.seeAnswer(cell{"prose", 1}, &record.Request{MaxTokens: 100}, answer)
	got := clock.timeFor(errands{
		starts: map[*side]int{stock: 1, patched: 1},
		sent:   map[cell]Amount{{"prose", 1}: {Requests: 10, OutputTokens: 500}, {"code", 4}: {Requests: 8, OutputTokens: 800}},
	})
	if want := 8*time.Minute + 15*time.Second + 5*time.Second; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMaxRunsDoublesTheRunsWhileUndecided(t *testing.T) {
	for doubts, want := range map[int]int{0: 1, 1: 2, 2: 4, 9: 6} {
		plan, targets := smallPlan(), engines(t, false, "AB")
		plan.Runs, plan.MaxRuns, plan.TimeWithoutLogprobs = 1, 6, true
		undecided := func() (bool, error) { doubts--; return doubts >= 0, nil }
		if err := inTurns(t.Context(), plan, targets, undecided); err != nil {
			t.Fatal(err)
		}
		stored := must(record.Open(targets[1].Dir))
		lastFree := record.PassKey{View: record.Untimed, Phase: "synthetic", Level: 2, Run: stored.Schedule.FreeRuns()}
		if stored.Schedule.Runs != want || stored.Schedule.Looks != 4 || !stored.Complete || stored.Pass(lastFree) == nil {
			t.Errorf("want %d runs, got %+v", want, stored.Schedule)
		}
	}
}
