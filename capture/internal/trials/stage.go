// Package trials is the behaviour stage. The workload's requests are greedy, of a fixed length and ask for logprobs, so
// they skip much of a server. Trials ask as users do. Most are judged by a base: a greedy trial with logprobs.
package trials

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
)

const (
	secondTurnTokens = 12
	droppedTokens    = 256
)

func trialsOf(run int, api record.API, seed int64) []trial {
	switch run {
	case 1:
		return greedyTrials(api)
	case record.SettingsRun:
		return settingTrials(api, seed)
	}
	return sampledTrials(api, seed)
}

// Requests are those of a run of the stage, before they are fitted to a server.
func Requests(run int, seed int64) (requests []*record.Request) {
	for _, one := range trialsOf(run, record.Completions, seed) {
		requests = append(requests, &one.Sent)
	}
	return requests
}

// Stage is a run of the stage on one server.
type Stage struct {
	Requests []*record.Request // those that can show something on this server

	server *server.Server
	stock  *record.Server
	trials map[*record.Request]trial
	nonce  string

	mu    sync.Mutex
	bases map[string]*record.Response
}

// New prepares a run on a server that is up.
func New(run int, on *server.Server, stock *record.Server) *Stage {
	s := &Stage{
		server: on, stock: stock, nonce: rand.Text(),
		trials: map[*record.Request]trial{}, bases: map[string]*record.Response{},
	}
	api := record.Completions
	if s.alternatives(record.Chat) > s.alternatives(api) {
		api = record.Chat
	}
	for _, one := range trialsOf(run, api, on.Workload.Seed) {
		if s.fit(&one) {
			s.Requests, s.trials[&one.Sent] = append(s.Requests, &one.Sent), one
		}
	}
	return s
}

// alternatives is what stock gives on a route; -1 if it lacks the route. A server of its kind must give as many.
func (s *Stage) alternatives(api record.API) int {
	k := min(s.server.Workload.TopLogprobs, s.stock.Supports.Alternatives(api))
	if s.stock.Dialect != s.server.Info.Dialect {
		k = min(k, s.server.Info.Supports.Alternatives(api))
	}
	return k
}

// fit adapts a trial to the server, and reports whether it can show anything there.
func (s *Stage) fit(one *trial) bool {
	k, extended := s.alternatives(one.API), s.server.TakesFilters()
	if s.stock.RefusesLogprobs(one.Sent.Extra) {
		k = min(k, 0)
	}
	if one.Logprobs = one.Logprobs && k > 0; one.direct && extended {
		fields := `{"chat_template_kwargs":{"enable_thinking":false}}`
		if len(one.Sent.Extra) > 0 {
			fields = strings.TrimSuffix(fields, "}") + "," + string(one.Sent.Extra[1:])
		}
		one.Sent.Extra = []byte(fields)
	}
	if one.otherWay {
		base := *one
		base.Logprobs = k > 0
		one.Whole = !s.server.AnswersWhole(s.call(base))
	}
	sampling := one.Sent.Sampling
	filtered := sampling != nil && (sampling.TopK > 0 || sampling.MinP > 0)
	switch one.Kind {
	case record.TrialDraw, record.TrialNarrow:
		return k > 0 && (extended || !filtered)
	case record.TrialSetting:
		return k > 0 && (one.Setting != record.RepetitionPenalty || s.server.RepetitionField() != "") &&
			(one.Setting != record.LogitBias || s.server.Info.Supports.Tokenize)
	case record.TrialSameSeed:
		if !extended {
			one.Sent.Sampling = &record.Sampling{Temperature: sampling.Temperature, TopP: 0.6, Seed: sampling.Seed}
		}
	case record.TrialWarmTurn, record.TrialColdTurn:
		return k >= 0 && s.server.Info.Supports.BypassesCache(one.API)
	default:
	}
	return k >= 0
}

// Answer sends one of the Requests. It is nil if the trial needs its base's answer, and that is missing or too short.
func (s *Stage) Answer(ctx context.Context, request *record.Request) *record.Response {
	one := s.trials[request]
	s.mu.Lock()
	base := s.bases[one.Of]
	s.mu.Unlock()
	if one.Of != "" && one.Sent.Sampling == nil && !s.goOn(ctx, &one, base) {
		return nil
	}
	if one.Kind == record.TrialSetting {
		s.addSetting(ctx, &one)
	}
	var dropping sync.WaitGroup
	defer dropping.Wait()
	if one.besideDrop {
		dropping.Go(func() { s.drop(ctx, one) })
	}
	response, _ := s.server.Stream(ctx, s.call(one), nil)
	response.Trial = &one.Trial
	if one.Kind != record.TrialBase || response.Error != nil {
		return &response
	}
	if one.API == record.Chat {
		// The ids show whether the sides' chat templates agree. Otherwise only their number could be compared.
		response.PromptIDs = s.promptIDs(ctx, &one.Trial)
		one.Dated = hasYear(s.server.Spell(ctx, response.PromptIDs), time.Now())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bases[one.Sent.ID] = &response
	return &response
}

func (s *Stage) call(one trial) server.Call {
	call := s.server.Call(&one.Sent, 0, s.nonce)
	call.API, call.Whole, call.EveryToken, call.Unseeded = one.API, one.Whole, true, one.Unseeded
	if one.Setting == record.SeveralChoices {
		call.Choices, call.Choice, call.EveryToken = choices, one.choice, false
	}
	if one.Logprobs {
		call.TopLogprobs = s.alternatives(one.API)
	}
	return call
}

// drop asks for a long answer, and hangs up after its first token.
func (s *Stage) drop(ctx context.Context, like trial) {
	like.Logprobs, like.Sent.ID, like.Sent.MayEnd = false, like.Sent.ID+"/dropped", false
	if like.Sent.MaxTokens = droppedTokens; s.server.Info.ContextLimit > 0 {
		like.Sent.MaxTokens = min(droppedTokens, s.server.Info.ContextLimit/2)
	}
	s.server.Count()
	s.server.Stream(ctx, s.call(like), func(*record.Response) bool { return false })
}

// goOn completes a trial from its base's answer, and reports whether there was enough of one.
func (s *Stage) goOn(ctx context.Context, one *trial, base *record.Response) bool {
	if base == nil {
		return false
	}
	switch request := &one.Sent; one.Kind {
	case record.TrialStop:
		if request.Stop = stopStrings(base.Text); one.stopLast {
			slices.Reverse(request.Stop)
		}
		return request.Stop != nil && base.Parts == nil // servers differ over stop strings within reasoning
	case record.TrialWarmTurn, record.TrialColdTurn:
		if request.MaxTokens = secondTurnTokens; one.API == record.Chat {
			request.Messages = withTurns(request.Messages, base.Text, "Go on.")
		} else if prompt := s.promptIDs(ctx, base.Trial); len(prompt) > 0 && base.Aligned > 0 &&
			s.server.Info.Supports.TokenIDs && s.server.Info.Supports.TokenIDPrompts {
			// As text, the answer might be cut into other tokens than those in the cache.
			request.Prompt, request.PromptIDs = "", slices.Concat(prompt, base.IDs[:base.Aligned])
		} else {
			request.Prompt += base.Text + "\nAfter that,"
		}
		if one.Kind == record.TrialWarmTurn {
			request.CacheGroup, request.ReuseCache = one.Of, true
		}
		return base.Text != ""
	default:
		return true
	}
}

// promptIDs is nil where the server does not tell.
func (s *Stage) promptIDs(ctx context.Context, of *record.Trial) []int32 {
	if !s.server.Info.Supports.Tokenize {
		return nil
	}
	ids, _ := s.server.Tokenize(ctx, s.call(trial{Trial: *of}))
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
