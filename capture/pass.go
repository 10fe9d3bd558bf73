package capture

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/inferpair/inferpair/capture/internal/trials"
	"github.com/inferpair/inferpair/capture/record"
)

// errStalled ends a pass whose every stream has timed out twice, since the rest would only do the same.
var errStalled = errors.New("it stopped answering: request after request outlasted --timeout")

// passPlan is what a pass sends, and how.
type passPlan struct {
	stages [][]*record.Request
	level  int
	fill   bool // copies keep the batch full while the last requests finish
	// filler, unless nil, is what those are copies of, in place of the pass's own requests.
	filler *record.Request

	// answer obtains one request's record. It may return nil when there is nothing to record.
	answer func(context.Context, *record.Request) *record.Response
	// timedAnswer takes its place where it matters just when a request left. Due, unless zero, is when it is to leave.
	timedAnswer func(ctx context.Context, request *record.Request, due time.Time) (_ record.Response, sent time.Time)
}

// passRun is a pass in progress.
type passRun struct {
	side  *Side
	plan  *passPlan
	pacer pacer
	files *record.PassWriter
	pass  record.Pass // as far as its rounds have gone

	sending context.Context
	abort   context.CancelCauseFunc

	// origin is when the pass would have begun, had it not paused between its rounds.
	origin       time.Time
	round, waves int // the round in hand, or 0 if the pass is not cut; the waves of the earlier ones
	cpu          time.Duration
	counters     map[string]float64 // the server's, before the pass
	outage       string             // how the server went down, if it has

	mu       sync.Mutex
	progress Progress
	timeouts int // in a row
	failure  *record.Failure
	shed     bool // some request was lost to overload
	cached   bool // the prefix cache served a prompt that was meant to be new to it
}

// Take sends a pass to the server, which must be up, and stores it. A pass that the server cannot give is skipped.
// Doubts choose what a further look at twins is after.
func (s *Side) Take(ctx context.Context, key record.PassKey, doubts []record.Doubt) error {
	run, err := s.beginPass(ctx, key, doubts)
	if run == nil {
		return err
	}
	defer run.close()
	// Filling and draining a batch takes time, so a timed pass is cut as the one that it is compared with was.
	most, first := 1, key
	if first.Run = 1; s.session.stock.Has(first) {
		most = max(len(s.session.stock.Pass(first).RoundsS), 1)
	}
	rounds := s.session.cut(key, run.plan, most)
	for _, round := range rounds {
		if err := run.sendRound(ctx, round, len(rounds) > 1); err != nil {
			return err
		}
	}
	return run.finish(ctx)
}

// beginPass does all that comes before a pass's first request. It gives no run if the server cannot give the pass.
func (s *Side) beginPass(ctx context.Context, key record.PassKey, doubts []record.Doubt) (*passRun, error) {
	if key.Phase != "" && !slices.Contains(s.session.workload.Phases, key.Phase) {
		return nil, nil // it was left out when the server had started
	} else if err := s.wake(ctx); err != nil {
		return nil, err
	}
	plan, err := s.planPass(ctx, key, doubts)
	if err != nil || plan.answer == nil && plan.timedAnswer == nil {
		return nil, err
	}
	run := &passRun{side: s, plan: plan, pacer: s.pacerOf(key, plan)}
	if key.View == record.Timed {
		if celsius := s.session.Plan.CoolDownCelsius; celsius != 0 {
			s.activity(fmt.Sprintf("waiting for the GPU to cool to %g °C", celsius))
			if err := s.server.CoolDown(ctx, celsius); err != nil {
				return nil, err
			}
		}
		if s.warmsUpFor(key) && !s.writer.Warm(key.Level) {
			s.warmUp(ctx, key, run.pacer, flatten(plan.stages))
		}
		run.counters = s.counters(ctx)
	}
	if run.files, err = s.writer.BeginPass(key); err != nil {
		return nil, record.WriteError(err)
	}
	run.pass = record.Pass{PassKey: key, Start: len(s.writer.Starts) - 1, Began: time.Now().UTC()}
	run.sending, run.abort = context.WithCancelCause(ctx)
	run.progress = Progress{Label: s.Label(), Pass: key, Requests: len(flatten(plan.stages))}
	run.progress.OpenLoop = s.session.workload.Supplement(key.Phase).OpenLoop()
	return run, nil
}

func (r *passRun) close() {
	r.abort(nil)
	r.files.Close()
}

// sendRound sends some of the pass's requests, unless the server has gone down. Cut says that they are not all.
func (r *passRun) sendRound(ctx context.Context, stages round, cut bool) error {
	if r.outage != "" {
		return nil
	} else if cut {
		r.round++
	}
	r.measure(stages)
	cause := context.Cause(r.sending)
	if cause != nil && !errors.Is(cause, errStalled) {
		return cause
	}
	if r.shed && cause == nil {
		r.side.activity("waiting until it has worked off its queue")
		r.failure = cmp.Or(r.side.awaitIdle(ctx, stages[0][0]), r.failure)
	}
	if r.failure != nil {
		if r.outage, r.failure = r.side.server.Outage(ctx), nil; r.outage == "" && cause != nil {
			r.outage = cause.Error()
		}
	}
	return ctx.Err()
}

// finish stores the pass. It is a CrashError if the server went down.
func (r *passRun) finish(ctx context.Context) error {
	s, pass := r.side, r.pass
	if pass.View == record.Timed && !s.session.Plan.InProcess {
		pass.ClientLoad = new(r.cpu.Seconds() / pass.WallS / float64(runtime.GOMAXPROCS(0)))
	}
	if r.counters != nil {
		pass.Counters = growth(r.counters, s.counters(ctx))
	}
	if s.writer.AddNotes(s.server.TakeNotes()...); r.cached {
		s.reportCacheHits()
	}
	pass.Cut, pass.Unrecorded, s.unrecorded = r.outage != "", s.unrecorded, nil
	if pass.Cut {
		s.writer.Starts[pass.Start].Crash = r.outage // stored together with the pass
	}
	s.writer.Hardware = s.server.Hardware()
	if err := r.files.Finish(pass, s.newWords(ctx)); err != nil {
		return record.WriteError(err)
	}
	if pass.Cut && s.IsStock() && s.session.workload.Fitted(pass.Phase) {
		return fmt.Errorf("%w\n%s", RecordCrash(s.writer, s.Label(), r.outage), fittedCrashHint)
	} else if pass.Cut {
		return RecordCrash(s.writer, s.Label(), r.outage)
	}
	r.progress.Finished, r.progress.Answered = true, Pace{}
	s.session.report(r.progress)
	return nil
}

// planPass gives a plan that has no way to answer if the server cannot give the pass.
func (s *Side) planPass(ctx context.Context, key record.PassKey, doubts []record.Doubt) (plan *passPlan, err error) {
	row, nonce, workload := key.Row(), rand.Text(), &s.session.workload
	plan = &passPlan{stages: s.session.shuffledStages(key), level: s.sentAt(key), fill: row.Filled && !s.IsReference()}
	if workload.IsMixed(key.Phase) {
		// Its batches drain on purpose. Twins in doubt may be of its longest prompts, of which copies would take minutes.
		plan.fill, plan.filler = plan.fill && row.Part == record.Twins, &record.Request{
			ID: plan.stages[0][0].ID, Prompt: leadText(key.Run), MaxTokens: fillerTokens,
		}
	}
	switch {
	case row.Part == record.Trials:
		stage := trials.New(key.Run, s.server, &s.session.stock.Server)
		if key.Run > 1 {
			shuffle(stage.Requests, mathrand.NewPCG(uint64(workload.Seed), 0))
		}
		s.writer.Behaviour = trials.Fingerprint(workload.Seed)
		plan.stages, plan.answer = [][]*record.Request{stage.Requests}, stage.Answer
	case row.Ask != record.Generate || row.Part != record.Whole:
		err = s.planFromScripts(ctx, plan, key, doubts)
	case key.View != record.Scripted:
		plan.timedAnswer = func(ctx context.Context, request *record.Request, due time.Time) (record.Response, time.Time) {
			call := s.server.Call(request, s.topLogprobs(key.View), nonce)
			if call.Due = due; !due.IsZero() {
				call.Patience = inSeconds(workload.Supplement(key.Phase).PatienceS)
			}
			return s.server.Stream(ctx, call, nil)
		}
	case s.server.Info.Supports.NativeTokenIDs && s.server.TakesIDs():
		plan.answer = func(ctx context.Context, request *record.Request) *record.Response {
			if !s.sends(key, request) {
				return nil
			}
			return s.server.Generate(ctx, request, nonce)
		}
		if s.arrives(key) {
			plan.stages, err = s.withoutShed(plan.stages, key)
		}
	}
	return plan, err
}

func (s *Side) topLogprobs(view record.View) int {
	if view == record.Timed && !s.session.Schedule.TimingLogprobs {
		return 0
	}
	return s.session.workload.TopLogprobs
}

// measure sends the stages, sampling sensors during a timed pass.
func (r *passRun) measure(stages round) {
	side, ctx := r.side, r.sending
	r.progress.Answered = Pace{}
	side.session.report(r.progress)
	work := load{stages: stages, send: func(next dispatch) { r.send(ctx, next) }}
	if r.plan.fill {
		work.fill = func(ctx context.Context, request *record.Request) bool {
			return side.sendUnrecorded(ctx, cmp.Or(r.plan.filler, request), r.pass.PassKey) == nil
		}
	}

	cpuBefore, stopSampling := processCPU(), func() {}
	r.origin = time.Now().Add(-inSeconds(r.pass.WallS))
	if r.pass.View == record.Timed {
		stopSampling = side.server.Sample(r.origin, r.round, r.files.AddSample)
	}
	began := time.Now()
	r.pacer.pace(ctx, work)
	wall := time.Since(began).Seconds()
	r.cpu += processCPU() - cpuBefore
	stopSampling()

	switch pacer := r.pacer.(type) {
	case *openLoop:
		if r.pass.MostOpen = pacer.mostOpen; wall > lead.Seconds() {
			wall -= lead.Seconds()
		}
	case wave:
		r.waves += pacer.count(stages)
	}
	if r.pass.WallS += wall; r.round > 0 {
		r.pass.RoundsS = append(r.pass.RoundsS, wall)
	}
}

// send obtains one request's record and stores it.
func (r *passRun) send(ctx context.Context, next dispatch) {
	plan := r.plan
	var response *record.Response
	sequence, sent := r.side.server.Count(), time.Now()
	switch {
	case next.tooMany:
		response, sent = turnedAway(), next.due
	case plan.timedAnswer != nil:
		response = new(record.Response)
		*response, sent = plan.timedAnswer(ctx, next.request, next.due)
	default:
		response = plan.answer(ctx, next.request)
	}
	if ctx.Err() != nil {
		return
	}
	if response != nil {
		r.side.session.markShed(r.pass.PassKey, response.Error)
		response.Request, response.PassKey, response.Wave = next.request.ID, r.pass.PassKey, next.wave
		if response.Round = r.round; next.wave > 0 {
			response.Wave += r.waves
		}
		response.Start, response.Sequence = len(r.side.writer.Starts)-1, sequence
		response.SentS = sent.Sub(r.origin).Seconds()
		if err := r.files.AddResponse(response); err != nil {
			r.abort(record.WriteError(err))
		}
	}
	r.count(next.request, response)
}

// count reports progress, and ends the pass on a failure that is not the server's to answer for.
func (r *passRun) count(request *record.Request, response *record.Response) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress.Done++
	r.progress.Elapsed, r.progress.Answered = time.Since(r.origin), Pace{}
	switch {
	case response == nil, response.Trial != nil && response.Error.Refused(): // a server need not know every trial
	case response.Error.Shed():
		r.progress.Failed, r.shed = r.progress.Failed+1, true
	case response.Error != nil:
		r.countFailure(response)
	default:
		r.timeouts = 0
		r.cached = r.cached || r.pass.View == record.Timed && hitCacheUnasked(request, response)
		if response.OutputTokens != nil {
			r.progress.OutputTokens += *response.OutputTokens
		}
		if r.pass.View == record.Timed && !r.progress.OpenLoop && len(response.ArrivalsUS) > 0 {
			first := float64(response.ArrivalsUS[0]) / 1e6
			r.progress.Answered = Pace{1, request.MaxTokens, first, response.E2ES - first}
		}
	}
	r.side.session.report(r.progress)
}

func (r *passRun) countFailure(response *record.Response) {
	failure, label := response.Error, r.side.Label()
	r.failure = failure
	r.progress.Failed++
	switch failure.Kind {
	case record.FailureContext:
		// After the first run the workload is known to fit, so the failure is recorded and the runs so far are kept.
		first := r.pass.Run == 1 && (r.pass.View == record.Timed || r.pass.View == record.Untimed)
		if first && r.side.cannotFit(failure) {
			r.abort(r.side.refusal(response.Request, failure))
		}
	case record.FailureAuth:
		r.abort(fmt.Errorf("the %s server refused the key: %w; check --api-key-env", label, failure))
	case record.FailureClient:
		r.abort(fmt.Errorf("this machine cannot hold %s: %w", r.pacer, failure))
	case record.FailureTimeout:
		if r.timeouts++; r.timeouts > 2*r.pacer.streams() {
			r.abort(errStalled)
		}
	}
}

// counters is nil where the server has none or they cannot be read: they then count as not measured.
func (s *Side) counters(ctx context.Context) map[string]float64 {
	if !s.server.Info.Supports.Metrics {
		return nil
	}
	counters, _ := s.server.Counters(ctx)
	return counters
}

func growth(before, after map[string]float64) map[string]float64 {
	grown := map[string]float64{}
	for name, value := range after {
		if was, ok := before[name]; ok && value >= was {
			grown[name] = value - was
		}
	}
	return grown
}

func (s *Side) newWords(ctx context.Context) map[int32][]byte {
	words := maps.Clone(s.server.Vocabulary(ctx))
	for id := range words {
		if s.storedWords[id] {
			delete(words, id)
		}
		s.storedWords[id] = true
	}
	return words
}

func processCPU() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
