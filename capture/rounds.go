package capture

import (
	"cmp"
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// A machine's speed drifts over seconds. So where both servers are up, a timed pass is cut into rounds, and the sides
// take turns round by round.

// round is the requests that one side is sent before the other has its turn, by stage.
type round [][]*record.Request

const (
	// mostRounds is enough for an interval. A larger workload gets longer rounds.
	mostRounds = 32
	// mostRoundsAsleep is lower, since each turn then costs the seconds of moving the weights.
	mostRoundsAsleep = 8
	// watchedRounds are those after which a server is watched for polling. A busy machine can hide that in one.
	watchedRounds = 3
	// steadyWaves is how many times its longest answer a round lasts, so that draining the batch is a small part of it.
	steadyWaves = 4
)

// TakePair takes a timed pass on both sides, which must be up. If one goes down, the other still finishes its pass.
func (s *Session) TakePair(ctx context.Context, key record.PassKey) error {
	var runs [2]*passRun
	mark := rand.Text()
	for i, side := range s.Sides {
		run, err := side.beginPass(ctx, key, nil)
		if run == nil {
			return err
		}
		defer run.close()
		runs[i], run.pass.Pair = run, mark
	}
	s.Sides[1].server.Lingers(ctx) // after its warm-up
	rounds := s.cut(key, runs[0].plan, s.mostRoundsOf(runs[0].plan))
	var pause time.Duration
	for i, round := range rounds {
		first := s.firstIn(key, (key.Run-1)*len(rounds)+i)
		for _, run := range []*passRun{runs[first], runs[1-first]} {
			if err := run.side.wake(ctx); err != nil {
				return err
			}
			if err := run.sendRound(ctx, round, len(rounds) > 1); err != nil {
				return err
			}
			// A server that polls after its last answer would slow the other's turn, so that waits until it has stopped.
			if i < watchedRounds {
				pause = max(pause, run.side.server.Lingers(ctx))
			} else {
				time.Sleep(pause)
			}
		}
	}
	return cmp.Or(runs[0].finish(ctx), runs[1].finish(ctx))
}

// mostRoundsOf leaves a pass whole if it needs the prefix cache, and a sleep would drop that.
func (s *Session) mostRoundsOf(plan *passPlan) int {
	cached := func(request *record.Request) bool { return request.ReuseCache || request.CacheGroup != "" }
	switch {
	case !s.sleepsInTurn:
		return mostRounds
	case slices.ContainsFunc(flatten(plan.stages), cached):
		return 1
	}
	return mostRoundsAsleep
}

// firstIn is the side that goes first in a level's round of that number. Of every two rounds each side begins one, and
// the seed decides which, so that no load with a rhythm of its own keeps meeting the same side.
func (s *Session) firstIn(key record.PassKey, round int) int {
	random := mathrand.NewPCG(uint64(s.workload.Seed), uint64(key.Level)<<32|uint64(round/2))
	return int(random.Uint64()>>63) ^ round%2
}

// cut divides a pass into about so many rounds at most. One whose speed is not judged stays whole, as traffic does.
func (s *Session) cut(key record.PassKey, plan *passPlan, most int) (rounds []round) {
	if most == 1 || key.View != record.Timed || s.workload.Supplement(key.Phase) != nil {
		return []round{plan.stages}
	}
	fewest := (len(flatten(plan.stages)) + most - 1) / most
	for _, stage := range plan.stages {
		size := max(fewest, s.steadySize(stage, plan.level))
		size += (plan.level - size%plan.level) % plan.level
		for len(stage) > 0 {
			end := size
			for end < len(stage) && stage[end].CacheGroup != "" && stage[end].CacheGroup == stage[end-1].CacheGroup {
				end += plan.level // requests that share a prefix are meant to be in flight together
			}
			if end+size > len(stage) {
				end = len(stage) // what would be left is too little for a round
			}
			rounds, stage = append(rounds, round{stage[:end]}), stage[end:]
		}
	}
	return rounds
}

// steadySize is the fewest of some requests that keep a batch as full as a pass that is not cut does.
func (s *Session) steadySize(requests []*record.Request, level int) int {
	longest, total, mayEnd := 0, 0, !s.workload.FixedLength
	for _, request := range requests {
		longest, total, mayEnd = max(longest, request.MaxTokens), total+request.MaxTokens, mayEnd || request.MayEnd
	}
	switch {
	case level == 1 || s.Schedule.Wave:
		return level
	case mayEnd || total < longest*len(requests):
		return steadyWaves * level * longest * len(requests) / total
	}
	// Answers of one length end together, so nothing drains. But prefill spreads a large batch out, and it takes a few
	// waves until new prompts meet the running answers as they do in service.
	const batchedAtOnce = 4
	return level * min(max(level/batchedAtOnce, 1), steadyWaves)
}
