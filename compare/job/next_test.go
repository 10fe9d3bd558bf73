package job

import (
	"fmt"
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

// assumed begins a job on a side for each letter, with no server. A capital is a managed one. Two of those share a
// port, unless a + is between them.
func assumed(t *testing.T, plan capture.Plan, policy gate.Policy, labels string) state {
	t.Helper()
	var targets []server.Target
	for i, label := range strings.Split(strings.ReplaceAll(labels, "+", ""), "") {
		target := server.Target{Label: strings.ToUpper(label), URL: fmt.Sprint("127.0.0.1:", 1+i*strings.Count(labels, "+"))}
		if label == target.Label {
			target.Command = "serve"
		}
		targets = append(targets, target)
	}
	session := must(must(capture.NewDraft(plan, targets...)).Assume(offline()))
	s := begin(session.Plan, policy, idle(session.Sides...))
	s.apart = session.Apart()
	return s
}

func always(verdict standing) func(state) standing { return func(state) standing { return verdict } }

var (
	theLevel = []cell{{"synthetic", 2}}
	unsure   = standing{wantsRuns: theLevel}
	slower   = standing{wantsRuns: theLevel, needsRuns: theLevel}
)

// courseOf gives the starts as capitals, the timed runs as small letters, one in rounds as =, and the reference as R.
func courseOf(s state, steps []step) (course string) {
	for _, step := range steps {
		switch label := s.sides[step.side].Label(); {
		case step.do == start:
			course += label
		case step.do == take && step.pass.View == record.Timed:
			course += strings.ToLower(label)
		case step.do == pair:
			course += "="
		case step.do == reference:
			course += "R"
		}
	}
	return course
}

func TestTheCourseOfAJob(t *testing.T) {
	failed, located := standing{failed: true}, standing{failed: true, located: true}
	narrowLoss := standing{wantsRuns: theLevel, needsRuns: theLevel, needsStarts: true}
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
		"both up":                  {labels: "A+B", want: "AB="},
		"and faulty":               {labels: "A+B", verdict: located, want: "AB="},
		"and unsure":               {labels: "A+B", verdict: unsure, want: "AB" + strings.Repeat("=", 11)},
		"and narrowly slower":      {labels: "A+B", verdict: narrowLoss, want: "AB=AB="},
		"and a limit in doubt":     {labels: "A+B", policy: proof, verdict: unsure, want: "AB=AB=AB=AB="},
		"and a limit that is met":  {labels: "A+B", policy: proof, want: "AB="},
		"and runs that were asked": {labels: "A+B", economy: &capture.Economy{KeepRuns: true}, verdict: failed, want: "AB===="},
		"and starts likewise":      {labels: "A+B", starts: 2, want: "AB==AB=="},
		"running servers":          {labels: "ab", want: "="},
		"managed beside running":   {labels: "aB", want: "B="},
		"--max-runs in doubt":      {labels: "ab", maxRuns: 6, verdict: unsure, want: "======"},
		"--max-runs, sure":         {labels: "ab", maxRuns: 6, want: "="},

		"in turns":             {labels: "AB", want: "AaBbAa"},
		"faulty":               {labels: "AB", verdict: failed, want: "AaBb"},
		"perhaps slower":       {labels: "AB", verdict: slower, want: "AaBbAa" + "BbbAaaBb"},
		"a little unsure":      {labels: "AB", verdict: unsure, want: "AaBbAa"},
		"numerics alone":       {labels: "AB", policy: gate.Policy{IgnoreSpeed: true}, want: "AaBb"},
		"a limit to prove":     {labels: "AB", policy: proof, verdict: unsure, want: "AaBbBbAaAaBbBbAa"},
		"a limit, and slower":  {labels: "ab", policy: proof, verdict: slower, want: strings.Repeat("=", 16)},
		"a limit, and faulty":  {labels: "AB", policy: proof, verdict: failed, want: "AaBb"},
		"runs that were asked": {labels: "AB", economy: &capture.Economy{KeepRuns: true}, verdict: failed, want: "AaaBbbbbAaa"},
		"starts likewise":      {labels: "AB", starts: 2, verdict: failed, want: "AaaBbbBbbAaa"},

		"alone, and quick to start": {labels: "A", startTime: quick, want: "AaAaAaAa"},
		"alone, and slow":           {labels: "A", startTime: slow, want: "Aaaaa"},

		"a budget for five runs": {labels: "AB", maxRuns: 5, economy: &capture.Economy{Budget: time.Hour}, want: "AaBbbAaaBbbAaaBb"},
		"the same with both up":  {labels: "A+B", maxRuns: 5, economy: &capture.Economy{Budget: time.Hour}, want: "AB====="},
		"one for four starts":    {labels: "AB", startTime: slow, economy: &capture.Economy{Budget: 4 * slow}, want: "AaBbbAaaBb"},
		"one for two":            {labels: "AB", startTime: slow, economy: &capture.Economy{Budget: 2 * slow}, want: "AaBb", wantWarned: "no time for run 2"},
		"no time to spare":       {labels: "AB", startTime: slow, economy: &capture.Economy{Budget: 1}, verdict: slower, want: "AaBb", wantWarned: "too short for what cannot be left out"},
		"a reference to come":    {labels: "A+B", verdict: unsure, reference: true, want: "AB" + strings.Repeat("=", 11) + "R"},
	} {
		plan := smallPlan()
		plan.Runs, plan.Starts, plan.MaxRuns, plan.Economy = 4, test.starts, test.maxRuns, test.economy
		if plan.Economy == nil {
			plan.Economy = &capture.Economy{}
		}
		s := assumed(t, plan, test.policy, test.labels)
		s.referenceToCome = test.reference
		_, steps := rehearse(s, test.startTime, always(test.verdict))
		var warned string
		for _, step := range steps {
			warned += step.warning
		}
		if got := courseOf(s, steps); got != test.want {
			t.Errorf("%s: it went %s, want %s", name, got, test.want)
		}
		if !strings.Contains(warned, test.wantWarned) || test.wantWarned == "" && warned != "" {
			t.Errorf("%s: it warned %q, want %q", name, warned, test.wantWarned)
		}
	}
}

func TestADefaultJobInAnyDoubtTakesAtMostTwiceItsDryRun(t *testing.T) {
	plan := New("", "", "").Plan
	plan.Economy = &capture.Economy{}
	levels := []cell{{"default", 1}, {"default", 4}}
	for _, labels := range []string{"AB", "A+B", "ab"} {
		for _, needsStarts := range []bool{false, true} {
			s := assumed(t, plan, gate.Policy{}, labels)
			var planned, taken Course
			_, steps := rehearse(s, slow, func(s state) standing {
				verdict := assumedVerdict(false)(s)
				verdict.wantsRuns, verdict.needsRuns, verdict.needsStarts = levels, levels, needsStarts
				return verdict
			})
			taken.add(s.workOf(steps))
			s.stages = plannedStages
			_, steps = rehearse(s, slow, assumedVerdict(false))
			planned.add(s.workOf(steps))
			if taken.Starts > 2*planned.Starts || taken.OutputTokens > 2*planned.OutputTokens || taken.OutputTokens <= planned.OutputTokens {
				t.Errorf("%s: planned %+v, and took %+v", labels, planned, taken)
			}
		}
	}
}

func TestTheNumericsAreToldOnceAndBeforeSpeedIsSettled(t *testing.T) {
	plan := smallPlan()
	plan.Runs, plan.Economy = 4, &capture.Economy{}
	for labels, want := range map[string]string{"AB": "AaBb", "A+B": "AB="} {
		verdict := slower
		verdict.numerics = "known"
		s := assumed(t, plan, gate.Policy{}, labels)
		_, steps := rehearse(s, slow, always(verdict))
		tells := func(each step) bool { return each.numerics != "" }
		at := slices.IndexFunc(steps, tells)
		if at < 0 || courseOf(s, steps[:at]) != want || slices.ContainsFunc(steps[at+1:], tells) {
			t.Errorf("%s: they were told at step %d of %s", labels, at, courseOf(s, steps))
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
		"noise is unknown":  {"ab", 128, doubt(record.Probe), "A rounding-probe 1, A followed 1, B followed 1"},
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
		s := assumed(t, plan, gate.Policy{}, map[bool]string{true: "A+B", false: "AB"}[verdict.located])
		_, steps := rehearse(s, slow, always(verdict))
		if last := steps[len(steps)-1]; viewsOf(s, steps) != want || last.early != verdict.located {
			t.Errorf("took %s, want %s; early: %t", viewsOf(s, steps), want, last.early)
		}
	}
}

// resumed begins a job again that has taken some steps.
func resumed(t *testing.T, plan capture.Plan, labels string, end state, steps []step) state {
	t.Helper()
	s := assumed(t, plan, gate.Policy{}, labels)
	for i, side := range s.sides {
		side.stored.Passes = slices.DeleteFunc(slices.Clone(end.sides[i].stored.Passes), func(pass record.Pass) bool {
			return !slices.ContainsFunc(steps, func(s step) bool { return slices.Contains(s.sides(), i) && s.pass == pass.PassKey })
		})
	}
	return s
}

func passesOf(steps []step) (passes []string) {
	for _, step := range steps {
		if step.do == take || step.do == pair {
			passes = append(passes, fmt.Sprint(step.sides(), step.pass))
		}
	}
	return passes
}

func TestAJobThatIsResumedAfterAnyStepTakesJustThePassesThatAreLeft(t *testing.T) {
	plan := smallPlan()
	plan.Economy = &capture.Economy{}
	for _, labels := range []string{"AB", "A+B"} {
		end, whole := rehearse(assumed(t, plan, gate.Policy{}, labels), slow, assumedVerdict(false))
		for done := range whole {
			_, rest := rehearse(resumed(t, plan, labels, end, whole[:done]), slow, assumedVerdict(false))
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
	s := resumed(t, plan, "AB", end, whole)
	_, rest := rehearse(s, slow, always(standing{}))
	if warned := slices.ContainsFunc(rest, func(s step) bool { return s.warning != "" }); len(courseOf(s, rest)) != len("AaBb") || warned {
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

func TestNextLeavesItsStateAsItWas(t *testing.T) {
	plan := smallPlan()
	plan.Economy = &capture.Economy{}
	s := assumed(t, plan, gate.Policy{}, "AB")
	_, first := rehearse(s, slow, always(slower))
	if _, again := rehearse(s, slow, always(slower)); courseOf(s, first) != courseOf(s, again) || !slices.Equal(passesOf(first), passesOf(again)) {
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
