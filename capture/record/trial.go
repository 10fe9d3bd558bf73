package record

// TrialKind says what a request of the behaviour stage is for.
type TrialKind string

// The kinds of trial.
const (
	// TrialBase is greedy and has logprobs. The other kinds are judged by what a base shows.
	TrialBase TrialKind = "anchor"
	// TrialPlain is its base again, without logprobs.
	TrialPlain TrialKind = "plain"
	// TrialStop is a plain one with stop strings. One of them is cut from the base's answer.
	TrialStop TrialKind = "stop"
	// TrialWarmTurn goes on from the base's answer, which is in the cache. TrialColdTurn is the same without it.
	TrialWarmTurn TrialKind = "warm-turn"
	TrialColdTurn TrialKind = "cold-turn"
	// TrialAfterCancel is its base again, after a stream was dropped.
	TrialAfterCancel TrialKind = "after-cancel"
	// TrialNarrow is a short plain one that is sampled, through a filter that leaves only the best token.
	TrialNarrow TrialKind = "narrow"
	// TrialDraw is sampled. Unless it is a chat, its base has the same prompt. Without logprobs it has one token.
	TrialDraw TrialKind = "draw"
	// TrialSameSeed is sampled and has no logprobs. Each is sent twice.
	TrialSameSeed TrialKind = "same-seed"
	// TrialSetting takes the best token under one of the sampler's other settings, and has logprobs.
	TrialSetting TrialKind = "setting"
)

// The settings of a TrialSetting.
const (
	FrequencyPenalty  = "frequency_penalty"
	PresencePenalty   = "presence_penalty"
	RepetitionPenalty = "repetition_penalty"
	LogitBias         = "logit_bias"
	SeveralChoices    = "several_choices"
)

// SettingsRun is the run of the behaviour view that has those. Captures of the first release lack it.
const SettingsRun = 3

// Trial is one request of the behaviour stage. Some are made from the server's own answers, so each is stored with
// its response.
type Trial struct {
	Kind     TrialKind `json:"kind"`
	Of       string    `json:"of,omitempty"` // the id of the trial that it repeats or goes on from
	Sent     Request   `json:"sent"`
	API      API       `json:"api"`
	Logprobs bool      `json:"logprobs,omitempty"`
	Whole    bool      `json:"whole,omitempty"`    // it is not streamed
	Unseeded bool      `json:"unseeded,omitempty"` // the server chooses the seed
	// Setting is that of a TrialSetting, and Banned has the tokens that a LogitBias rules out.
	Setting string   `json:"setting,omitempty"`
	Banned  []string `json:"banned,omitempty"`
	// Penalty is what a setting takes from a token's logit for each time that it counts the token. It is 0 for a setting
	// that scales logits or bans tokens.
	Penalty float64 `json:"penalty,omitempty"`
	// Dated says that the chat template put the year into the prompt, which may so change from day to day.
	Dated bool `json:"dated,omitempty"`
}
