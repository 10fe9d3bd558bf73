package behaviour

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Under a penalty or a bias the best token is not the one with the highest logprob, and engines differ in what they
// count. So such an answer is held to stock's, from which it may part only where rounding can explain that.

// checkSettings then leaves the sides without those answers, since the other checks take the best token to be chosen.
func (r *stageReading) checkSettings() {
	type pair struct{ stock, patched *record.Response }
	bySetting := map[string][]pair{}
	for _, answer := range r.patched.inOrder() {
		if stocks := r.stock.answers[answer.Request]; stocks != nil && stocks.Trial.Kind == record.TrialSetting &&
			stocks.Aligned > 0 && samePromptTokens(stocks, answer) && r.sameKind {
			bySetting[stocks.Trial.Setting] = append(bySetting[stocks.Trial.Setting], pair{stocks, answer})
		}
	}
	for setting, pairs := range bySetting {
		stockActs, patchedActs := 0, 0
		for _, p := range pairs {
			stockActs += int(indicator(r.stock.passesOver(p.stock)))
			patchedActs += int(indicator(r.patched.passesOver(p.patched)))
		}
		if setting == record.SeveralChoices && stockActs > threshold.WrongAnswers {
			// Their top-p allows only the best token, so a stock that ignores it is no standard for them.
			for _, p := range pairs {
				r.stock.wrong(setting, p.stock, nil, "passes over the best token, which alone its top-p allows")
				r.patched.right(setting, p.patched)
			}
			continue
		}
		ignored := patchedActs == 0 && stockActs > threshold.WrongAnswers
		for _, p := range pairs {
			r.stock.right(setting, p.stock)
			r.measure(r.patched, setting, p.patched, p.stock, "stock's answer")
			if flaw := invalidEntry(p.patched); flaw != "" && invalidEntry(p.stock) == "" {
				r.patched.wrong(setting, p.patched, nil, "has %s", flaw).Certain = true
			} else if ignored && r.stock.passesOver(p.stock) {
				r.patched.wrong(setting, p.patched, p.stock, "takes the best token throughout, as if the setting "+
					"were ignored").Certain = true
			} else if why := r.whyNoFlip(p.stock, p.patched); why != "" {
				r.patched.wrong(setting, p.patched, p.stock, "leaves stock's answer %s", why)
			}
		}
	}
	for _, side := range []*stageSide{r.stock, r.patched} {
		maps.DeleteFunc(side.answers, func(_ string, answer *record.Response) bool {
			return answer.Trial.Kind == record.TrialSetting
		})
	}
}

// invalidEntry says what is wrong with an answer's logprobs, or is empty.
func invalidEntry(answer *record.Response) string {
	for _, entry := range source.Entries(&answer.Tokens, answer.Aligned) {
		if flaw := invalidity(entry, true); flaw != "" {
			return flaw
		}
	}
	return ""
}

// passesOver says that an answer has a token that was not the best, as when its setting has acted.
func (s *stageSide) passesOver(answer *record.Response) bool {
	for _, entry := range source.Entries(&answer.Tokens, answer.Aligned) {
		if passedOver(entry, s.Vocabulary) > 0 {
			return true
		}
	}
	return false
}

// parting gives the first entries at which two answers have other tokens, and the tokens before them.
func parting(stock, patched *record.Response) (a, b source.Entry, before []int32, found bool) {
	at := source.AgreedTokens(stock, patched)
	if at >= min(stock.Aligned, patched.Aligned) {
		return a, b, nil, false
	}
	a, b = source.EntryAt(&stock.Tokens, at), source.EntryAt(&patched.Tokens, at)
	return a, b, stock.IDs[:at], len(a.TopIDs) > 0 && len(b.TopIDs) > 0
}

// whyNoFlip is empty if the answers do not part, or if they may have parted at a near-tie after the setting had acted.
func (r *stageReading) whyNoFlip(stock, patched *record.Response) string {
	a, b, before, found := parting(stock, patched)
	if !found {
		if patched.Aligned == 0 && patched.Text != stock.Text {
			return "at its start"
		}
		return ""
	}
	word, trial := r.stock.Vocabulary[a.ID], stock.Trial
	// A penalty lowers only tokens that have come before. In a chat, the template has some too.
	lowered := trial.API == record.Chat || slices.Contains(before, a.ID) ||
		word != "" && strings.Contains(trial.Sent.Prompt, cmp.Or(strings.TrimSpace(word), word))
	last := b.TopLogprobs[len(b.TopLogprobs)-1]
	switch {
	case slices.Contains(trial.Banned, r.patched.Vocabulary[b.ID]) && !slices.Contains(trial.Banned, word):
		return "for a token that was banned"
	case shift(a, b) == 0 && a.Logprob != b.Logprob:
		return "where their logprobs are the same"
	case trial.Setting != record.RepetitionPenalty:
		if !tieBetween(a, b, trial.Penalty) {
			return "where the two tokens are no near-tie under that setting"
		}
	// This penalty scales a logit, and logprobs do not show how large that is.
	case a.Logprob-b.Logprob > threshold.GrossFlip && (!lowered || last-b.Logprob > threshold.GrossFlip):
		return "for a far less likely token"
	}
	return ""
}

// tieBetween says that some whole number of penalties lies between how much each side prefers stock's token to the
// patched side's. Only then can both have chosen rightly.
func tieBetween(stock, patched source.Entry, penalty float64) bool {
	const listedTo = 0.07 // logprobs may be rounded to bfloat16
	unlisted := threshold.RoundingFactor * min(shift(stock, patched), threshold.GrossFlip)
	logprob := func(of, in source.Entry) float64 {
		if at := slices.Index(in.TopIDs, of.ID); at >= 0 {
			return float64(in.TopLogprobs[at])
		}
		return float64(of.Logprob) - unlisted
	}
	least := logprob(stock, patched) - float64(patched.Logprob) - listedTo
	most := float64(stock.Logprob) - logprob(patched, stock) + listedTo
	if penalty == 0 {
		return least <= 0 && most >= 0
	}
	return math.Ceil(least/penalty) <= math.Floor(most/penalty)
}

// shift is the most by which two lists differ in the logprob of one of the best few tokens.
func shift(a, b source.Entry) (most float64) {
	const few = 3
	for i, id := range a.TopIDs[:min(len(a.TopIDs), few)] {
		j := slices.Index(b.TopIDs, id)
		if j < 0 {
			return -threshold.LeastLogprob
		}
		most = max(most, float64(a.TopLogprobs[i]-b.TopLogprobs[j]), float64(b.TopLogprobs[j]-a.TopLogprobs[i]))
	}
	return most
}
