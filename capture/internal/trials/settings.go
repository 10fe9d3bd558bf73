package trials

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
)

// This file has the trials of the sampler's other paths. They are outside the stage's fingerprint, and are compared
// where both captures have them.

const choices = 2

var (
	// After these a model soon repeats a word or a sign, so that a penalty has something to act on.
	repetitiveOpenings = []string{
		"We bought apples, pears,", "The cat sat on the mat, and the", "It is what it is, and it", "x = x + 1\ny =",
		"She was tired. She was", "One of the men said to one", "To be or not to be, to", "a rose, a lily,",
	}
	// The sizes are no round numbers, so that a penalised token does not tie with another in a 16-bit format.
	penalties = map[string]float64{
		record.FrequencyPenalty: 1.37, record.PresencePenalty: 1.93, record.RepetitionPenalty: 1.31,
	}
	commonWords = []string{" the", " a", ",", ".", " and", " was", " is"}
)

func settingTrials(api record.API, seed int64) (trials []trial) {
	add := func(kind record.TrialKind, id, prompt string, tokens int) *trial {
		trials = append(trials, trial{direct: api == record.Chat, Trial: record.Trial{
			Kind: kind, API: api, Logprobs: true,
			Sent: record.Request{ID: id, Prompt: prompt, MaxTokens: tokens, MayEnd: true},
		}})
		return &trials[len(trials)-1]
	}
	for _, setting := range []string{
		record.FrequencyPenalty, record.PresencePenalty, record.RepetitionPenalty, record.LogitBias, record.SeveralChoices,
	} {
		for i, opening := range repetitiveOpenings {
			one := add(record.TrialSetting, fmt.Sprint(setting, "-", i+1), opening, drawnTokens)
			if one.Setting, one.choice = setting, (i+1)%choices; penalties[setting] == 0 {
				one.Sent.MaxTokens = narrowTokens
			}
			if setting == record.SeveralChoices { // vLLM refuses them for a greedy request
				one.Sent.Sampling = &record.Sampling{Temperature: 1, TopP: 0.001, Seed: seed & math.MaxInt32}
			}
		}
	}
	// A top-p that leaves out little takes many draws to show.
	const wideDraws = 56
	seeds := rand.NewPCG(uint64(seed), record.SettingsRun)
	for i := range wideDraws {
		context := i % len(uncertainContexts)
		draw := add(record.TrialDraw, fmt.Sprintf("wide-%02d", i+1), uncertainContexts[context], drawnTokens)
		draw.Of, draw.Sent.Sampling = fmt.Sprint("context-", context+1), &record.Sampling{
			Temperature: 1, TopP: []float64{0.9, 0.95, 0.95}[i%3], Seed: int64(seeds.Uint64() & math.MaxInt32),
		}
	}
	return trials
}

// addSetting puts a trial's setting among its further fields, in the server's own words.
func (s *Stage) addSetting(ctx context.Context, one *trial) {
	fields := map[string]any{}
	_ = json.Unmarshal(one.Sent.Extra, &fields) // it may have none
	switch one.Setting {
	case record.SeveralChoices:
		return
	case record.LogitBias:
		const ban = -100
		bias := map[int32]int{}
		for _, word := range commonWords {
			// Alone, a word may get another token than it has within a text.
			if ids, _ := s.server.TextIDs(ctx, "Then"+word); len(ids) > 0 {
				bias[ids[len(ids)-1]] = ban
			}
		}
		fields[one.Setting], one.Banned = bias, commonWords
	case record.RepetitionPenalty:
		fields[s.server.RepetitionField()] = penalties[one.Setting]
	default:
		fields[one.Setting], one.Penalty = penalties[one.Setting], penalties[one.Setting]
	}
	one.Sent.Extra, _ = json.Marshal(fields) // all of them can be
}
