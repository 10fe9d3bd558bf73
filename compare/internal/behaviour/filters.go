package behaviour

import (
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// A narrow trial is sampled under one filter that leaves only the best token. Where a server ignores that filter, luck
// decides which of its answers show it. So a filter that stock ignores is left out on both sides: its wrong answers
// would either be held against the patch, or hide those of a filter that only the patch breaks.

// checkFilters needs the sampler's fits.
func (r *stageReading) checkFilters() {
	for _, filter := range filters {
		if r.stockIgnores(filter) {
			r.IgnoredFilters = append(r.IgnoredFilters, filter.name)
			continue
		}
		for _, side := range []*stageSide{r.stock, r.patched} {
			for _, answer := range side.narrowAnswers(filter) {
				base := side.answers[answer.Trial.Of]
				if side.right(result.StageFilters, answer); !isStartOf(answer, base) && side.leaves(base, answer) {
					side.wrong(result.StageFilters, answer, base, "leaves the greedy answer at %s", settingOf(answer.Trial))
				}
			}
		}
	}
}

// stockIgnores holds stock to the evidence that would fail a patch. Its draws may come from another sampler than its
// narrow answers do, so they count only if one of those is not the greedy answer.
func (r *stageReading) stockIgnores(f filter) bool {
	wrongAnswers, allGreedy := 0, true
	for _, answer := range r.stock.narrowAnswers(f) {
		if base := r.stock.answers[answer.Trial.Of]; !isStartOf(answer, base) {
			allGreedy = false
			if r.stock.leaves(base, answer) {
				wrongAnswers++
			}
		}
	}
	drawsIgnoreIt := func(fit result.SamplerFit) bool {
		return slices.Contains(fit.Filters, f.name) && slices.ContainsFunc(fit.Leans, func(lean result.Lean) bool {
			return lean.Kind == result.LeanOther && lean.Size > 0 && lean.StockAtSize >= threshold.SamplerEvidence
		})
	}
	return wrongAnswers >= threshold.WrongAnswers || !allGreedy && slices.ContainsFunc(r.Sampler, drawsIgnoreIt)
}

// narrowAnswers lists those under one filter that have a base answer to be judged by.
func (s *stageSide) narrowAnswers(f filter) []*record.Response {
	return slices.DeleteFunc(s.inOrder(), func(answer *record.Response) bool {
		trial := answer.Trial
		base := s.answers[trial.Of]
		return trial.Kind != record.TrialNarrow || trial.Sent.Sampling == nil || f.value(*trial.Sent.Sampling) == 0 ||
			base == nil || base.Aligned == 0 || !s.plainAgrees(base)
	})
}

// isStartOf says that an answer is its base answer's as far as its length allows.
func isStartOf(answer, base *record.Response) bool {
	begun := strings.TrimSpace(strings.TrimRight(answer.Text, "\uFFFD")) // it may be cut within a character
	whole := strings.TrimSpace(base.Text)
	return strings.TrimSpace(answer.Text) == whole || answer.Finish == "length" && strings.HasPrefix(whole, begun)
}
