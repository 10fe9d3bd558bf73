package wire

import (
	"context"
	"crypto/rand"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// Two servers with equal logits must give equal logprobs. This file finds a server whose logprobs also depend on how
// it is asked, and restores them where that can be done exactly.

const (
	// uncertainPrompt has many likely continuations, so much of the probability lies beyond the best token.
	uncertainPrompt = "He looked at"
	// finishedPrompt makes end-of-sequence likely even for a model that follows no instructions.
	finishedPrompt = "And they all lived happily ever after.\n\nThe End.\n"

	// leastShift, in nats, is too small to move a verdict.
	leastShift = 1e-3
	// roundingShift, in nats, is more than summing a large vocabulary in another order can move a logprob.
	roundingShift = 0.02
	// shiftRounds is how often a shift must recur. Noise between two values does so about once in 2,000 probes.
	shiftRounds = 6
)

// uncertainCall asks for one token on the route that gives most alternatives, if any gives them.
func (c *Client) uncertainCall() (call Call, hasLogprobs bool) {
	can := c.server.Supports
	call = probeCall(record.Completions, uncertainPrompt, 1)
	if call.TopLogprobs = can.CompletionsLogprobs; can.ChatLogprobs > can.CompletionsLogprobs {
		call.API, call.TopLogprobs, call.EveryToken = record.Chat, can.ChatLogprobs, true
	}
	return call, call.TopLogprobs > 0
}

// probeLogprobs finds out whether the logprobs move with the number of alternatives that is asked for.
func (c *Client) probeLogprobs(ctx context.Context) error {
	many, hasLogprobs := c.uncertainCall()
	if !hasLogprobs {
		return nil
	}
	one := many
	one.TopLogprobs, many.TopLogprobs = 1, max(many.TopLogprobs, tgiTopLimit)
	c.server.Logprobs = record.LogprobsSteady
	shift, err := c.steadyShift(ctx, many, one)
	if shift == 0 {
		return err
	}
	c.server.Logprobs = record.LogprobsRestored
	switch left, err := c.steadyShift(ctx, many, one); {
	case err != nil || left < shift/20:
		return err
	case shift < roundingShift:
		c.server.Logprobs = record.LogprobsSteady
	default:
		c.server.Logprobs = record.LogprobsMoving
	}
	return nil
}

// restoreLogprobs undoes a softmax that counts the tokens beyond the alternatives twice, as some builds of
// ik_llama.cpp do. If the alternatives truly hold the probability S, such a server divides every probability by 2 - S.
// So they seem to hold Q = S / (2 - S), and the divisor is 2 / (1 + Q).
func restoreLogprobs(chosen *float32, alternatives []ranked) {
	seeming := 0.0
	for _, alternative := range alternatives {
		seeming += math.Exp(float64(alternative.logprob))
	}
	// Invalid logprobs stay as they came, for the verdict to see.
	if len(alternatives) == 0 || !(seeming < 1) {
		return
	}
	logDivisor := float32(math.Log(2 / (1 + seeming)))
	*chosen += logDivisor
	for i := range alternatives {
		alternatives[i].logprob += logDivisor
	}
}

// probeEndEdit finds out whether ignore_eos removes end-of-sequence from the logits before the logprobs are taken.
// That raises all other tokens by an amount which the answer does not show.
func (c *Client) probeEndEdit(ctx context.Context) (bool, error) {
	can := c.server.Supports
	if !can.IgnoreEOS || record.Constrains(c.options.ExtraBody) {
		return false, nil
	}
	text, chat := probeCall(record.Completions, finishedPrompt, 1), probeCall(record.Chat, endingPrompt, probeTokens)
	text.TopLogprobs, chat.TopLogprobs, chat.EveryToken = can.CompletionsLogprobs, can.ChatLogprobs, true
	for _, free := range []Call{text, chat} {
		if free.TopLogprobs == 0 {
			continue
		}
		fixed := free
		fixed.FixedLength = true
		if shift, err := c.steadyShift(ctx, free, fixed); shift > 0 || err != nil {
			return shift > 0, err
		}
	}
	return false, nil
}

// steadyShift is the size of the largest shift between the answers to two calls, if it comes again in every round.
// Otherwise it is 0, since a noisy server shifts by chance. A server without a shift is asked only once.
func (c *Client) steadyShift(ctx context.Context, a, b Call) (float64, error) {
	first, err := c.shifts(ctx, a, b, false)
	at, size := 0, 0.0
	for i, shift := range first {
		if math.Abs(shift) > size {
			at, size = i, math.Abs(shift)
		}
	}
	if size < leastShift {
		return 0, err
	}
	for round := 1; round < shiftRounds; round++ {
		// The order changes, or a gateway that takes two unlike servers in turn would show a steady shift.
		again, err := c.shifts(ctx, a, b, round%2 == 1)
		if len(again) <= at || !(math.Abs(again[at]-first[at]) < size/10) {
			return 0, err
		}
	}
	return size, nil
}

// shifts sends two calls with one prompt. For each position at which their answers share a context, it gives how much
// likelier b's best token is in b's answer than in a's. It stops where a's answer does not list that token.
func (c *Client) shifts(ctx context.Context, a, b Call, bFirst bool) (shifts []float64, err error) {
	var ofA, ofB record.Response
	calls, answers := []Call{a, b}, []*record.Response{&ofA, &ofB}
	if bFirst {
		slices.Reverse(calls)
		slices.Reverse(answers)
	}
	for i, call := range calls {
		call.CacheSalt = rand.Text()
		if *answers[i], err = c.try(ctx, call); err != nil || answers[i].Error != nil {
			return nil, err
		}
	}
	fromA, fromB := 0, 0
	for i := 0; i < min(ofA.Aligned, ofB.Aligned) && ofB.TopCounts[i] > 0; i++ {
		place := slices.Index(ofA.TopIDs[fromA:][:ofA.TopCounts[i]], ofB.TopIDs[fromB])
		if place < 0 {
			break
		}
		shifts = append(shifts, float64(ofB.TopLogprobs[fromB]-ofA.TopLogprobs[fromA+place]))
		if ofA.IDs[i] != ofB.IDs[i] {
			break
		}
		fromA, fromB = fromA+int(ofA.TopCounts[i]), fromB+int(ofB.TopCounts[i])
	}
	return shifts, nil
}
