package locate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/capture/workload"
	"github.com/inferpair/inferpair/compare/job"
)

// servers is the state of the two servers. At most one is up, and it stays up from one capture to the next, since each
// workload is chosen by the answers to the last.
type servers struct {
	budget
	byRole map[record.Role]*server.Server
	up     *server.Server // nil while neither is

	used    bool // a capture has been taken since the last start
	crashed bool // the server has died since then
	aged    bool // the patched server has been sent the requests that the fault needs first
	served  int  // requests since the last start, or somewhat more
	folders int  // made so far for captures
}

// probeRequests is at least as many as a capture sends to find out what a server supports. It does not count those.
const probeRequests = 32

// openServers refuses what `inferpair run` would refuse before it starts anything.
func (s *searcher) openServers() (err error) {
	s.Job.Policy.Limits, s.Job.Reference = nil, server.Target{} // a case must fail by its own requests
	s.Job.Stock.Role, s.Job.Stock.Dir = record.Stock, s.newFolder()
	s.Job.Patched.Role, s.Job.Patched.Dir = record.Patched, s.newFolder()
	s.Job.Plan.Secrets = server.Secrets([]server.Target{s.Job.Stock, s.Job.Patched}, nil)
	check := s.Job
	if check.Plan, err = s.planOf(standAlone(s.current().requests), s.current().level); err != nil {
		return err
	} else if err := check.Check(); err != nil {
		return err
	}
	s.byRole, s.startTime = map[record.Role]*server.Server{}, map[record.Role]time.Duration{}
	for target, stored := range map[*server.Target]*record.Capture{&s.Job.Stock: s.Stock, &s.Job.Patched: s.Patched} {
		if s.byRole[target.Role], err = server.New(*target, check.Plan.ServerOptions()); err != nil {
			return err
		} else if target.Managed() {
			s.startTime[target.Role] = longestStart(stored)
		}
	}
	return nil
}

// start brings up a turn's server afresh, in the time that the later starts leave. The caller must stop it, even after
// an error.
func (s *searcher) start(ctx context.Context, t turn) error {
	ctx, cancel := s.timeFor(ctx, t, 1)
	defer cancel()
	next, began := s.byRole[t.role], time.Now()
	if next.Target.Managed() {
		s.Say("starting the " + next.Target.Label + " server")
	}
	err := s.stop(ctx)
	if err == nil {
		s.up, err = next, next.OpenSensors(ctx)
	}
	if err == nil {
		err = next.Start(ctx, 1)
	}
	if err == nil {
		err = next.Probe(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.startTime[t.role], s.crashed, s.aged, s.served = time.Since(began), false, false, 0
	return err
}

// stop ends the server that is up, if any, and checks its log.
func (s *servers) stop(ctx context.Context) error {
	up, used := s.up, s.used
	if s.up, s.used = nil, false; up == nil {
		return nil
	}
	if err := errors.Join(up.Stop(ctx), up.Close()); err != nil || !used {
		return err
	}
	_, err := up.Target.CheckLog(up.Began)
	return err
}

// captureUp captures the server that is up, as one that was already running.
func (s *searcher) captureUp(ctx context.Context, plan capture.Plan, dir string) error {
	running := s.up.Target
	running.Dir, running.Command, running.StopCommand = dir, "", ""
	running.LogMustMatch, running.LogMustNotMatch = nil, nil
	// The command line may hold the credentials of either server.
	plan.Invocation = server.ShownArguments(plan.Invocation, s.byRole[record.Stock], s.byRole[record.Patched])
	plan.Brief = true
	err := job.Job{Plan: plan}.Capture(ctx, running)
	if s.used = s.used || err == nil; ctx.Err() != nil || !s.up.Launched() {
		return err
	}
	// The capture could not see how the server's process ended.
	account := s.up.Death()
	if account == "" && err != nil {
		account = s.up.Outage(ctx)
	}
	if account == "" || ctx.Err() != nil {
		return err
	}
	writer, err := record.NewWriter(dir, true)
	if err != nil {
		return err
	}
	defer writer.Close()
	return capture.RecordCrash(writer, running.Label, account)
}

// readyPatched starts the patched server again if the last trial killed it. Where the fault shows only after some
// requests, it sends so many, once for each start.
func (s *searcher) readyPatched(ctx context.Context, filler record.Request, level int) error {
	if s.crashed {
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < s.startTime[record.Patched] {
			return context.DeadlineExceeded
		}
		if err := s.start(ctx, confirming); err != nil {
			return err
		}
	}
	if s.aged || !s.needsAge() {
		return nil
	}
	s.Say(fmt.Sprintf("sending the %d requests after which it goes wrong", s.warmup))
	plan, err := s.planOf(standAlone(cold([]record.Request{filler})), level)
	if err != nil {
		return err
	}
	s.aged, plan.Warmup = true, s.warmup
	_, err = s.capture(ctx, plan)
	return err
}

func (s *searcher) needsAge() bool { return s.warmup > s.Stock.Schedule.Warmup }

// plan is the user's plan, cut down to one run of free answers.
func (s *searcher) plan() capture.Plan {
	plan, stored := s.Job.Plan, s.Stock.Workload
	plan.API, plan.TopLogprobs, plan.Wave = stored.API, stored.TopLogprobs, s.Stock.Schedule.Wave
	plan.Traffic, plan.Economy = workload.Traffic{}, nil
	plan.Runs, plan.MaxRuns, plan.Starts, plan.Warmup, plan.ExtraPrompts = 1, 0, 1, 0, 0
	plan.Follow, plan.PromptScoring, plan.RoundingProbe, plan.Behaviour = false, false, false, false
	plan.TimeWithoutLogprobs, plan.CoolDownCelsius, plan.IgnoreSpeed = false, 0, speedIgnored
	return plan
}

const speedIgnored = "a case is about the numerics"

// planOf is that plan for some requests.
func (s *searcher) planOf(requests []record.Request, level int) (capture.Plan, error) {
	plan := s.plan()
	plan.Source = workload.Source{File: s.newFolder() + ".jsonl", MaxTokens: 1, Seed: s.Stock.Workload.Seed}
	plan.Levels = []int{level}
	return plan, writeRequests(plan.Source.File, requests)
}

// capture runs a plan on the server that is up. After an error, the capture holds the passes that were finished, and
// is nil if there are none.
func (s *searcher) capture(ctx context.Context, plan capture.Plan) (*record.Capture, error) {
	dir := s.newFolder()
	err := s.captureUp(ctx, plan, dir)
	s.crashed = s.crashed || isCrash(err)
	taken, openErr := record.Open(dir)
	if openErr != nil {
		return nil, cmp.Or(err, openErr)
	}
	last := 0
	for i := range taken.Passes {
		err = errors.Join(err, taken.EachResponse(&taken.Passes[i], func(response *record.Response) error {
			last = max(last, response.Sequence)
			return nil
		}))
	}
	s.served += last + probeRequests
	return taken, err
}

// ask has the server that is up answer sets of requests, in their order, and adds what it says to its answers.
func (s *searcher) ask(ctx context.Context, known *answers, sets [][]record.Request, level, runs int) error {
	var requests []record.Request
	for i, set := range sets {
		for _, request := range standAlone(set) {
			request.Phase = "set-" + strconv.Itoa(i+1)
			request.ID = request.Phase + "/" + request.ID
			requests = append(requests, request)
		}
	}
	if len(requests) == 0 {
		return nil
	}
	plan, err := s.planOf(requests, level)
	if err != nil {
		return err
	}
	plan.Runs, plan.PromptScoring = runs, s.scoring && known == s.stock
	taken, err := s.capture(ctx, plan)
	if taken == nil {
		return err
	}
	return errors.Join(err, known.learn(taken, record.PassKey{Level: level}, runs))
}

func (s *searcher) newFolder() string {
	s.folders++
	return filepath.Join(s.scratch, strconv.Itoa(s.folders))
}

func writeRequests(path string, requests []record.Request) error {
	var text strings.Builder
	_ = workload.Write(&text, requests) // a builder takes every write
	if err := os.WriteFile(path, []byte(text.String()), 0o666); err != nil {
		return fmt.Errorf("cannot write the case: %w", err)
	}
	return nil
}
