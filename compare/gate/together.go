package gate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

// neverTogether names the combinations that the patched server did not meet, by what it really had in flight.
func neverTogether(whole subject) (sentences []string) {
	var fullest *result.Setting
	cached := 0
	for _, cell := range whole.result.Cells {
		if sent := cell.Patched; cell.MainView() != nil && sent.Together != nil {
			if cached = max(cached, sent.Together.CachedTokens); fullest == nil ||
				*sent.PeakConcurrency > *fullest.PeakConcurrency ||
				*sent.PeakConcurrency == *fullest.PeakConcurrency && cell.Phase == record.MixedPhase {
				fullest = sent
			}
		}
	}
	if fullest != nil && *fullest.PeakConcurrency > 1 {
		met := fullest.Together
		text := fmt.Sprintf("Never in flight together: about %d requests that were all much over %d tokens into their "+
			"answers, or whose prompts all had over %d tokens", *fullest.PeakConcurrency, met.DecodedTokens, met.PromptTokens)
		if met.ColdPromptTokens < met.PromptTokens {
			text += fmt.Sprintf(" (%d without the cache)", met.ColdPromptTokens)
		}
		sentences = append(sentences, text+".")
	}
	if cached > 0 {
		sentences = append(sentences, fmt.Sprintf("No cached prefix had over %d tokens.", cached))
	}
	if workload := whole.result.Patched.Workload; workload != nil &&
		cmp.Or(workload.Supplement(record.MixedPhase), &record.Supplement{}).Mix.Shrunk {
		sentences = append(sentences, "The mixed phase was made smaller than usual, since stock is too slow to take all "+
			"of it in a minute.")
	}
	return sentences
}

// unsent names what stock takes besides text for its base model, and was not sent.
func unsent(whole subject) (sentences []string) {
	server := whole.result.Stock.Server
	if server == nil {
		return nil
	}
	adapters := slices.DeleteFunc(slices.Clone(server.Adapters), func(name string) bool {
		return name == server.Model || slices.ContainsFunc(whole.result.Cells, func(cell *result.Cell) bool {
			return cell.Evidence() != nil && slices.Contains(cell.Evidence().Adapters, name)
		})
	})
	if len(adapters) > 0 {
		sentences = append(sentences, "No request went to these adapters: "+prose.List(adapters)+".")
	}
	pictured := func(cell *result.Cell) bool { return cell.Evidence() != nil && cell.Evidence().Media > 0 }
	if server.Supports.Images && !slices.ContainsFunc(whole.result.Cells, pictured) {
		sentences = append(sentences, "Stock takes images, and none was compared.")
	}
	return sentences
}
