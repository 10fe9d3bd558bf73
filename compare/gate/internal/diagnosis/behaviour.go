package diagnosis

import (
	"fmt"
	"math"

	"github.com/inferpair/inferpair/compare/result"
)

// BehaviourFinding names a check that a patch has failed.
func BehaviourFinding(kind string, wrongAnswers []result.WrongAnswer) result.Finding {
	finding := result.Finding{Kind: kind, Summary: "In " + result.BehaviourChecks[kind].Name + "."}
	if kind == result.StageErrors {
		finding.Kind = faultNames[result.FaultError].kind
	}
	for _, wrong := range wrongAnswers[:min(len(wrongAnswers), mostRequestIDs)] {
		finding.RequestIDs = append(finding.RequestIDs, wrong.Request)
	}
	return finding
}

// LeanPhrase says what a sampler with a lean does, in words that follow "it".
func LeanPhrase(lean result.Lean) string {
	often := "too often"
	if lean.Size < 0 {
		often = "too seldom"
	}
	switch lean.Kind {
	case result.LeanTemperature:
		if factor := math.Exp(lean.Size); factor < 10 && factor > 0.1 {
			return fmt.Sprintf("draws as if the temperature were about %.2g times as high", factor)
		} else if factor < 1 {
			return "nearly always draws the best token"
		}
		return "does not prefer the likelier tokens"
	case result.LeanOther:
		if lean.Size > 0 {
			return "draws tokens that these settings rule out or make rare"
		}
		return "draws unlikely tokens too seldom"
	case result.LeanBest:
		return "draws the best token " + often
	case result.LeanLast:
		return "draws the last of the tokens that it should keep " + often
	case result.LeanID:
		return "draws tokens with high ids " + often
	case result.LeanSameSeed:
		if lean.Size > 0 {
			return "draws less likely tokens than stock does with the same seeds"
		}
		return "draws likelier tokens than stock does with the same seeds"
	case result.LeanStreak:
		return "lets one token's draw depend on the one before"
	}
	return "draws the same token for different seeds " + often
}
