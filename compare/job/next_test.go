package job

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/compare/gate"
)

const (
	quick = time.Second
	slow  = 4 * time.Minute
)

// assumed begins a job on a side for each letter, with no server. A capital is a managed one.
func assumed(t *testing.T, plan capture.Plan, policy gate.Policy, labels string) state {
	t.Helper()
	return must(begin(plan, policy, assumedSides(t, plan, labels)))
}

func assumedSides(t *testing.T, plan capture.Plan, labels string) []side {
	t.Helper()
	var targets []server.Target
	for label := range strings.SplitSeq(labels, "") {
		target := server.Target{Label: strings.ToUpper(label), URL: "127.0.0.1:1"}
		if label == target.Label {
			target.Command = "serve"
		}
		targets = append(targets, target)
	}
	return idle(must(must(capture.NewDraft(plan, targets...)).Assume(offline())).Sides...)
}

func always(verdict standing) func(state) standing { return func(state) standing { return verdict } }

// courseOf gives the starts as capitals, the timed runs as small letters, and the reference as R.
func courseOf(s state, steps []step) (course string) {
	for _, step := range steps {
		switch label := s.sides[step.side].Label(); {
		case step.do == start:
			course += label
		case step.do == take && step.pass.View == record.Timed:
			course += strings.ToLower(label)
		case step.do == reference:
			course += "R"
		}
	}
	return course
}

func TestTheCourseOfAJob(t *testing.T) {
	failed, slower, unsure := standing{failed: true}, standing{needsRuns: true}, standing{wantsRuns: true}
	located := standing{failed: true, located: true}
	proof := gate.Policy{Limits: []gate.Limit{must(gate.ParseLimit("min-throughput-gain", "3"))}}
	for name, test := range map[string]struct {
		labels           string
		startTime        time.Duration
		economy          *capture.Economy
		starts, maxRuns  int
		policy           gate.Policy
		verdict          standing
		reference        bool
		want, wantWarned string
	}{
		"quick starts":         {labels: "AB", startTime: quick, verdict: located, want: "AaBbBbAaAaBbBbAa"},
		"running servers":      {labels: "ab", want: "abbaabba"},
		"three sides":          {labels: "ABC", startTime: quick, want: "AaBbCcCcBbAaAaBbCcCcBbAa"},
		"harmless":             {labels: "AB", startTime: slow, want: "AaBbbAa"},
		"faulty":               {labels: "AB", startTime: slow, verdict: failed, want: "AaBb"},
		"perhaps slower":       {labels: "AB", startTime: slow, verdict: slower, want: "AaBbbAa" + "aBbBbAa" + "AaBbBbAaAaBbBbAa"},
		"a little unsure":      {labels: "AB", startTime: slow, verdict: unsure, want: "AaBbbAa"},
		"numerics alone":       {labels: "AB", startTime: slow, policy: gate.Policy{IgnoreSpeed: true}, want: "AaBb"},
		"a limit to prove":     {labels: "AB", startTime: slow, policy: proof, want: "AaBbBbAaAaBbBbAa"},
		"a limit, and faulty":  {labels: "AB", startTime: slow, policy: proof, verdict: failed, want: "AaBb"},
		"runs that were asked": {labels: "AB", startTime: slow, economy: &capture.Economy{KeepRuns: true}, verdict: failed, want: "AaaBbbbbAaa"},
		"starts likewise":      {labels: "AB", startTime: slow, starts: 2, verdict: failed, want: "AaaBbbBbbAaa"},
		"alone":                {labels: "A", startTime: slow, want: "Aaaaa"},
		"slow beside running":  {labels: "aB", startTime: slow, want: "aBbba"},
		"--max-runs in doubt":  {labels: "ab", maxRuns: 6, verdict: unsure, want: "abbaabba" + "abba"},
		"--max-runs, sure":     {labels: "ab", maxRuns: 6, want: "abbaabba"},

		"a budget for five runs": {labels: "AB", maxRuns: 5, economy: &capture.Economy{Budget: time.Hour}, want: "AaBbbAaaBbbAaaBb"},
		"one for four starts":    {labels: "AB", startTime: slow, economy: &capture.Economy{Budget: 4 * slow}, want: "AaBbbAaaBb"},
		"one for two":            {labels: "AB", startTime: slow, economy: &capture.Economy{Budget: 2 * slow}, want: "AaBb", wantWarned: "no time for run 2"},
		"no time to spare":       {labels: "AB", startTime: slow, economy: &capture.Economy{Budget: 1}, verdict: slower, want: "AaBb", wantWarned: "too short for what cannot be left out"},
		"a reference to come":    {labels: "AB", economy: &capture.Economy{Budget: time.Hour}, verdict: located, reference: true, want: "AaBbbAaR"},
	} {
		plan := smallPlan()
		plan.Runs, plan.Starts, plan.MaxRuns, plan.Economy = 4, test.starts, test.maxRuns, test.economy
		if plan.Economy == nil {
			plan.Economy = &capture.Economy{}
		}
		s := assumed(t, plan, test.policy, test.labels)
		s.referenceToCome = test.reference
		end, steps := rehearse(s, test.startTime, always(test.verdict))
		var warned string
		for _, step := range steps {
			warned += step.warning
		}
		if got := courseOf(s, steps); got != test.want || end.runs != end.scheduled {
			t.Errorf("%s: it went %s, want %s; %d of %d runs", name, got, test.want, end.runs, end.scheduled)
		}
		if !strings.Contains(warned, test.wantWarned) || test.wantWarned == "" && warned != "" {
			t.Errorf("%s: it warned %q, want %q", name, warned, test.wantWarned)
		}
	}
}

// viewsOf lists the passes that are not timed, with each look at twins as one.
func viewsOf(s state, steps []step) string {
	var views []string
	for _, step := range steps {
		if key := step.pass; step.do == take && key.View != record.Timed && key == key.FirstOfLook() {
			views = append(views, fmt.Sprint(s.sides[step.side].Label(), " ", key.View, " ", key.Run))
		}
	}
	return strings.Join(views, ", ")
}

func TestTwinsAndTheProbeAreTakenWhereTheVerdictHangsOnThem(t *testing.T) {
	doubt := func(view record.View) standing {
		return standing{doubts: []record.Doubt{{View: view, Phase: "synthetic", Level: 2}}}
	}
	for name, test := range map[string]struct {
		labels  string
		extra   int
		verdict standing
		want    string
	}{
		"no doubt":          {"ab", 128, standing{}, "A followed 1, B followed 1"},
		"noise is unknown":  {"ab", 128, doubt(record.Probe), "A followed 1, A rounding-probe 1, B followed 1"},
		"one look":          {"ab", 0, doubt(record.Twin), "A twin 1, A followed 1, B twin 1, B followed 1"},
		"a lasting doubt":   {"ab", 128, doubt(record.Twin), "A twin 1, A followed 1, B twin 1, B followed 1, A twin 5, B twin 5"},
		"stock goes first":  {"AB", 128, standing{}, "A twin 1, A followed 1, A rounding-probe 1, B followed 1"},
		"a future baseline": {"A", 128, standing{}, "A twin 1, A followed 1, A rounding-probe 1"},
	} {
		plan := smallPlan()
		plan.Runs, plan.RoundingProbe, plan.ExtraPrompts = 1, true, test.extra
		s := assumed(t, plan, gate.Policy{}, test.labels)
		if _, steps := rehearse(s, quick, always(test.verdict)); viewsOf(s, steps) != test.want {
			t.Errorf("%s: took %s, want %s", name, viewsOf(s, steps), test.want)
		}
	}
}

func TestAFailureWhoseCauseIsKnownEndsTheJobBeforeItsOtherPasses(t *testing.T) {
	plan := smallPlan()
	plan.Economy = &capture.Economy{}
	for want, verdict := range map[string]standing{
		"A twin 1, A followed 1":               {failed: true, located: true},
		"A twin 1, A followed 1, B followed 1": {failed: true},
	} {
		s := assumed(t, plan, gate.Policy{}, "AB")
		_, steps := rehearse(s, slow, always(verdict))
		if last := steps[len(steps)-1]; viewsOf(s, steps) != want || last.early != verdict.located {
			t.Errorf("took %s, want %s; early: %t", viewsOf(s, steps), want, last.early)
		}
	}
}

// interrupted gives the sides as a job leaves them that has taken some steps.
func interrupted(t *testing.T, plan capture.Plan, end state, steps []step) []side {
	t.Helper()
	sides := assumedSides(t, plan, "AB")
	for i := range sides {
		stored := sides[i].stored
		stored.Schedule.Runs, stored.Schedule.Looks = end.scheduled, end.speedTests
		stored.Schedule.Economical = end.design.economical
		stored.Passes = slices.DeleteFunc(slices.Clone(end.sides[i].stored.Passes), func(pass record.Pass) bool {
			return !slices.ContainsFunc(steps, func(s step) bool { return s.side == i && s.pass == pass.PassKey })
		})
	}
	return sides
}

func passesOf(steps []step) (passes []string) {
	for _, step := range steps {
		if step.do == take {
			passes = append(passes, fmt.Sprint(step.side, step.pass))
		}
	}
	return passes
}

func TestAJobThatIsResumedAfterAnyStepTakesJustThePassesThatAreLeft(t *testing.T) {
	plan := smallPlan()
	plan.Economy = &capture.Economy{}
	for _, startTime := range []time.Duration{quick, slow} {
		end, whole := rehearse(assumed(t, plan, gate.Policy{}, "AB"), startTime, assumedVerdict(false))
		for done := range whole {
			_, rest := rehearse(must(begin(plan, gate.Policy{}, interrupted(t, plan, end, whole[:done]))), startTime, assumedVerdict(false))
			if got, want := passesOf(rest), passesOf(whole[done:]); !slices.Equal(got, want) {
				t.Errorf("after %d steps it took %v, want %v", done, got, want)
			}
		}
	}
}

func TestAResumedBudgetIsNotChargedForTheStoredPasses(t *testing.T) {
	plan := smallPlan()
	plan.Economy = &capture.Economy{Budget: 2 * slow}
	end, whole := rehearse(assumed(t, plan, gate.Policy{}, "AB"), slow, always(standing{}))
	s := must(begin(plan, gate.Policy{}, interrupted(t, plan, end, whole)))
	_, rest := rehearse(s, slow, always(standing{}))
	if warned := slices.ContainsFunc(rest, func(s step) bool { return s.warning != "" }); courseOf(s, rest) != "BbAa" || warned {
		t.Errorf("it went %s, with a warning: %t", courseOf(s, rest), warned)
	}
}

func TestOnlyThisAttemptsStartChoosesTheDesign(t *testing.T) {
	plan := smallPlan()
	plan.Economy = &capture.Economy{}
	for name, earlier := range map[string]record.Start{"a running server": {}, "a quick start": {LoadS: new(1.0)}} {
		s := assumed(t, plan, gate.Policy{}, "A")
		s.sides[0].stored.Starts = []record.Start{earlier}
		if _, steps := rehearse(s, slow, always(standing{})); courseOf(s, steps) != "Aaa" {
			t.Errorf("after %s that left no pass, it went %s", name, courseOf(s, steps))
		}
	}
}

func TestACaptureOfAnotherDesignIsNotResumed(t *testing.T) {
	plan := smallPlan()
	end, whole := rehearse(assumed(t, plan, gate.Policy{}, "AB"), quick, always(standing{}))
	for want, change := range map[string]func(*capture.Plan){
		"it has 2 runs and --runs is now 3": func(p *capture.Plan) { p.Runs = 3 },
		"--max-runs differs":                func(p *capture.Plan) { p.MaxRuns = 8 },
		"--starts differs":                  func(p *capture.Plan) { p.Starts = 1 },
	} {
		other := plan
		change(&other)
		if _, err := begin(other, gate.Policy{}, interrupted(t, other, end, whole)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNextLeavesItsStateAsItWas(t *testing.T) {
	plan := smallPlan()
	plan.Economy = &capture.Economy{}
	s := assumed(t, plan, gate.Policy{}, "AB")
	_, first := rehearse(s, slow, always(standing{needsRuns: true}))
	if _, again := rehearse(s, slow, always(standing{needsRuns: true})); !reflect.DeepEqual(first, again) {
		t.Errorf("it went %s, and then %s", courseOf(s, first), courseOf(s, again))
	}
}

func TestLooksDouble(t *testing.T) {
	if got, want := doublings(4, 20), []int{4, 8, 16, 20}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheTimeLeftCountsStartsAndAnswers(t *testing.T) {
	s := state{sides: []side{{startTime: 4 * time.Minute}, {}}, paces: paces{}}
	s.paces.add(cell{"prose", 1}, capture.Pace{Answers: 1, Tokens: 100, FirstS: 0.5, RestS: 2})
	got := s.timeFor(work{
		starts: []int{1, 1},
		sent:   map[cell]capture.Amount{{"prose", 1}: {Requests: 10, OutputTokens: 500}, {"code", 4}: {Requests: 8, OutputTokens: 800}},
	})
	if want := 8*time.Minute + 15*time.Second + 5*time.Second; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
