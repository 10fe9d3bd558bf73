package capture

import (
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/inferpair/inferpair/capture/internal/wire"
	"github.com/inferpair/inferpair/capture/record"
)

// The workload's requests are greedy, of a fixed length and ask for logprobs, so they skip much of a server. The
// behaviour stage asks as users do. trials.go has its requests.

const (
	// mostDrawsAtOnce is enough to put requests with different settings into one batch of a sampling kernel.
	mostDrawsAtOnce  = 8
	secondTurnTokens = 12
	droppedTokens    = 256
)

// behaviourPasses is empty if the stage is off, or if the baseline has none to compare it with.
func (s *session) behaviourPasses() []record.PassKey {
	if !s.plan.Behaviour || s.plan.Baseline != "" && s.teacher.Behaviour != trialsFingerprint(s.workload.Seed) {
		return nil
	}
	return []record.PassKey{
		{View: record.Behaviour, Level: 1, Run: 1},
		{View: record.Behaviour, Level: min(slices.Max(s.schedule.Levels), mostDrawsAtOnce), Run: 2},
	}
}

func trialsOf(key record.PassKey, api record.API, seed int64) []trial {
	if key.Run > 1 {
		return sampledTrials(api, seed)
	}
	return greedyTrials(api)
}

// behaviourPlan prepares a pass of the stage.
func (s *side) behaviourPlan(key record.PassKey) *passPlan {
	workload, api := s.session.workload, record.Completions
	if s.trialAlternatives(record.Chat) > s.trialAlternatives(api) {
		api = record.Chat
	}
	s.writer.Behaviour = trialsFingerprint(workload.Seed)
	stage := &behaviourStage{side: s, nonce: rand.Text(), anchors: map[string]*record.Response{}}
	var requests []*record.Request
	byRequest := map[*record.Request]trial{}
	for _, one := range trialsOf(key, api, workload.Seed) {
		if stage.fit(&one) {
			requests, byRequest[&one.Sent] = append(requests, &one.Sent), one
		}
	}
	if key.Run > 1 {
		shuffle(requests, mathrand.NewPCG(uint64(workload.Seed), 0))
	}
	return &passPlan{
		stages: [][]*record.Request{requests}, level: key.Level,
		answer: func(ctx context.Context, request *record.Request) (*record.Response, time.Time) {
			sent := time.Now()
			return stage.answer(ctx, byRequest[request]), sent
		},
	}
}

// trialAlternatives is what stock gives on a route; -1 if it lacks the route. A server of its kind must give as many.
func (s *side) trialAlternatives(api record.API) int {
	stock := s.session.teacher.Server
	k := min(s.session.workload.TopLogprobs, alternativesOn(stock, api))
	if stock.Dialect != s.server.Dialect {
		k = min(k, alternativesOn(*s.server, api))
	}
	return k
}

// behaviourStage is a pass of the stage in progress.
type behaviourStage struct {
	side  *side
	nonce string

	mu      sync.Mutex
	anchors map[string]*record.Response
}

// fit adapts a trial to the server, and reports whether it can show anything there.
func (b *behaviourStage) fit(one *trial) bool {
	k, extended := b.side.trialAlternatives(one.API), b.side.client.TakesFilters()
	if one.Logprobs = one.Logprobs && k > 0; one.direct && extended {
		fields := `{"chat_template_kwargs":{"enable_thinking":false}}`
		if len(one.Sent.Extra) > 0 {
			fields = strings.TrimSuffix(fields, "}") + "," + string(one.Sent.Extra[1:])
		}
		one.Sent.Extra = []byte(fields)
	}
	if one.otherWay {
		anchor := *one
		anchor.Logprobs = k > 0
		one.Whole = !b.side.client.AnswersWhole(b.call(anchor))
	}
	sampling := one.Sent.Sampling
	filtered := sampling != nil && (sampling.TopK > 0 || sampling.MinP > 0)
	switch one.Kind {
	case record.TrialDraw, record.TrialNarrow:
		return k > 0 && (extended || !filtered)
	case record.TrialSameSeed:
		if !extended {
			one.Sent.Sampling = &record.Sampling{Temperature: sampling.Temperature, TopP: 0.6, Seed: sampling.Seed}
		}
	case record.TrialWarmTurn, record.TrialColdTurn:
		return k >= 0 && b.side.server.Supports.CacheControl
	default:
	}
	return k >= 0
}

// answer sends a trial. It is nil if the trial is built on its anchor's answer, and that is missing or too short.
func (b *behaviourStage) answer(ctx context.Context, one trial) *record.Response {
	b.mu.Lock()
	anchor := b.anchors[one.Of]
	b.mu.Unlock()
	if one.Of != "" && one.Sent.Sampling == nil && !b.goOn(ctx, &one, anchor) {
		return nil
	}
	var dropping sync.WaitGroup
	defer dropping.Wait()
	if one.besideDrop {
		dropping.Go(func() { b.drop(ctx, one) })
	}
	response, _ := b.side.client.Stream(ctx, b.call(one), nil)
	response.Trial = &one.Trial
	if one.Kind != record.TrialAnchor || response.Error != nil {
		return &response
	}
	if one.API == record.Chat {
		// The ids show whether the sides' chat templates agree. Otherwise only their number could be compared.
		response.PromptIDs = b.promptIDs(ctx, &one.Trial)
		one.Dated = hasYear(b.side.client.Spell(ctx, response.PromptIDs), time.Now())
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.anchors[one.Sent.ID] = &response
	return &response
}

func (b *behaviourStage) call(one trial) wire.Call {
	call := b.side.call(&one.Sent, 0, b.nonce)
	call.API, call.Whole, call.EveryToken, call.Unseeded = one.API, one.Whole, true, one.Unseeded
	if one.Logprobs {
		call.TopLogprobs = b.side.trialAlternatives(one.API)
	}
	return call
}

// drop asks for a long answer, and hangs up after its first token.
func (b *behaviourStage) drop(ctx context.Context, like trial) {
	like.Logprobs, like.Sent.ID, like.Sent.MayEnd = false, like.Sent.ID+"/dropped", false
	if like.Sent.MaxTokens = droppedTokens; b.side.server.ContextLimit > 0 {
		like.Sent.MaxTokens = min(droppedTokens, b.side.server.ContextLimit/2)
	}
	b.side.nextSequence()
	b.side.client.Stream(ctx, b.call(like), func(*record.Response) bool { return false })
}

// goOn completes a trial from its anchor's answer, and reports whether there was enough of one.
func (b *behaviourStage) goOn(ctx context.Context, one *trial, anchor *record.Response) bool {
	if anchor == nil {
		return false
	}
	switch request := &one.Sent; one.Kind {
	case record.TrialStop:
		if request.Stop = stopStrings(anchor.Text); one.stopLast {
			slices.Reverse(request.Stop)
		}
		return request.Stop != nil && anchor.Parts == nil // servers differ over stop strings within reasoning
	case record.TrialWarmTurn, record.TrialColdTurn:
		if request.MaxTokens = secondTurnTokens; one.API == record.Chat {
			request.Messages = withTurns(request.Messages, anchor.Text, "Go on.")
		} else if prompt := b.promptIDs(ctx, anchor.Trial); len(prompt) > 0 && anchor.Aligned > 0 &&
			b.side.server.Supports.TokenIDs && b.side.server.Supports.TokenIDPrompts {
			// As text, the answer might be cut into other tokens than those in the cache.
			request.Prompt, request.PromptIDs = "", slices.Concat(prompt, anchor.IDs[:anchor.Aligned])
		} else {
			request.Prompt += anchor.Text + "\nAfter that,"
		}
		if one.Kind == record.TrialWarmTurn {
			request.CacheGroup, request.ReuseCache = one.Of, true
		}
		return anchor.Text != ""
	default:
		return true
	}
}

// promptIDs is nil where the server does not tell.
func (b *behaviourStage) promptIDs(ctx context.Context, of *record.Trial) []int32 {
	if !b.side.server.Supports.Tokenize {
		return nil
	}
	ids, _ := b.side.client.Tokenize(ctx, b.call(trial{Trial: *of}))
	return ids
}

// stopStrings gives one that lies across two words in the middle of a text, and so across two tokens. A second begins
// like an earlier part and never ends, so the server must hold that text back and then send it after all.
func stopStrings(text string) []string {
	const reach = 2
	letters := []rune(text)
	if len(letters) < 8*reach || strings.ContainsRune(text, '\uFFFD') {
		return nil
	}
	middle := len(letters) / 2
	middle += max(slices.Index(letters[middle:len(letters)-reach-1], ' '), 0)
	return []string{string(letters[middle-reach : middle+reach+1]), string(letters[reach:3*reach]) + "§§"}
}

// hasYear reports whether a prompt holds the current year. It looks a day each way, for the server's time zone.
func hasYear(prompt string, now time.Time) bool {
	return strings.Contains(prompt, strconv.Itoa(now.AddDate(0, 0, -1).Year())) ||
		strings.Contains(prompt, strconv.Itoa(now.AddDate(0, 0, 1).Year()))
}
