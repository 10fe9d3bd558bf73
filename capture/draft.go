package capture

import (
	"errors"
	"fmt"
	"slices"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/internal/trials"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/capture/workload"
)

// defaultLevels are used where neither the plan nor a suite names any.
var defaultLevels = []int{1, 4}

// Draft is all that can be known of some captures without a server.
type Draft struct {
	// Plan has the levels that will be used, and a baseline's settings in place of its own.
	Plan Plan
	// Requests are those of every phase, with the copies that fill high levels. Unless they come from a baseline, no
	// server has shaped them yet: generated prompts are text and not token ids, and the suites assume a context.
	Requests []record.Request

	targets  []server.Target
	baseline *record.Capture // nil unless the plan names one
	// These two build the workload's phases, once the servers are known. They are nil with a baseline.
	build   func(maxContext int, tokenize workload.Tokenizer) (workload.Set, error)
	traffic func(own workload.Set, tokenize workload.Tokenizer) ([]workload.Set, error)
	// namedLevels says that the plan gave the concurrencies, and not a suite.
	namedLevels bool
	// lesser holds, by capture folder, the servers that turned out to support less than an earlier workload asked.
	lesser map[string]record.Server
}

// NewDraft checks a plan for any number of servers. The others follow the first one's tokens, unless the plan names a
// baseline. It starts nothing and writes nothing.
func NewDraft(plan Plan, targets ...server.Target) (*Draft, error) {
	if err := plan.validate(); err != nil {
		return nil, err
	}
	plan.Source.KeepPrefill = plan.Source.KeepPrefill || slices.ContainsFunc(targets, continuesLastTurn)
	d := &Draft{Plan: plan, targets: targets, lesser: map[string]record.Server{}}
	read := d.readSource
	if plan.Baseline != "" {
		read = d.readBaseline
	}
	if err := read(); err != nil {
		return nil, err
	}
	d.Plan.Secrets = slices.Concat(plan.Secrets, server.Secrets(targets, d.Requests))
	for _, target := range targets {
		if err := d.checkTarget(target); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *Draft) checkTarget(target server.Target) error {
	if target.Role == record.Reference && d.baseline == nil {
		return errors.New("a reference scores stock's tokens, so give stock's capture with --baseline")
	}
	if err := checkNoMarks(target, d.Requests); err != nil || d.baseline == nil {
		return err
	}
	return target.CheckBaselineLogs(d.baseline)
}

// continuesLastTurn says that every chat asks the server to continue its last turn, which must then be kept.
func continuesLastTurn(target server.Target) bool {
	var body struct {
		Continue bool `json:"continue_final_message"`
	}
	return json.Unmarshal(target.ExtraBody, &body) == nil && body.Continue
}

// readSource builds the requests as far as it can without a server.
func (d *Draft) readSource() error {
	plan := &d.Plan
	d.build, d.traffic = workload.Prepare(plan.Source), plan.Traffic.Prepare(plan.Source)
	set, err := d.build(maxContext(plan.Source, nil), nil)
	if err != nil {
		return err
	}
	for _, note := range set.FileNotes { // said now, since a file that was misread is not worth a server's start
		d.report(Progress{Note: note})
	}
	d.namedLevels = len(plan.Levels) > 0
	for _, levels := range [][]int{plan.Levels, set.Levels, defaultLevels} {
		if len(levels) > 0 {
			plan.Levels = slices.Compact(slices.Sorted(slices.Values(levels)))
			break
		}
	}
	plan.TimeWithoutLogprobs = plan.TimeWithoutLogprobs && plan.TopLogprobs > 0
	d.splitSupplements(&set, nil) // which of them are sent depends on the servers
	_, err = d.traffic(set, nil)
	d.Requests = WithFillers(set.Requests, set.Phases, slices.Max(plan.Levels))
	return err
}

func (d *Draft) readBaseline() (err error) {
	plan := &d.Plan
	if d.baseline, err = record.Open(plan.Baseline); err != nil {
		return fmt.Errorf("--baseline: %w", err)
	}
	if canBeFinished := plan.Again && d.targets[0].URL != ""; !d.baseline.Complete && !canBeFinished {
		return fmt.Errorf("the baseline %s is incomplete; finish it with --resume first", d.baseline.Dir)
	}
	if err := checkBaselineTraffic(d.Plan, d.baseline); err != nil {
		return err
	}
	if d.Requests, err = d.baseline.ReadRequests(); err != nil {
		return err
	}
	if err := restoreCredentials(d.Requests, plan.Source); err != nil {
		return err
	}
	stored := d.baseline.Schedule
	if len(d.targets) == 1 { // without stock, more runs than it has would prove nothing more
		plan.Runs, plan.MaxRuns, plan.Starts = stored.Runs, 0, min(plan.Starts, stored.Runs)
	}
	plan.TopLogprobs, plan.Levels = d.baseline.Workload.TopLogprobs, stored.Levels
	plan.Warmup, plan.Wave, plan.TimeWithoutLogprobs = stored.Warmup, stored.Wave, !stored.TimingLogprobs
	if plan.Quick && !stored.Quick {
		return fmt.Errorf("--quick needs stock's answers to a workload of its own, and %s has the full one; "+
			"leave it out, since a failure ends the run early anyway", d.baseline.Dir)
	}
	plan.IgnoreSpeed, plan.Quick = "", stored.Quick
	if !d.baseline.Complete {
		return nil
	}
	// Scored positions are compared with stock's scored ones, so there must be some.
	plan.PromptScoring = plan.PromptScoring && slices.Contains(stored.Forced, record.Scored)
	// Likewise, the behaviour stage is of no use unless stock had the same trials.
	plan.Behaviour = plan.Behaviour && d.baseline.Behaviour == trials.Fingerprint(d.baseline.Workload.Seed)
	return validateLevels(stored.Levels)
}

// StartOver handles the error of a session that has been closed. The workload is settled before the later managed
// servers are first started. If one of them has turned out to do less, StartOver discards the starts so far and
// returns nil, and the next session settles a workload that suits it. A resumed capture and a baseline are bound to
// their workload. Any other error is returned as it is.
func (d *Draft) StartOver(err error) error {
	lesser, found := errors.AsType[*lesserServerError](err)
	if !found || !lesser.unforeseen || d.Plan.Resume || d.Plan.Again || d.baseline != nil {
		return err
	}
	for _, target := range d.targets {
		writer, err := record.NewWriter(target.Dir, true)
		if err != nil {
			return err
		}
		if err := errors.Join(writer.Discard(), writer.Close()); err != nil {
			return err
		}
	}
	d.lesser[lesser.dir] = lesser.server
	d.warn("%s; starting over with a workload that every server supports", lesser.lack)
	return nil
}

func (d *Draft) report(progress Progress) {
	if d.Plan.Progress != nil {
		d.Plan.Progress(progress)
	}
}

func (d *Draft) warn(format string, args ...any) {
	d.report(Progress{Warning: fmt.Sprintf(format, args...)})
}
