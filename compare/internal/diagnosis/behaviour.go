package diagnosis

import (
	"fmt"
	"math"

	"github.com/inferpair/inferpair/compare/internal/behaviour"
)

// Sampler is the kind of a finding about the sampler's draws.
const Sampler = "sampler"

// A BehaviourCheck is a check of the behaviour stage in words.
type BehaviourCheck struct {
	Name    string // what it tests
	Lapse   string // what a server that fails it does
	Untried string // why it may have had nothing to go on; empty if that is no gap
}

// BehaviourChecks are by the kind of their tally, which is also that of their finding.
var BehaviourChecks = map[string]BehaviourCheck{
	behaviour.Error:        {"failed requests", "fails requests that stock answers", ""},
	behaviour.RunsPastEnd:  {"answers that should end", "does not stop at end-of-sequence", "stock ended no answer"},
	behaviour.StopsEarly:   {"answers that should go on", "ends answers without end-of-sequence", ""},
	behaviour.StopStrings:  {"stop strings", "does not stop rightly at a stop string", "no answer was long enough"},
	behaviour.ToolCalls:    {"tool calls", "delivers tool calls differently", "stock made none"},
	behaviour.Reasoning:    {"reasoning", "delivers reasoning differently", "stock showed none"},
	behaviour.Schema:       {"JSON schemas", "does not keep to a JSON schema", "stock took none"},
	behaviour.FinishReason: {"finish reasons", "gives a wrong finish reason", ""},
	behaviour.WrongText:    {"the text of tokens", "gives another text for the same tokens", ""},
	behaviour.Seed:         {"seeds", "does not repeat an answer for its seed", "stock took none"},
	behaviour.Filters: {
		"the sampler's filters", "draws tokens that top_k, top_p or min_p rule out, when no logprobs are asked for",
		"none had logprobs to go by",
	},
	behaviour.ChatRoute: {"the chat route", "differs from stock on the chat route", "nothing there was comparable"},
	behaviour.CompletionsRoute: {
		"the completions route", "differs from stock on the completions route", "nothing there was comparable",
	},
	behaviour.WithoutLogprobs: {
		"answers without logprobs", "answers differently when no logprobs are asked for", "none had logprobs to go by",
	},
	behaviour.SecondTurn: {
		"second turns", "scores a second turn differently when its own answer comes from the cache",
		"none was seen both with and without the cache",
	},
	behaviour.AfterCancel: {
		"answers after a cancel", "answers differently after a stream was dropped", "none had logprobs to go by",
	},
}

// BehaviourFinding names a check that a patch has failed.
func BehaviourFinding(kind string, lapses []behaviour.Lapse) Finding {
	finding := Finding{Kind: kind, Summary: "In " + BehaviourChecks[kind].Name + "."}
	if kind == behaviour.Error {
		finding.Kind = faultNames[behaviour.Error].kind
	}
	for _, lapse := range lapses[:min(len(lapses), mostRequestIDs)] {
		finding.RequestIDs = append(finding.RequestIDs, lapse.Request)
	}
	return finding
}

// LeanPhrase says what a sampler with a lean does, in words that follow "it".
func LeanPhrase(lean behaviour.Lean) string {
	often := "too often"
	if lean.Size < 0 {
		often = "too seldom"
	}
	switch lean.Kind {
	case behaviour.LeanTemperature:
		if factor := math.Exp(lean.Size); factor < 10 && factor > 0.1 {
			return fmt.Sprintf("draws as if the temperature were about %.2g times as high", factor)
		} else if factor < 1 {
			return "nearly always draws the best token"
		}
		return "does not prefer the likelier tokens"
	case behaviour.LeanOther:
		if lean.Size > 0 {
			return "draws tokens that these settings rule out or make rare"
		}
		return "draws unlikely tokens too seldom"
	case behaviour.LeanBest:
		return "draws the best token " + often
	case behaviour.LeanLast:
		return "draws the last of the tokens that it should keep " + often
	case behaviour.LeanID:
		return "draws tokens with high ids " + often
	case behaviour.LeanStreak:
		return "lets one token's draw depend on the one before"
	}
	return "draws the same token for different seeds " + often
}
