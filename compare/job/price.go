package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
)

// cell is a phase at the concurrency at which it is sent.
type cell struct {
	phase string
	level int
}

// fallbacks lists a cell and the wider ones whose pace stands in for its own: its level in any phase, then all.
func (c cell) fallbacks() [3]cell { return [3]cell{c, {level: c.level}, {}} }

// paces are how long the answers of each cell have taken.
type paces map[cell]capture.Pace

func (p paces) add(at cell, seen capture.Pace) {
	for _, key := range at.fallbacks() {
		sum := p[key]
		sum.Answers, sum.Tokens = sum.Answers+seen.Answers, sum.Tokens+seen.Tokens
		sum.FirstS, sum.RestS = sum.FirstS+seen.FirstS, sum.RestS+seen.RestS
		p[key] = sum
	}
}

// recall adds what an earlier attempt measured of a side.
func (p paces) recall(side side) {
	for _, pass := range side.stored.Passes {
		if pass.View != record.Timed || pass.Cut {
			continue
		}
		if cost := side.Cost(pass.PassKey); !cost.Arrives {
			seconds := pass.WallS * float64(cost.Level)
			p.add(cell{pass.Phase, cost.Level}, capture.Pace{Answers: cost.Requests, Tokens: cost.OutputTokens, RestS: seconds})
		}
	}
}

// work is what some steps will take.
type work struct {
	starts []int // by side
	sent   map[cell]capture.Amount
	// arriving is sent at set times, and so takes arrivalTime whatever the server's pace.
	arriving    capture.Amount
	arrivalTime time.Duration
}

// workOf counts what some steps would take if they came now.
func (s *state) workOf(steps []step) work {
	w := work{starts: make([]int, len(s.sides)), sent: map[cell]capture.Amount{}}
	// A life is one side's latest start, as these steps leave it.
	type life struct {
		up       bool
		firstRun int
		warmed   []int // levels
	}
	var lives []life
	for _, side := range s.sides {
		lives = append(lives, life{up: side.up, firstRun: side.firstRunOfStart()})
	}
	for _, step := range steps {
		if step.do == stop && s.sides[step.side].Managed() {
			lives[step.side].up = false
		}
		for _, i := range step.sides() {
			side, own, key := s.sides[i], &lives[i], step.pass
			if side.Managed() && (!own.up || own.firstRun < step.firstOfStart) {
				*own = life{up: true, firstRun: record.MaxRuns}
				if w.starts[i]++; s.apart {
					lives[1-i].up = false
				}
			}
			if step.do == start {
				continue
			}
			cost := side.Cost(key)
			at, wasWarm := cell{key.Phase, cost.Level}, w.starts[i] == 0 && side.stored.Warm(key.Level)
			if key.View == record.Timed {
				if own.firstRun = min(own.firstRun, key.Run); !wasWarm && !slices.Contains(own.warmed, key.Level) {
					w.sent[at], own.warmed = w.sent[at].Plus(cost.WarmUp), append(own.warmed, key.Level)
				}
			}
			if cost.Arrives {
				w.arriving, w.arrivalTime = w.arriving.Plus(cost.Amount), w.arrivalTime+cost.Time
			} else {
				w.sent[at] = w.sent[at].Plus(cost.Amount)
			}
		}
	}
	return w
}

// timeFor prices some work. It takes a side that has not been started to be as slow to start as the slowest.
func (s *state) timeFor(w work) time.Duration {
	total := w.arrivalTime
	slowest := slices.MaxFunc(s.sides, func(a, b side) int { return cmp.Compare(a.startTime, b.startTime) })
	for i, count := range w.starts {
		total += time.Duration(count) * cmp.Or(s.sides[i].startTime, slowest.startTime)
	}
	for at, amount := range w.sent {
		for _, key := range at.fallbacks() {
			if seen := s.paces[key]; seen.Answers > 0 {
				seconds := float64(amount.Requests)*seen.FirstS/float64(seen.Answers) +
					float64(amount.OutputTokens)*seen.RestS/float64(max(seen.Tokens, 1))
				total += time.Duration(seconds / float64(at.level) * float64(time.Second))
				break
			}
		}
	}
	return total
}

// remaining is what a job has still to do. The step in hand is apart, since a pass shrinks with each answer.
type remaining struct {
	inHand, planned work
	budgeted        work // the runs that a budget will be spent on, as far as it goes
}

func (s *state) remainingWith(inHand step) (left remaining) {
	if inHand.do != start {
		left.inHand = s.workOf([]step{inHand})
	}
	planned := s.queue
	if !s.failed {
		planned = slices.Concat(planned, slices.DeleteFunc(alternate(s, nil), func(later step) bool {
			same := func(queued step) bool { return queued.side == later.side && queued.pass == later.pass }
			return same(inHand) || slices.ContainsFunc(s.queue, same)
		}))
	}
	if left.planned = s.workOf(planned); s.spendsBudget() && !s.failed {
		all := *s
		all.design.budget, all.design.rungs = 0, []int{s.design.mostRuns}
		left.budgeted = s.workOf(all.moreRuns(s.patched().SpeedLevels(), false))
	}
	return left
}

// timeLeft is 0 while nothing is known of the servers' speed. Share is how much of the step in hand is still to come.
func (s *state) timeLeft(left remaining, share float64) time.Duration {
	if len(s.paces) == 0 {
		return 0
	}
	sure := time.Duration(share*float64(s.timeFor(left.inHand))) + s.timeFor(left.planned)
	spare := s.design.budget - s.elapsed - sure
	return sure + max(min(spare, s.timeFor(left.budgeted)), 0)
}
