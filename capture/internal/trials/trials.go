package trials

import (
	"fmt"
	"math"
	"math/rand/v2"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload"
)

// This file has the requests of the behaviour stage. To change them changes the stage's fingerprint, and stored
// baselines then compare without it.

// trial is a request of the stage before it is fitted to a server.
type trial struct {
	record.Trial
	besideDrop bool // another stream is dropped while it is answered
	direct     bool // a model that can reason is asked not to, so that a few tokens reach its answer
	otherWay   bool // it is streamed if its base is not, and the reverse, since servers parse the two apart
	stopLast   bool // the stop string that is reached comes last in the list
	choice     int  // which of several is read
}

var (
	trialOpenings = []string{
		"The old lighthouse keeper opened the door and",
		"def parse(line):\n    \"\"\"Split a line into",
		"Café prices in Zürich: espresso 4 €, crème brûlée 9 €,",
		"Three reasons to learn to cook:\n\n1.",
	}
	trialQuestions = []string{"Describe a harbour at dawn.", "Why do cats purr?", "How can I learn to juggle?"}
	// After an example, even a small model answers these in a word and ends.
	shortQuestions = []string{
		"What colour is snow?", "What is the opposite of hot?", "Which animal barks?", "What comes after Monday?",
	}
	trialCities = []string{"Paris", "Tokyo", "Perth"}
	// Models are unsure what follows these, but a few common words hold most of the probability.
	uncertainContexts = []string{"He looked at", "They went", "Yes, it", "This is"}
)

const (
	weatherTool = `"tools":[{"type":"function","function":{"name":"get_weather","description":"Weather in a city",` +
		`"parameters":{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}}}]`
	// No model writes these keys unless it is made to.
	citySchema = `"response_format":{"type":"json_schema","json_schema":{"name":"city","strict":true,"schema":` +
		`{"type":"object","properties":{"zone":{"enum":["north","south"]},"wet":{"type":"boolean"}},` +
		`"required":["zone","wet"],"additionalProperties":false}}}`
)

// draws lists the sampler's settings, with how many requests take each.
var draws = []struct {
	record.Sampling
	requests int
	way      drawWay
}{
	{record.Sampling{Temperature: 0.7, TopP: 1}, 40, shown},
	{record.Sampling{Temperature: 1.4, TopP: 1, TopK: 5}, 32, shown},
	{record.Sampling{Temperature: 1, TopP: 0.7}, 28, shown},
	{record.Sampling{Temperature: 1, TopP: 0.9}, 20, shown},
	{record.Sampling{Temperature: 1, TopP: 1, MinP: 0.15}, 12, shown},
	{record.Sampling{Temperature: 1, TopP: 1}, 16, shown},
	{record.Sampling{Temperature: 0.6, TopP: 0.9}, 6, shownInChat},
	{record.Sampling{Temperature: 0.4, TopP: 1}, 80, fused},
	{record.Sampling{Temperature: 1.5, TopP: 1, TopK: 3}, 48, fused},
	{record.Sampling{Temperature: 1, TopP: 0.5}, 48, fused},
}

type drawWay int

const (
	shown drawWay = iota // with logprobs
	shownInChat
	// Fused has neither logprobs nor a seed. llama.cpp samples on the GPU only without the first, and vLLM takes its
	// fused kernel only without the second.
	fused
)

// narrowSettings each leave only the best token, or one at a near-tie with it. Without its filter, each would soon
// draw another. So they test the fused sampler in decode steps, where no logprobs tell what it should draw.
var narrowSettings = []record.Sampling{
	{Temperature: 2, TopP: 1, TopK: 1}, {Temperature: 1.5, TopP: 0.001}, {Temperature: 2, TopP: 1, MinP: 0.9},
}

const (
	drawnTokens  = 16
	chatTokens   = 24
	narrowTokens = 8
	seedPairs    = 20
)

// greedyTrials are sent one at a time, in this order. Those after a cancel repeat bases of the given route.
func greedyTrials(api record.API) (trials []trial) {
	// add appends a base and the kinds that follow from it. OtherWay is meant for those without logprobs.
	add := func(base trial, kinds ...record.TrialKind) {
		base.Kind, base.Logprobs, base.Sent.MayEnd = record.TrialBase, true, true
		base.Sent.CacheGroup = base.Sent.ID
		otherWay := base.otherWay
		base.otherWay = false
		trials = append(trials, base)
		for _, kind := range kinds {
			next := following(base, kind, string(kind))
			next.otherWay = otherWay && !next.Logprobs
			trials = append(trials, next)
		}
	}
	everyKind := []record.TrialKind{record.TrialWarmTurn, record.TrialColdTurn, record.TrialPlain, record.TrialStop}
	repeated := map[record.API][]trial{}
	for i, opening := range trialOpenings {
		base := trial{Trial: record.Trial{API: record.Completions}, otherWay: i%2 == 1, stopLast: i >= 2}
		base.Sent = record.Request{ID: fmt.Sprint("text-", i+1), Prompt: opening, MaxTokens: 24}
		add(base, everyKind...)
		for n := range narrowSettings {
			trials = append(trials, narrowTrial(base, n))
		}
		repeated[record.Completions] = append(repeated[record.Completions], base)
	}
	for i, question := range trialQuestions {
		base := chatTrial(fmt.Sprint("chat-", i+1), chatTokens, question)
		base.otherWay, base.stopLast = i == 1, i == 2
		add(base, everyKind...)
		trials = append(trials, narrowTrial(base, i)) // only one, since a chat's prompt is long
		repeated[record.Chat] = append(repeated[record.Chat], base)
	}
	for i, question := range shortQuestions {
		// The first two get 192 tokens, so that a reasoning model can reach its answer. Any other model ends early.
		base := chatTrial(fmt.Sprint("short-", i+1), []int{192, 16}[i/2],
			"Answer in one word. What colour is grass?", "Green.", question)
		base.direct, base.otherWay = i >= 2, i%2 == 1
		add(base, record.TrialPlain)
	}
	for i, city := range trialCities {
		tool := chatTrial(fmt.Sprint("tool-", i+1), 56,
			"Call the weather function for "+city+". Reply with the tool call only.")
		tool.Sent.Extra = fmt.Appendf(nil, `{"tool_choice":%q,%s}`, []string{"auto", "required"}[i%2], weatherTool)
		schema := chatTrial(fmt.Sprint("schema-", i+1), 40, "Describe "+city+" in JSON.")
		schema.Sent.Extra, tool.direct, schema.direct = []byte("{"+citySchema+"}"), true, true
		tool.otherWay, schema.otherWay = true, true
		add(tool, record.TrialPlain)
		add(schema, record.TrialPlain)
	}
	for i, base := range repeated[api][:3] {
		// A dropped request can harm those in its batch, or the one that gets its slot.
		beside := following(base, record.TrialAfterCancel, "beside-cancel")
		beside.besideDrop = true
		trials = append(trials, beside, following(repeated[api][(i+1)%3], record.TrialAfterCancel, "after-cancel"))
	}
	return trials
}

func narrowTrial(base trial, setting int) trial {
	next := following(base, record.TrialNarrow, fmt.Sprint("narrow-", setting+1))
	next.Logprobs, next.Unseeded = false, true
	next.Sent.Sampling, next.Sent.MaxTokens = new(narrowSettings[setting]), narrowTokens
	return next
}

// following is a trial with a base's request, and a cache of its own.
func following(base trial, kind record.TrialKind, suffix string) trial {
	next := base
	next.Kind, next.Of, next.otherWay = kind, base.Sent.ID, false
	next.Logprobs = kind != record.TrialPlain && kind != record.TrialStop
	next.Sent.ID, next.Sent.CacheGroup, next.Sent.MayEnd = base.Sent.ID+"/"+suffix, "", true
	return next
}

type chatTurn struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// chatTrial has turns that alternate from the user. There is no system turn, which some templates refuse.
func chatTrial(id string, tokens int, texts ...string) trial {
	return trial{Trial: record.Trial{
		API: record.Chat, Sent: record.Request{ID: id, Messages: withTurns(nil, texts...), MaxTokens: tokens},
	}}
}

// withTurns goes on with a chat that this file has written.
func withTurns(messages json.RawMessage, texts ...string) json.RawMessage {
	var turns []chatTurn
	_ = json.Unmarshal(messages, &turns) // none at all is an empty chat
	for _, text := range texts {
		turns = append(turns, chatTurn{[]string{"user", "assistant"}[len(turns)%2], text})
	}
	messages, _ = json.Marshal(turns) // strings cannot fail
	return messages
}

// sampledTrials may be sent in any order. Each draw has a seed of its own, so that the draws are independent.
func sampledTrials(api record.API, seed int64) (trials []trial) {
	seeds := rand.NewPCG(uint64(seed), 0)
	contextID := func(i int) string { return fmt.Sprint("context-", i%len(uncertainContexts)+1) }
	newTrial := func(kind record.TrialKind, id string, i, tokens int, sampling *record.Sampling) trial {
		if sampling != nil {
			sampling.Seed = int64(seeds.Uint64() & math.MaxInt32) // llama.cpp keeps only 32 bits
		}
		return trial{direct: api == record.Chat, Trial: record.Trial{Kind: kind, API: api, Sent: record.Request{
			ID: id, Prompt: uncertainContexts[i%len(uncertainContexts)], MaxTokens: tokens, Sampling: sampling,
			MayEnd: true,
		}}}
	}
	for i := range uncertainContexts {
		base := newTrial(record.TrialBase, contextID(i), i, 1, nil)
		base.Logprobs = true
		trials = append(trials, base)
	}
	for n, setting := range draws {
		for i := range setting.requests {
			draw := newTrial(record.TrialDraw, fmt.Sprintf("draw-%d-%02d", n+1, i+1), i, drawnTokens,
				new(setting.Sampling))
			if draw.Logprobs, draw.Of = true, contextID(i); setting.way == fused {
				draw.Logprobs, draw.Unseeded, draw.Sent.MaxTokens = false, true, 1
			} else if setting.way == shownInChat {
				draw.API, draw.Of, draw.direct = record.Chat, "", true
				draw.Sent.Prompt, draw.Sent.Messages = "", withTurns(nil, trialQuestions[i%len(trialQuestions)])
				draw.Sent.MaxTokens = chatTokens
			}
			trials = append(trials, draw)
		}
	}
	for i := range seedPairs {
		// Among few tokens, rounding seldom moves a random number from one to the next.
		sampling := &record.Sampling{Temperature: 1, TopP: 1, TopK: 5}
		first := newTrial(record.TrialSameSeed, fmt.Sprintf("seed-%02d", i+1), i, 2, sampling)
		trials = append(trials, first, following(first, record.TrialSameSeed, "again"))
		trials[len(trials)-1].Logprobs = false
	}
	return trials
}

// Fingerprint is the same for all captures whose stages can be compared.
func Fingerprint(seed int64) string {
	var requests []record.Request
	for _, one := range append(greedyTrials(record.Completions), sampledTrials(record.Completions, seed)...) {
		requests = append(requests, one.Sent)
	}
	return workload.Fingerprint(requests, record.Workload{Seed: seed})
}
