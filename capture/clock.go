package capture

import (
	"sync"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// cell is a phase at the concurrency at which it is sent.
type cell struct {
	phase string
	level int
}

// errands is what some turns will take.
type errands struct {
	starts map[*side]int
	sent   map[cell]Amount
	passes int
	// arriving is sent at set times, and so takes arrivalTime whatever the server's pace.
	arriving    Amount
	arrivalTime time.Duration
}

// pace sums up how long the answers of a cell took.
type pace struct {
	answers, tokens int
	firstS, restS   float64 // to each one's first token, and from there to its end
}

// clock learns what starts and answers cost, and prices what is to come. It is safe for concurrent use.
type clock struct {
	mu     sync.Mutex
	paces  map[cell]*pace
	starts map[*side]time.Duration // the latest of each, with its stop
}

func newClock() *clock { return &clock{paces: map[cell]*pace{}, starts: map[*side]time.Duration{}} }

// fallbacks lists a cell and the wider ones whose pace stands in for its own: its level in any phase, then all.
func (c cell) fallbacks() [3]cell { return [3]cell{c, {level: c.level}, {}} }

func (c *clock) add(at cell, seen pace) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range at.fallbacks() {
		sum := c.paces[key]
		if sum == nil {
			sum = &pace{}
			c.paces[key] = sum
		}
		sum.answers, sum.tokens = sum.answers+seen.answers, sum.tokens+seen.tokens
		sum.firstS, sum.restS = sum.firstS+seen.firstS, sum.restS+seen.restS
	}
}

// seeAnswer takes in a freely generated answer. Its tokens count as asked for, which is how they are forecast too.
func (c *clock) seeAnswer(at cell, request *record.Request, response *record.Response) {
	if response.Error == nil && len(response.ArrivalsUS) > 0 {
		first := float64(response.ArrivalsUS[0]) / 1e6
		c.add(at, pace{1, request.MaxTokens, first, response.E2ES - first})
	}
}

func (c *clock) seeStart(side *side, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.starts[side] = took
}

func (c *clock) seeStop(side *side, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.starts[side] += took
}

// knowsPace is false until some answer has been seen.
func (c *clock) knowsPace() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.paces) > 0
}

// timeFor takes a side that has not been started to be as slow as the others.
func (c *clock) timeFor(work errands) (total time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	total = work.arrivalTime
	for side, count := range work.starts {
		each, known := c.starts[side]
		for _, other := range c.starts {
			if !known {
				each = max(each, other)
			}
		}
		total += time.Duration(count) * each
	}
	for at, amount := range work.sent {
		for _, key := range at.fallbacks() {
			if seen := c.paces[key]; seen != nil {
				seconds := float64(amount.Requests)*seen.firstS/float64(seen.answers) +
					float64(amount.OutputTokens)*seen.restS/float64(max(seen.tokens, 1))
				total += inSeconds(seconds / float64(at.level))
				break
			}
		}
	}
	return total
}

func inSeconds(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// recall teaches the clock what an earlier attempt measured.
func (s *side) recall() {
	for _, start := range s.writer.Starts {
		if start.LoadS != nil {
			s.session.clock.seeStart(s, inSeconds(*start.LoadS))
		}
	}
	for _, pass := range s.writer.Passes {
		if pass.View == record.Timed && !pass.Cut && !s.session.arrives(pass.PassKey) {
			at, amount := s.forecast(pass.PassKey)
			s.session.clock.add(at, pace{amount.Requests, amount.OutputTokens, 0, pass.WallS * float64(at.level)})
		}
	}
}

// outlook is what a session has still to do. The pass in hand is apart, since it shrinks with each answer.
type outlook struct {
	inHand, planned errands
	budgeted        errands // the runs that a budget will be spent on, as far as it goes
}

// timeLeft is 0 while nothing is known of the servers' speed. Share is how much of the pass in hand is still to come.
func (s *session) timeLeft(share float64) time.Duration {
	if !s.clock.knowsPace() {
		return 0
	}
	left := time.Duration(share*float64(s.clock.timeFor(s.outlook.inHand))) + s.clock.timeFor(s.outlook.planned)
	spare := s.plan.economy().Budget - time.Since(s.began) - left
	return left + max(min(spare, s.clock.timeFor(s.outlook.budgeted)), 0)
}

// lookAhead notes what is to come: a pass of a side that is up, if there is one in hand, and then some turns.
func (s *session) lookAhead(inHand, queue []turn) {
	planned := max(s.design.runs, s.runsDone)
	s.outlook = outlook{
		inHand: s.errandsOf(inHand), planned: s.errandsOf(append(queue, s.turns(s.runsDone+1, planned)...)),
	}
	if s.spendsBudget() {
		s.outlook.budgeted = s.errandsOf(s.turns(planned+1, s.mostBudgetedRuns()))
	}
}
