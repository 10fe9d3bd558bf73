package numerics

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// A fault in the last tile of the output projection spoils a range of token ids. Those are the rarest tokens, so it
// adds almost nothing to the KL. But they do turn up low in stock's lists, and then not in the patched side's.

const largestID = 1 << 20 // several times the largest vocabulary in use

// tokenMark counts how often stock listed a token, and how often of those the patched side had it far off.
type tokenMark struct {
	listed, off int32
	// prompts are the first few on which it was off. Each is stored as its index plus one, so that 0 means unused.
	prompts [threshold.TokenBandPrompts]int32
}

type tokenMarks struct{ byID []tokenMark }

// mark takes in the two lists of one position. A nil receiver ignores them.
func (m *tokenMarks) mark(stock, patched *topList, prompt int) {
	if m == nil {
		return
	}
	for i, id := range stock.ids {
		if id < 0 || id >= largestID {
			continue
		}
		j := slices.Index(patched.ids, id)
		if j < 0 && stock.logprobs[i] == slices.Min(patched.logprobs) {
			continue // a tie for the last place, which logits of 16 bits often make, may be broken either way
		}
		m.byID = grow(m.byID, int(id)+1)
		mark := &m.byID[id]
		if mark.listed++; j < 0 || math.Abs(stock.logprobs[i]-patched.logprobs[j]) >= threshold.TokenShift {
			mark.offOn(prompt)
		}
	}
}

func (m *tokenMark) offOn(prompt int) {
	m.off++
	if free := slices.Index(m.prompts[:], 0); free >= 0 && !slices.Contains(m.prompts[:], int32(prompt+1)) {
		m.prompts[free] = int32(prompt + 1)
	}
}

// offShare makes each token one trial, however often it was listed, since its sightings are not independent.
func (m tokenMark) offShare() float64 { return float64(m.off) / float64(max(m.listed, 1)) }

// band is the range that looks most as if it were lost, at nearly all positions or at half of them.
func (m *tokenMarks) band() result.TokenBand {
	byChance := m.describe(0, largestID).ByChance()
	whole, half := m.describe(m.scan(0.95, byChance)), m.describe(m.scan((1+byChance)/2, byChance))
	if half.Score() > whole.Score() {
		return half
	}
	return whole
}

// scan finds the range with the most evidence for one rate of tokens that are off.
func (m *tokenMarks) scan(rate, byChance float64) (fromID, toID int) {
	var run, best float64
	from := 0
	for id, mark := range m.byID {
		if mark.listed == 0 {
			continue
		}
		if run <= 0 {
			run, from = 0, id
		}
		if run += stat.LogRatio(mark.offShare(), rate, byChance); run > best {
			best, fromID, toID = run, from, id
		}
	}
	return fromID, toID
}

func (m *tokenMarks) describe(fromID, toID int) result.TokenBand {
	band, prompts := result.TokenBand{FromID: fromID, ToID: toID}, source.PromptSet{}
	var inside, outside float64
	for id, mark := range m.byID {
		switch {
		case mark.listed == 0:
		case id < fromID || id > toID:
			band.ListedOutside, outside = band.ListedOutside+1, outside+mark.offShare()
		default:
			band.Listed, inside = band.Listed+1, inside+mark.offShare()
			for _, prompt := range mark.prompts {
				if prompt > 0 {
					prompts[int(prompt-1)] = true
				}
			}
		}
	}
	band.Off, band.OffOutside, band.Prompts = int(math.Round(inside)), int(math.Round(outside)), len(prompts)
	return band
}
