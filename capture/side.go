package capture

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/inferpair/inferpair/capture/internal/wire"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/telemetry"
)

// side is one server and its capture.
type side struct {
	session *session
	target  Target
	client  *wire.Client
	monitor *telemetry.Monitor
	writer  *record.Writer

	server   *record.Server  // nil while a managed server is down
	process  *managedServer  // likewise
	identity record.Identity // of the latest start
	began    record.Start
	foreseen bool // the workload was settled with this server in mind
	checked  bool // the workload was found to suit the server
	warmed   map[int]bool

	storedWords map[int32]bool
	logChecked  map[int]bool // by start
	forecasts   map[record.PassKey]Amount

	mu         sync.Mutex // also guards the capture's notes
	sequence   int
	unrecorded []record.Response // failures for the pass in hand
	tokenised  map[string][]int32
}

func newClient(plan Plan, target Target, secrets []string) (*wire.Client, error) {
	return wire.New(wire.Options{
		URL: target.URL, Dialect: target.Dialect, Model: target.Model, APIKey: target.APIKey, Headers: target.Headers,
		ExtraBody: target.ExtraBody, CAFile: target.CAFile, Proxy: target.Proxy, Timeout: plan.Timeout,
		Secrets: secrets,
	})
}

// newSide leaves the side without a capture.
func newSide(session *session, target Target) (*side, error) {
	s := &side{
		session: session, target: target,
		tokenised: map[string][]int32{}, storedWords: map[int32]bool{}, logChecked: map[int]bool{},
		forecasts: map[record.PassKey]Amount{},
	}
	if !s.managed() && (target.LogMustMatch != nil || target.StopCommand != "") {
		return nil, fmt.Errorf("--patched-expect and stop commands need a server that inferpair starts; "+
			"give the %s server's command", target.Label)
	}
	var err error
	if s.client, err = newClient(session.plan, target, session.secrets); err != nil {
		return nil, fmt.Errorf("the %s server: %w", target.Label, err)
	}
	return s, nil
}

func (s *side) close() error {
	err := s.stop(context.Background(), false)
	if s.monitor != nil {
		err = errors.Join(err, s.monitor.Close())
	}
	return errors.Join(err, s.writer.Close())
}

func (s *side) managed() bool { return s.target.Command != "" }

func (s *side) isTeacher() bool { return s.session.teacher == &s.writer.Capture }

// has reports whether a pass is already in the capture, whole.
func (s *side) has(key record.PassKey) bool {
	pass := s.writer.Pass(key)
	return pass != nil && !pass.Cut
}

func (s *side) probe(ctx context.Context) error {
	if !s.managed() {
		s.began = record.Start{Began: time.Now().UTC()}
		s.watchListener()
		s.noteVRAM(ctx, nil)
	}
	if s.begun() {
		s.client.ContinueFrom(s.writer.Server)
	} else if s.session.plan.Baseline != "" && !s.isReference() {
		s.client.ContinueFrom(s.session.teacher.Server)
	}
	server, err := s.client.Probe(ctx, s.session.plan.TopLogprobs)
	if err != nil {
		return fmt.Errorf("the %s server: %w", s.target.Label, err)
	}
	s.setServer(server)
	return nil
}

// setServer completes what probing found with how the server was reached.
func (s *side) setServer(server record.Server) {
	server.URL, server.Model = s.client.URL(), shownModel(server.Model)
	server.Command, server.StopCommand = s.shownCommand(s.target.Command), s.shownCommand(s.target.StopCommand)
	server.ExtraBody = s.shownJSON(string(s.target.ExtraBody))
	s.server = &server
}

// take runs the next pass of the queue, whose first turn must be this side's.
func (s *side) take(ctx context.Context, queue []turn) error {
	session, key := s.session, queue[0].passes[0]
	// A managed server needs the others stopped before it can start. One that is already running does not, but they are
	// still stopped for its timed runs, unless the design is saving starts.
	for _, other := range session.sides {
		if other != s && (s.managed() || key.View == record.Timed && !session.design.economical) {
			if err := other.rest(ctx); err != nil {
				return err
			}
		}
	}
	session.lookAhead(nil, queue)
	if err := s.bringUp(ctx); err != nil {
		return err
	}
	queue[0].passes = queue[0].passes[1:]
	session.lookAhead([]turn{{side: s, passes: []record.PassKey{key}}}, queue)
	return s.runPass(ctx, key)
}

// bringUp starts a managed server that is down.
func (s *side) bringUp(ctx context.Context) error {
	if s.server != nil {
		return nil
	}
	if err := s.start(ctx); err != nil {
		return err
	}
	return s.admit(ctx)
}

// endTurn makes sure that a managed server has survived its passes.
func (s *side) endTurn(ctx context.Context, staysUp bool) error {
	if s.process == nil {
		return nil
	}
	if account := s.process.death(0); account != "" {
		return s.recordCrash(account)
	}
	if staysUp {
		return nil
	}
	return s.rest(ctx)
}

// rest stops a managed server that is up, and checks its log, which only then is whole.
func (s *side) rest(ctx context.Context) error {
	if s.process == nil {
		return nil
	}
	stopping := time.Now()
	if err := s.stop(ctx, true); err != nil {
		return err
	}
	s.session.clock.seeStop(s, time.Since(stopping))
	return s.checkLogs()
}

// outage says how the server went down, or is empty if it still answers.
func (s *side) outage(ctx context.Context) string {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := s.client.Ready(ctx)
	if s.process != nil {
		// A process that is writing a core dump has closed its port before it is seen to end.
		wait := time.Duration(0)
		if err != nil {
			wait = patience
		}
		if account := s.process.death(wait); account != "" {
			return account
		}
	}
	if err != nil {
		return "it stopped answering: " + err.Error()
	}
	return ""
}

func (s *side) recordCrash(account string) error {
	s.writer.Starts[len(s.writer.Starts)-1].Crash = account
	s.writer.Complete = false
	if err := s.writer.Save(); err != nil {
		return storageError(err)
	}
	return &CrashError{Dir: s.target.Dir, Label: s.target.Label, Account: account}
}

func (s *side) activity(text string) {
	s.session.report(Progress{Label: s.target.Label, Activity: text})
}

// call prepares a request. Nonce makes its cache namespace new to the server.
func (s *side) call(request *record.Request, topLogprobs int, nonce string) wire.Call {
	workload := s.session.workload
	namespace := "request/" + request.ID
	if request.CacheGroup != "" {
		namespace = "group/" + request.CacheGroup
	} else if request.ReuseCache {
		namespace = "reuse"
	}
	return wire.Call{
		Request: *request, API: apiFor(request, workload.API), TopLogprobs: topLogprobs, Seed: workload.Seed,
		FixedLength: workload.FixedLength && !request.MayEnd, CacheSalt: cacheSalt(nonce, namespace),
	}
}

// nextSequence counts a request that is about to be sent.
func (s *side) nextSequence() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sequence++
	return s.sequence - 1
}

// promptIDs is the server's tokenisation of a request, or nil if it cannot be had.
func (s *side) promptIDs(ctx context.Context, request *record.Request) []int32 {
	if len(request.PromptIDs) > 0 || !s.server.Supports.Tokenize {
		return request.PromptIDs
	}
	s.mu.Lock()
	ids := s.tokenised[request.ID]
	s.mu.Unlock()
	if ids == nil {
		// Without ids the positions are left out, and the report says so.
		ids, _ = s.client.Tokenize(ctx, s.call(request, 0, ""))
		s.mu.Lock()
		s.tokenised[request.ID] = ids
		s.mu.Unlock()
	}
	return ids
}
