package numerics

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// A fault in the last tile of the output projection spoils a range of token ids. Those are the rarest tokens, so it
// adds almost nothing to the KL. But they do turn up low in the teacher's lists, and then never in the candidate's.

const (
	largestID = 1 << 20 // several times the largest vocabulary in use
	unlisted  = 0
	kept      = -1
)

// tokenMarks has, by token id, unlisted, kept, or else 1 more than the first prompt on which the token was off.
type tokenMarks struct{ byID []int32 }

// mark takes in the two lists of one position. A nil receiver ignores them.
func (m *tokenMarks) mark(teacher, candidate *topList, prompt int) {
	if m == nil {
		return
	}
	for i, id := range teacher.ids {
		if id < 0 || id >= largestID {
			continue
		}
		if m.byID = grow(m.byID, int(id)+1); m.byID[id] == kept {
			continue
		}
		if j := slices.Index(candidate.ids, id); j >= 0 &&
			math.Abs(teacher.logprobs[i]-candidate.logprobs[j]) < threshold.TokenShift {
			m.byID[id] = kept
		} else if m.byID[id] == unlisted {
			m.byID[id] = int32(prompt) + 1
		}
	}
}

// TokenBand is a range of token ids, with the tokens in it that the teacher listed.
type TokenBand struct {
	FromID, ToID int
	Listed, Off  int // distinct tokens
	Prompts      int // on which those that are off were first listed
	// ListedOutside and OffOutside count the same over all other ids.
	ListedOutside, OffOutside int
}

// Score is high for a long run of tokens that are off.
func (b TokenBand) Score() int { return b.Off - threshold.KeptTokenCost*(b.Listed-b.Off) }

// band is the range with the highest score.
func (m *tokenMarks) band() (best TokenBand) {
	var run, all TokenBand
	for id, mark := range m.byID {
		if mark == unlisted {
			continue
		}
		if run.Score() <= 0 {
			run = TokenBand{FromID: id}
		}
		run.ToID, run.Listed, all.Listed = id, run.Listed+1, all.Listed+1
		if mark != kept {
			run.Off, all.Off = run.Off+1, all.Off+1
		}
		if run.Score() > best.Score() {
			best = run
		}
	}
	prompts := source.PromptSet{}
	for id := best.FromID; best.Off > 0 && id <= best.ToID; id++ {
		if m.byID[id] > 0 {
			prompts[int(m.byID[id])] = true
		}
	}
	best.Prompts, best.ListedOutside, best.OffOutside = len(prompts), all.Listed-best.Listed, all.Off-best.Off
	return best
}
