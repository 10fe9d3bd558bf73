package workload

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// Traffic is open-loop load: requests that are sent at set times, however slow the server is. Each rate and the
// trace become a phase of their own. The zero value adds none.
type Traffic struct {
	Rates      []float64 // in requests a second
	Burstiness float64   // the shape of the gaps' gamma distribution; 0 is 1, which is Poisson, and less is burstier
	Trace      string    // a file of time stamps and lengths
	TraceSpeed float64   // 2 replays it twice as fast; 0 is 1
	// Duration is how long requests keep arriving in a run. 0 is the whole of a trace. For a rate it is 30 s or the
	// whole workload, whichever is longer, unless the source has a Count.
	Duration time.Duration
	Patience time.Duration // for a request's first token; 0 is 30 s
}

const (
	// usualDuration lets a queue show that it grows. A burst of a few seconds can be absorbed by a server that could
	// never keep up with its rate.
	usualDuration = 30 * time.Second
	usualPatience = 30 * time.Second

	leastRate, mostRate = 0.001, 100_000
	mostFactor          = 1000 // by which burstiness and a trace's speed may differ from 1
)

// Phases names the phases that the traffic adds, in order.
func (t Traffic) Phases() (phases []string) {
	for _, rate := range t.rates() {
		phases = append(phases, record.TrafficPhase(rate))
	}
	return phases
}

// rates lists the rates in rising order, and then a 0 that stands for the trace, if there is one.
func (t Traffic) rates() []float64 {
	rates := slices.Compact(slices.Sorted(slices.Values(t.Rates)))
	if t.Trace != "" {
		rates = append(rates, 0)
	}
	return rates
}

func (t Traffic) check() error {
	within := func(value, least, most float64) bool { return least <= value && value <= most }
	for _, rate := range t.Rates {
		if !within(rate, leastRate, mostRate) {
			return fmt.Errorf("--rate is %v; give %v to %d requests a second", rate, leastRate, mostRate)
		}
	}
	switch {
	case !within(cmp.Or(t.Burstiness, 1), 1.0/mostFactor, mostFactor):
		return fmt.Errorf("--burstiness is %v; give 1 for Poisson arrivals, down to 0.001 for burstier ones, "+
			"or up to 1000 for more even ones", t.Burstiness)
	case !within(cmp.Or(t.TraceSpeed, 1), 1.0/mostFactor, mostFactor):
		return fmt.Errorf("--trace-speed is %v; give 0.001 to 1000, where 2 is twice as fast", t.TraceSpeed)
	case t.Duration < 0 || t.Patience < 0:
		return errors.New("--duration and --patience cannot be negative")
	case t.Burstiness != 0 && len(t.Rates) == 0:
		return errors.New("--burstiness shapes the arrivals at a --rate; give one")
	case t.TraceSpeed != 0 && t.Trace == "":
		return errors.New("--trace-speed needs a --trace")
	case t.Duration+t.Patience > 0 && len(t.rates()) == 0:
		return errors.New("--duration and --patience are for open-loop traffic; give --rate or --trace")
	}
	return nil
}

// Prepare returns a function that builds one set for each rate and for the trace. The function's first argument is the
// ordinary workload, whose requests are the ones that arrive at a rate. Only its first call reads the trace.
func (t Traffic) Prepare(source Source) func(own Set, tokenize Tokenizer) ([]Set, error) {
	load := sync.OnceValues(func() (trace, error) { return t.loadTrace(source) })
	return func(own Set, tokenize Tokenizer) (parts []Set, err error) {
		if err := t.check(); err != nil {
			return nil, err
		}
		for _, rate := range t.rates() {
			var part Set
			supplement := record.Supplement{Phase: record.TrafficPhase(rate), Rate: rate}
			supplement.PatienceS = cmp.Or(t.Patience, usualPatience).Seconds()
			if rate > 0 {
				supplement.Burstiness = cmp.Or(t.Burstiness, 1)
				part.Requests, err = t.atRate(rate, own.Requests, source.Count > 0)
			} else if loaded, readErr := load(); readErr != nil {
				err = readErr
			} else {
				part, err = loaded.replay(source, tokenize)
			}
			if err = cmp.Or(err, checkNameIsFree(supplement.Phase, own, part)); err != nil {
				return nil, err
			}
			part.Phases, part.Supplements = []string{supplement.Phase}, []record.Supplement{supplement}
			parts = append(parts, part)
		}
		return parts, nil
	}
}

func checkNameIsFree(phase string, own, part Set) error {
	taken := map[string]bool{}
	for _, request := range own.Requests {
		taken[request.ID] = true
	}
	if slices.Contains(own.Phases, phase) ||
		slices.ContainsFunc(part.Requests, func(request record.Request) bool { return taken[request.ID] }) {
		return fmt.Errorf("the request file has a phase or an id that is needed for the traffic %q: rename it", phase)
	}
	return nil
}

// atRate repeats the workload's requests until they fill the duration. If it needs fewer than the workload has, it
// picks them evenly from the whole.
func (t Traffic) atRate(rate float64, own []record.Request, counted bool) ([]record.Request, error) {
	wanted := math.Ceil(rate * cmp.Or(t.Duration, usualDuration).Seconds())
	switch {
	case t.Duration > 0:
	case counted:
		wanted = float64(len(own))
	default:
		wanted = max(wanted, float64(len(own)))
	}
	if wanted > maxRequests {
		return nil, fmt.Errorf("--rate %v would send %.0f requests a run, over the limit of %d: shorten --duration",
			rate, wanted, maxRequests)
	}
	phase, requests := record.TrafficPhase(rate), make([]record.Request, int(wanted))
	for i := range requests {
		request, round := own[i*max(len(own), len(requests))/len(requests)%len(own)], i/len(own)+1
		if request.Repeats = ""; round > 1 {
			request.Repeats = requests[i%len(own)].ID
		}
		request.ID = fmt.Sprintf("%s/%d/%s", phase, round, request.ID)
		// A task is scored in its own phase. Copies of it here would only count it again.
		request.Phase, request.Stage, request.Task = phase, 0, nil
		if request.ReuseCache || request.CacheGroup != "" {
			// Each round gets a cache group of its own, or it would find its whole prompt cached by the round before.
			request.CacheGroup = fmt.Sprintf("%d/%s", round, cmp.Or(request.CacheGroup, "reuse"))
		}
		requests[i] = request
	}
	return requests, nil
}
