package capture

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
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

func smallPlan() Plan {
	return Plan{
		Source:      workload.Source{PromptTokens: []int{8}, Count: 2, MaxTokens: 2},
		TopLogprobs: 10, Levels: []int{2}, Runs: 2, Follow: true, FollowBudget: 2,
	}
}

// engines makes a target for each letter. Managed ones share a port, so no two can be up at once.
func engines(t *testing.T, managed bool, labels string) (targets []Target) {
	t.Helper()
	address := loopback.FreeAddress(t)
	for label := range strings.SplitSeq(labels, "") {
		target := Target{Label: label, Dir: filepath.Join(t.TempDir(), label), URL: address}
		if managed {
			target.Command = fmt.Sprintf("%s=%s '%s'", serveAt, target.URL, must(os.Executable()))
		} else {
			server := must(engine.Start(engine.Config{}))
			t.Cleanup(func() { server.Close() })
			target.URL = server.URL()
		}
		targets = append(targets, target)
	}
	return targets
}

func TestThreeSidesTakeTurnsAndFollowTheFirst(t *testing.T) {
	for _, managed := range []bool{false, true} {
		plan, targets := smallPlan(), engines(t, managed, "ABC")
		var timed string
		var remaining []int
		plan.Progress = func(state Progress) {
			if state.Finished {
				remaining = append(remaining, state.PassesRemaining)
			}
			if state.Finished && state.Pass.View == record.Timed {
				timed += state.Label
			}
		}
		if err := inTurns(t.Context(), plan, targets, nil); err != nil {
			t.Fatal(err)
		}
		// Each side has two runs, four leads and a followed pass.
		countdown := []int{20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0}
		if timed != "ABCCBA" || !slices.Equal(remaining, countdown) {
			t.Errorf("managed %t: the runs went %s, with %v remaining", managed, timed, remaining)
		}
		first := must(record.Open(targets[0].Dir))
		for i, target := range targets {
			stored, follows := must(record.Open(target.Dir)), []string{"", first.ID, first.ID}[i]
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

func TestEachLesserServerRestartsTheCaptureWithOneReviewAndOneReadOfAPipe(t *testing.T) {
	plan, targets := smallPlan(), engines(t, true, "ABC")
	plan.Runs, plan.Source.File = 1, pipeOf(t, "Once upon\n")
	targets[1].ExtraBody, targets[2].ExtraBody = []byte(`{"logprobs":7}`), []byte(`{"logprobs":5}`)
	reviews, restarts := 0, 0
	plan.Review = func([]record.Request, []int) error { reviews++; return nil }
	plan.Progress = func(state Progress) { restarts += strings.Count(state.Warning, "starting over") }
	if err := inTurns(t.Context(), plan, targets, nil); err != nil || reviews != 1 || restarts != 2 {
		t.Fatalf("%d reviews and %d restarts, then %v", reviews, restarts, err)
	}
	for _, target := range targets {
		stored := must(record.Open(target.Dir))
		if got := stored.Workload; !stored.Complete || got.TopLogprobs != 5 || len(got.Phases) != 2 {
			t.Errorf("%s is complete: %t, with %+v", target.Label, stored.Complete, got)
		}
	}
}

func TestReviewGetsTheRealLevelsBeforeAnythingHappens(t *testing.T) {
	baseline := engines(t, false, "A")[0]
	if err := One(t.Context(), smallPlan(), baseline); err != nil {
		t.Fatal(err)
	}
	three, thorough := workload.Source{Count: 3}, workload.Source{Suites: []string{"thorough"}, Count: 3}
	for want, plan := range map[string]Plan{
		"16 at [2 16]": {Source: thorough, Levels: []int{16, 2, 16}},
		"8 at [1 3 8]": {Source: thorough},
		"4 at [1 4]":   {Source: three},
		"2 at [2]":     {Source: three, Levels: []int{16}, Baseline: baseline.Dir},
	} {
		dir := t.TempDir()
		target := Target{Dir: filepath.Join(dir, "out"), URL: "127.0.0.1:1", Command: "touch " + dir + "/started"}
		refusal, got := errors.New("refused"), ""
		plan.Runs = 1
		plan.Review = func(requests []record.Request, levels []int) error {
			got = fmt.Sprint(len(requests), " at ", levels)
			if files := must(os.ReadDir(dir)); len(files) > 0 {
				t.Errorf("%v came before the review", files)
			}
			return refusal
		}
		if err := One(t.Context(), plan, target); !errors.Is(err, refusal) || got != want {
			t.Errorf("reviewed %s, want %s; then %v", got, want, err)
		}
	}
}
