package job

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/capture/workload"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/fixtures/engine"
	"github.com/inferpair/inferpair/fixtures/loopback"
)

const serveAt = "INFERPAIR_TEST_SERVE_AT"

// TestMain lets the test binary stand in for a managed server.
func TestMain(m *testing.M) {
	address := os.Getenv(serveAt)
	if address == "" {
		os.Exit(m.Run())
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	if _, err := engine.Start(engine.Config{Address: address}); err != nil {
		panic(err)
	}
	<-stop
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func smallPlan() capture.Plan {
	return capture.Plan{
		Source:      workload.Source{PromptTokens: []int{8}, Count: 2, MaxTokens: 2},
		TopLogprobs: 10, Levels: []int{2}, Runs: 2, Follow: true, FollowBudget: 2,
	}
}

// engines makes a target for each letter. Managed ones share a port, so no two can be up at once.
func engines(t *testing.T, managed bool, labels string) (targets []server.Target) {
	t.Helper()
	address := loopback.FreeAddress(t)
	for label := range strings.SplitSeq(labels, "") {
		target := server.Target{Label: label, Dir: filepath.Join(t.TempDir(), label), URL: address}
		if managed {
			target.Command = fmt.Sprintf("%s=%s '%s'", serveAt, target.URL, must(os.Executable()))
		} else {
			started := must(engine.Start(engine.Config{}))
			t.Cleanup(func() { started.Close() })
			target.URL = started.URL()
		}
		targets = append(targets, target)
	}
	return targets
}

// captured runs the loop under one verdict, and gives the starts as capitals and the timed runs as small letters.
func captured(t *testing.T, plan capture.Plan, verdict standing, targets ...server.Target) (course string) {
	t.Helper()
	show := plan.Progress
	plan.Progress = func(state capture.Progress) {
		if state.Activity == "starting the server" {
			course += state.Label
		} else if state.Finished && state.Pass.View == record.Timed {
			course += strings.ToLower(state.Label)
		}
		if show != nil {
			show(state)
		}
	}
	l := &loop{plan: plan, judge: func() (standing, error) { return verdict, nil }}
	if err := l.run(t.Context(), must(l.draft(targets...))); err != nil {
		t.Fatal(err)
	}
	return course
}

func TestTheSidesTakeTurnsAndFollowTheFirst(t *testing.T) {
	t.Parallel()
	for managed, want := range map[bool]string{false: "abab", true: "AaBbBbAa"} {
		plan, targets := smallPlan(), engines(t, managed, "AB")
		var left []time.Duration
		plan.Progress = func(state capture.Progress) {
			if state.Finished {
				left = append(left, state.Left)
			}
		}
		twins := standing{doubts: []record.Doubt{{View: record.Twin, Phase: "synthetic", Level: 2}}}
		// Each side has two runs, four leads and a followed pass, and only after the last is no time left.
		if got := captured(t, plan, twins, targets...); got != want || slices.Index(left, 0) != 13 || len(left) != 14 {
			t.Errorf("managed %t: it went %s, with %v left", managed, got, left)
		}
		first := must(record.Open(targets[0].Dir))
		for i, target := range targets {
			stored, follows := must(record.Open(target.Dir)), []string{"", first.ID}[i]
			if schedule := stored.Schedule; !stored.Complete || schedule.Baseline != follows ||
				schedule.Pairing == "" || schedule.Pairing != first.Schedule.Pairing {
				t.Errorf("managed %t: %s is complete: %t, with %+v", managed, target.Label, stored.Complete, schedule)
			}
		}
	}
}

// pipeOf is a request file that can be read only once.
func pipeOf(t *testing.T, text string) string {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	t.Cleanup(func() { reader.Close() })
	must(writer.WriteString(text))
	return fmt.Sprintf("/dev/fd/%d", reader.Fd())
}

func TestALesserServerRestartsTheCaptureWithOneReadOfAPipe(t *testing.T) {
	t.Parallel()
	plan, targets := smallPlan(), engines(t, true, "AB")
	plan.Runs, plan.Source.File = 1, pipeOf(t, "Once upon\n")
	targets[1].ExtraBody = []byte(`{"logprobs":5}`)
	restarts := 0
	plan.Progress = func(state capture.Progress) { restarts += strings.Count(state.Warning, "starting over") }
	if captured(t, plan, standing{}, targets...); restarts != 1 {
		t.Fatalf("%d restarts", restarts)
	}
	for _, target := range targets {
		stored := must(record.Open(target.Dir))
		if got := stored.Workload; !stored.Complete || got.TopLogprobs != 5 || len(got.Phases) != 2 {
			t.Errorf("%s is complete: %t, with %+v", target.Label, stored.Complete, got)
		}
	}
}

func TestADraftHasTheRealLevelsBeforeAnythingHappens(t *testing.T) {
	t.Parallel()
	baseline := engines(t, false, "A")[0]
	captured(t, smallPlan(), standing{}, baseline)
	three, thorough := workload.Source{Count: 3}, workload.Source{Suites: []string{"thorough"}, Count: 3}
	for want, plan := range map[string]capture.Plan{
		"16 at [2 16]": {Source: thorough, Levels: []int{16, 2, 16}},
		"8 at [1 3 8]": {Source: thorough},
		"4 at [1 4]":   {Source: three},
		"2 at [2]":     {Source: three, Levels: []int{16}, Baseline: baseline.Dir},
	} {
		dir := t.TempDir()
		target := server.Target{Dir: filepath.Join(dir, "out"), URL: "127.0.0.1:1", Command: "touch " + dir + "/started"}
		plan.Runs = 1
		draft := must(capture.NewDraft(plan, target))
		if got := fmt.Sprint(len(draft.Requests), " at ", draft.Plan.Levels); got != want || len(must(os.ReadDir(dir))) > 0 {
			t.Errorf("drafted %s, want %s; and wrote %v", got, want, must(os.ReadDir(dir)))
		}
	}
}

func TestFinishedCapturesAreCompleteAndAreOnlyStartedAgain(t *testing.T) {
	t.Parallel()
	plan, targets := smallPlan(), engines(t, true, "AB")
	plan.MaxRuns, plan.Economy = 3, &capture.Economy{Budget: time.Hour}
	if got := captured(t, plan, standing{}, targets...); got != "AaBbbAaaBb" {
		t.Errorf("it went %s", got)
	}
	for _, target := range targets {
		if !must(record.Open(target.Dir)).Complete {
			t.Errorf("%s is incomplete", target.Label)
		}
	}
	plan.Resume = true
	if again := captured(t, plan, standing{}, targets...); again != "AB" { // each shows that it is the same build
		t.Errorf("resuming the finished captures went %s", again)
	}
}

func TestASlowBaselineTakesOneStartAndRunsWhileALossIsInDoubt(t *testing.T) {
	t.Parallel()
	plan, stock := smallPlan(), engines(t, false, "A")[0]
	captured(t, plan, standing{}, stock)
	plan.Baseline, plan.Economy = stock.Dir, &capture.Economy{}
	unproven := slower
	unproven.unproven = true
	for want, verdict := range map[string]standing{"Bb": {failed: true, located: true}, "Bbb": slower, "Bb ": unproven} {
		s := assumed(t, plan, gate.Policy{}, "B")
		if end, steps := rehearse(s, slow, always(verdict)); courseOf(s, steps) != strings.TrimSpace(want) || end.early {
			t.Errorf("it went %s, want %s and a complete capture", courseOf(s, steps), want)
		}
	}
}

func TestACaptureThatWasStoppedEarlyIsIncompleteUntilItIsResumed(t *testing.T) {
	t.Parallel()
	plan, targets := smallPlan(), engines(t, true, "AB")
	plan.MaxRuns, plan.Economy = 2, &capture.Economy{Budget: time.Hour}
	captured(t, plan, standing{failed: true, located: true}, targets...)
	followed := func(pass record.Pass) bool { return pass.View == record.Followed }
	stock, patched := must(record.Open(targets[0].Dir)), must(record.Open(targets[1].Dir))
	if !stock.Complete || patched.Complete || !patched.Stopped || slices.ContainsFunc(patched.Passes, followed) {
		t.Errorf("stock is complete: %t; patched is %+v", stock.Complete, patched.Manifest)
	}
	plan.Resume = true
	captured(t, plan, standing{}, targets...)
	if patched = must(record.Open(targets[1].Dir)); !patched.Complete || patched.Stopped ||
		!slices.ContainsFunc(patched.Passes, followed) || patched.Schedule.Runs != 2 {
		t.Errorf("patched is %+v", patched.Manifest)
	}
}

func TestMaxRunsDoublesTheRunsWhileUndecided(t *testing.T) {
	t.Parallel()
	for doubtedRuns, want := range map[int]int{0: 1, 1: 2, 2: 4, 9: 6} {
		plan, targets := smallPlan(), engines(t, false, "AB")
		plan.Runs, plan.MaxRuns, plan.TimeWithoutLogprobs = 1, 6, true
		l := &loop{plan: plan}
		l.judge = func() (standing, error) {
			if l.state.patched().stored.RunsOf(record.Timed, record.PassKey{Phase: "synthetic", Level: 2}) > doubtedRuns {
				return standing{}, nil
			}
			return unsure, nil
		}
		if err := l.run(t.Context(), must(l.draft(targets...))); err != nil {
			t.Fatal(err)
		}
		stored := must(record.Open(targets[1].Dir))
		lastFree := record.PassKey{View: record.Untimed, Phase: "synthetic", Level: 2, Run: 1}
		if stored.Schedule.Runs != want || stored.Schedule.Looks != 4 || !stored.Complete || stored.Pass(lastFree) == nil {
			t.Errorf("want %d runs, got %+v", want, stored.Schedule)
		}
	}
}
