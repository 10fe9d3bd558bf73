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

	// answer obtains one request's record. It may return nil when there is nothing to record.
	answer func(context.Context, *record.Request) *record.Response
	// timedAnswer takes its place where it matters just when a request left. Due, unless zero, is when it is to leave.
	timedAnswer func(ctx context.Context, request *record.Request, due time.Time) (_ record.Response, sent time.Time)
}

// passRun is a pass in progress.
type passRun struct {
	side  *Side
	key   record.PassKey
	pacer pacer
	files *record.PassWriter
	began time.Time
	abort context.CancelCauseFunc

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
	plan, err := s.planPass(ctx, key, doubts)
	if err != nil || plan.answer == nil && plan.timedAnswer == nil {
		return err
	}
	pacer := s.pacerOf(key, plan)
	if celsius := s.session.Plan.CoolDownCelsius; key.View == record.Timed && celsius != 0 {
		s.activity(fmt.Sprintf("waiting for the GPU to cool to %g °C", celsius))
		if err := s.server.CoolDown(ctx, celsius); err != nil {
			return err
		}
	}
	if key.View == record.Timed && !s.writer.Warm(key.Level) {
		s.warmUp(ctx, key, pacer, flatten(plan.stages))
	}
	files, err := s.writer.BeginPass(key)
	if err != nil {
		return record.WriteError(err)
	}
	defer files.Close()

	sending, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	run := &passRun{side: s, key: key, pacer: pacer, files: files, abort: abort}
	pass := run.measure(sending, plan)
	cause := context.Cause(sending)
	if cause != nil && !errors.Is(cause, errStalled) {
		return cause
	}
	if run.shed && cause == nil {
		s.activity("waiting until it has worked off its queue")
		run.failure = cmp.Or(s.awaitIdle(ctx, plan.stages[0][0]), run.failure)
	}
	var outage string
	if run.failure != nil {
		if outage = s.server.Outage(ctx); outage == "" && cause != nil {
			outage = cause.Error()
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if s.writer.AddNotes(s.server.TakeNotes()...); run.cached {
		s.reportCacheHits()
	}
	pass.Cut, pass.Unrecorded, s.unrecorded = outage != "", s.unrecorded, nil
	if pass.Cut {
		s.writer.Starts[pass.Start].Crash = outage // stored together with the pass
	}
	s.writer.Hardware = s.server.Hardware()
	if err := files.Finish(pass, s.newWords(ctx)); err != nil {
		return record.WriteError(err)
	}
	if pass.Cut {
		return RecordCrash(s.writer, s.Label(), outage)
	}
	run.progress.Finished, run.progress.Answered = true, Pace{}
	s.session.report(run.progress)
	return nil
}

// planPass gives a plan that has no way to answer if the server cannot give the pass.
func (s *Side) planPass(ctx context.Context, key record.PassKey, doubts []record.Doubt) (plan *passPlan, err error) {
	row, nonce, workload := key.Row(), rand.Text(), &s.session.workload
	plan = &passPlan{stages: s.session.shuffledStages(key), level: s.sentAt(key), fill: row.Filled && !s.IsReference()}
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

// measure sends the stages, sampling sensors and counters around a timed pass.
func (r *passRun) measure(ctx context.Context, plan *passPlan) record.Pass {
	side, timed := r.side, r.key.View == record.Timed
	var countersBefore map[string]float64
	if timed {
		countersBefore = side.counters(ctx)
	}
	r.progress = Progress{Label: side.Label(), Pass: r.key, Requests: len(flatten(plan.stages))}
	r.progress.OpenLoop = side.session.workload.Supplement(r.key.Phase).OpenLoop()
	side.session.report(r.progress)

	cpuBefore := processCPU()
	r.began = time.Now()
	stopSampling := func() {}
	if timed {
		stopSampling = side.server.Sample(r.began, r.files.AddSample)
	}
	sendingBegan := time.Now()
	r.pacer.pace(ctx, r.load(ctx, plan))
	wall := time.Since(sendingBegan).Seconds()
	cpu := processCPU() - cpuBefore
	stopSampling()

	pass := record.Pass{PassKey: r.key, Start: len(side.writer.Starts) - 1, Began: r.began.UTC(), WallS: wall}
	if open, ok := r.pacer.(*openLoop); ok {
		if pass.MostOpen = open.mostOpen; wall > lead.Seconds() {
			pass.WallS -= lead.Seconds()
		}
	}
	if timed && !side.session.Plan.InProcess {
		pass.ClientLoad = new(cpu.Seconds() / wall / float64(runtime.GOMAXPROCS(0)))
	}
	if countersBefore != nil {
		pass.Counters = growth(countersBefore, side.counters(ctx))
	}
	return pass
}

// load is the pass as its pacer needs it.
func (r *passRun) load(ctx context.Context, plan *passPlan) load {
	work := load{stages: plan.stages, send: func(next dispatch) { r.send(ctx, next, plan) }}
	if plan.fill {
		work.fill = func(ctx context.Context, request *record.Request) bool {
			return r.side.sendUnrecorded(ctx, request, r.key) == nil
		}
	}
	return work
}

// send obtains one request's record and stores it.
func (r *passRun) send(ctx context.Context, next dispatch, plan *passPlan) {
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
		r.side.session.markShed(r.key, response.Error)
		response.Request, response.PassKey, response.Wave = next.request.ID, r.key, next.wave
		response.Start, response.Sequence = len(r.side.writer.Starts)-1, sequence
		response.SentS = sent.Sub(r.began).Seconds()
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
	r.progress.Elapsed, r.progress.Answered = time.Since(r.began), Pace{}
	switch {
	case response == nil, response.Trial != nil && response.Error.Refused(): // a server need not know every trial
	case response.Error.Shed():
		r.progress.Failed, r.shed = r.progress.Failed+1, true
	case response.Error != nil:
		r.countFailure(response)
	default:
		r.timeouts = 0
		r.cached = r.cached || r.key.View == record.Timed && hitCacheUnasked(request, response)
		if response.OutputTokens != nil {
			r.progress.OutputTokens += *response.OutputTokens
		}
		if r.key.View == record.Timed && !r.progress.OpenLoop && len(response.ArrivalsUS) > 0 {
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
		first := r.key.Run == 1 && (r.key.View == record.Timed || r.key.View == record.Untimed)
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
