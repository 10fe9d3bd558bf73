package capture

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/telemetry"
)

// errStalled ends a pass whose every stream has timed out twice, since the rest would only do the same.
var errStalled = errors.New("it stopped answering: request after request outlasted --timeout")

// answerFunc obtains one request's record. It may return nil when there is nothing to record.
type answerFunc func(ctx context.Context, request *record.Request) (*record.Response, time.Time)

// passPlan is what a pass sends, and how.
type passPlan struct {
	stages [][]*record.Request
	answer answerFunc
	// onTime takes the place of answer for a request that must leave when it is due.
	onTime func(ctx context.Context, request *record.Request, due time.Time) (*record.Response, time.Time)
	level  int
	fill   bool // copies keep the batch full while the last requests finish
}

// passRun is a pass in progress.
type passRun struct {
	side  *side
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

func (s *side) runPass(ctx context.Context, key record.PassKey) error {
	plan, err := s.planPass(ctx, key)
	if plan == nil || err != nil {
		return err
	}
	pacer := s.pacerOf(key, plan)
	if key.View == record.Timed {
		if err := s.coolDown(ctx); err != nil {
			return err
		}
		s.warmUp(ctx, key, pacer, flatten(plan.stages))
	}
	files, err := s.writer.BeginPass(key)
	if err != nil {
		return storageError(err)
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
		if outage = s.outage(ctx); outage == "" && cause != nil {
			outage = cause.Error()
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if run.cached {
		s.reportCacheHits()
	}
	pass.Cut, pass.Unrecorded, s.unrecorded = outage != "", s.unrecorded, nil
	if pass.Cut {
		s.writer.Starts[pass.Start].Crash = outage // stored together with the pass
	}
	s.writer.Hardware = s.hardware() // the cards in use are known only once the server has worked
	if err := files.Finish(pass, s.newWords(ctx)); err != nil {
		return storageError(err)
	}
	if pass.Cut {
		return s.recordCrash(outage)
	}
	run.progress.Finished = true
	s.session.report(run.progress)
	return nil
}

// planPass is nil if the server cannot give the view.
func (s *side) planPass(ctx context.Context, key record.PassKey) (*passPlan, error) {
	if key.View.IsTwin() {
		return s.twinPlan(ctx, key)
	} else if key.View == record.Behaviour {
		return s.behaviourPlan(key), nil
	}
	plan := &passPlan{stages: s.session.shuffledStages(key), level: s.sentAt(key)}
	plan.fill = key.View == record.Followed && !s.isReference() || key.View == record.Rescored ||
		key.View == record.Scripted
	var err error
	switch key.View {
	case record.Followed, record.Scored:
		plan.answer, err = s.teacherForcer(ctx, key)
	case record.Scripted:
		if plan.answer = s.scripter(); plan.answer != nil && s.session.arrives(key) {
			plan.stages, err = s.withoutShed(plan.stages, key)
		}
	case record.Probe:
		plan.answer, err = s.prober(ctx, key)
	case record.Rescored:
		plan.answer, err = s.endScorer(key)
	default:
		s.planFree(plan, key)
	}
	if plan.answer == nil {
		return nil, err
	}
	return plan, err
}

// planFree has the requests answered as they are.
func (s *side) planFree(plan *passPlan, key record.PassKey) {
	nonce, topLogprobs := rand.Text(), s.topLogprobs(key.View)
	plan.onTime = func(ctx context.Context, request *record.Request, due time.Time) (*record.Response, time.Time) {
		call := s.call(request, topLogprobs, nonce)
		if call.Due = due; !due.IsZero() {
			call.Patience = inSeconds(s.session.workload.Supplement(key.Phase).PatienceS)
		}
		response, sent := s.client.Stream(ctx, call, nil)
		return &response, sent
	}
	plan.answer = func(ctx context.Context, request *record.Request) (*record.Response, time.Time) {
		return plan.onTime(ctx, request, time.Time{})
	}
}

func (s *side) topLogprobs(view record.View) int {
	if view == record.Timed && !s.session.schedule.TimingLogprobs {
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
	r.progress = Progress{Label: side.target.Label, Pass: r.key, Requests: len(flatten(plan.stages))}
	r.progress.OpenLoop = side.session.workload.Supplement(r.key.Phase).OpenLoop()
	side.session.report(r.progress)

	cpuBefore := processCPU()
	r.began = time.Now()
	stopSampling := func() {}
	if timed {
		stopSampling = side.monitor.Sample(func(reading telemetry.Reading) {
			r.files.AddSample(record.Sample{
				AtS: reading.Time.Sub(r.began).Seconds(), Device: reading.Device,
				Values: reading.Values, States: reading.States,
			})
		})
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
	if timed && !side.session.plan.InProcess {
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
	sequence, sent := r.side.nextSequence(), next.due
	switch {
	case next.tooMany:
		response = turnedAway()
	case next.due.IsZero():
		response, sent = plan.answer(ctx, next.request)
	default:
		response, sent = plan.onTime(ctx, next.request, next.due)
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
			r.abort(storageError(err))
		}
		if r.key.View == record.Timed && next.due.IsZero() {
			r.side.session.clock.seeAnswer(cell{r.key.Phase, r.key.Level}, next.request, response)
		}
	}
	r.count(next.request, response)
}

// count reports progress, and ends the pass on a failure that is not the server's to answer for.
func (r *passRun) count(request *record.Request, response *record.Response) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress.Done++
	r.progress.Elapsed = time.Since(r.began)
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
	}
	r.side.session.report(r.progress)
}

func (r *passRun) countFailure(response *record.Response) {
	failure, label := response.Error, r.side.target.Label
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
func (s *side) counters(ctx context.Context) map[string]float64 {
	if !s.server.Supports.Metrics {
		return nil
	}
	counters, _ := s.client.Counters(ctx)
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

func (s *side) newWords(ctx context.Context) map[int32][]byte {
	words := maps.Clone(s.client.Vocabulary(ctx))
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
