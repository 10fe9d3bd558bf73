package behaviour

import (
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// A narrow trial is sampled under one filter that leaves only the best token. Where a server ignores that filter, luck
// decides which of its answers show it. So a filter that stock ignores is left out on both sides: its lapses would
// either be held against the patch, or hide those of a filter that only the patch breaks.

// checkFilters needs the sampler's fits.
func (r *stageReading) checkFilters() {
	for _, filter := range filters {
		if r.stockIgnores(filter) {
			r.IgnoredFilters = append(r.IgnoredFilters, filter.name)
			continue
		}
		for _, side := range []*stageSide{r.stock, r.patched} {
			for _, answer := range side.narrowAnswers(filter) {
				anchor := side.answers[answer.Trial.Of]
				if side.right(Filters, answer); !isStartOf(answer, anchor) && side.leaves(anchor, answer) {
					side.wrong(Filters, answer, anchor, "leaves the greedy answer at %s", describeSetting(answer.Trial))
				}
			}
		}
	}
}

// stockIgnores holds stock to the evidence that would fail a patch. Its draws may come from another sampler than its
// narrow answers do, so they count only if one of those is not the greedy answer.
func (r *stageReading) stockIgnores(f filter) bool {
	lapses, allGreedy := 0, true
	for _, answer := range r.stock.narrowAnswers(f) {
		if anchor := r.stock.answers[answer.Trial.Of]; !isStartOf(answer, anchor) {
			allGreedy = false
			if r.stock.leaves(anchor, answer) {
				lapses++
			}
		}
	}
	return lapses >= threshold.Lapses || !allGreedy && slices.ContainsFunc(r.Sampler, func(fit SamplerFit) bool {
		return strings.Contains(fit.Setting, f.name) && slices.ContainsFunc(fit.Leans, func(lean Lean) bool {
			return lean.Kind == LeanOther && lean.Size > 0 && lean.StockAtSize >= threshold.SamplerEvidence
		})
	})
}

// narrowAnswers lists those under one filter that have an anchor to be judged by.
func (s *stageSide) narrowAnswers(f filter) []*record.Response {
	return slices.DeleteFunc(s.inOrder(), func(answer *record.Response) bool {
		trial := answer.Trial
		anchor := s.answers[trial.Of]
		return trial.Kind != record.TrialNarrow || trial.Sent.Sampling == nil || f.value(*trial.Sent.Sampling) == 0 ||
			anchor == nil || anchor.Aligned == 0 || !s.plainAgrees(anchor)
	})
}

// isStartOf says that an answer is its anchor's as far as its length allows.
func isStartOf(answer, anchor *record.Response) bool {
	begun := strings.TrimSpace(strings.TrimRight(answer.Text, "\uFFFD")) // it may be cut within a character
	whole := strings.TrimSpace(anchor.Text)
	return strings.TrimSpace(answer.Text) == whole || answer.Finish == "length" && strings.HasPrefix(whole, begun)
}
