package capture

import (
	"errors"
	"fmt"
	"slices"
	"time"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

// defaultLevels are used where neither the plan nor a suite names any.
var defaultLevels = []int{1, 4}

// draft makes a session that knows all that can be known without a server, and has the caller review it.
// It starts nothing and writes nothing.
func draft(plan Plan, targets []Target) (*session, error) {
	if err := plan.validate(); err != nil {
		return nil, err
	}
	plan.Source.KeepPrefill = plan.Source.KeepPrefill || slices.ContainsFunc(targets, continuesLastTurn)
	s := &session{plan: plan, seen: map[string]record.Server{}, began: time.Now(), clock: newClock()}
	requests, err := s.draftRequests()
	if err != nil {
		return nil, err
	}
	s.secrets = secretsOf(targets, requests)
	for _, target := range targets {
		if target.Role == record.Reference && plan.Baseline == "" {
			return nil, errors.New("a reference scores stock's tokens, so give stock's capture with --baseline")
		}
		if err := checkNoMarks(target, requests); err != nil {
			return nil, err
		}
		if s.teacher != nil {
			if err := checkBaselineLogs(s.teacher, target.LogMustMatch); err != nil {
				return nil, err
			}
		}
	}
	if plan.Review != nil {
		err = plan.Review(slices.Clone(requests), slices.Clone(s.plan.Levels))
	}
	return s, err
}

// continuesLastTurn says that every chat asks the server to continue its last turn, which must then be kept.
func continuesLastTurn(target Target) bool {
	var body struct {
		Continue bool `json:"continue_final_message"`
	}
	return json.Unmarshal(target.ExtraBody, &body) == nil && body.Continue
}

// draftRequests builds the requests as far as it can without a server, and fixes the schedule.
func (s *session) draftRequests() ([]record.Request, error) {
	if s.plan.Baseline != "" {
		err := s.adoptBaseline()
		return s.requests, err
	}
	s.build, s.traffic = workload.Prepare(s.plan.Source), s.plan.Traffic.Prepare(s.plan.Source)
	set, err := s.build(s.maxContext(nil), nil)
	if err != nil {
		return nil, err
	}
	for _, note := range set.FileNotes { // said now, since a file that was misread is not worth a server's start
		s.report(Progress{Note: note})
	}
	s.namedLevels = len(s.plan.Levels) > 0
	for _, levels := range [][]int{s.plan.Levels, set.Levels, defaultLevels} {
		if len(levels) > 0 {
			s.plan.Levels = slices.Compact(slices.Sorted(slices.Values(levels)))
			break
		}
	}
	s.schedule = record.Schedule{
		Levels: s.plan.Levels, Runs: s.plan.Runs, Looks: len(looks(s.plan)), Warmup: s.plan.Warmup, Wave: s.plan.Wave,
		TimingLogprobs: !s.plan.TimeWithoutLogprobs || s.plan.TopLogprobs == 0, IgnoreSpeed: s.plan.IgnoreSpeed,
	}
	s.splitSupplements(&set, nil) // which of them are sent depends on the servers
	_, err = s.traffic(set, nil)
	return withFillers(set, s.highestStreams()), err
}

func (s *session) adoptBaseline() error {
	baseline, err := record.Open(s.plan.Baseline)
	if err != nil {
		return fmt.Errorf("--baseline: %w", err)
	}
	if !baseline.Complete {
		return fmt.Errorf("the baseline %s is incomplete; finish it with --resume first", baseline.Dir)
	}
	if err := checkBaselineTraffic(s.plan, baseline); err != nil {
		return err
	}
	if s.requests, err = baseline.ReadRequests(); err != nil {
		return err
	}
	if err := restoreCredentials(s.requests, s.plan.Source); err != nil {
		return err
	}
	s.teacher, s.workload = baseline, baseline.Workload
	stored := baseline.Schedule
	s.plan.Runs, s.plan.MaxRuns, s.plan.Starts = stored.Runs, 0, min(s.plan.Starts, stored.Runs)
	s.plan.TopLogprobs, s.plan.Levels = s.workload.TopLogprobs, stored.Levels
	// Scored positions are compared with stock's scored ones, so there must be some.
	s.plan.PromptScoring = s.plan.PromptScoring && slices.Contains(stored.Forced, record.Scored)
	s.schedule = record.Schedule{
		Levels: stored.Levels, Runs: stored.Runs, Looks: 1, Warmup: stored.Warmup, Wave: stored.Wave,
		TimingLogprobs: stored.TimingLogprobs,
	}
	return validateLevels(stored.Levels)
}
