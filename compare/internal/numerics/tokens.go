package numerics

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// A fault in the last tile of the output projection spoils a range of token ids. Those are the rarest tokens, so it
// adds almost nothing to the KL. But they do turn up low in the teacher's lists, and then not in the candidate's.

const largestID = 1 << 20 // several times the largest vocabulary in use

// tokenMark counts how often the teacher listed a token, and how often of those the candidate had it far off.
type tokenMark struct {
	listed, off int32
	// prompts are the first few on which it was off. Each is stored as its index plus one, so that 0 means unused.
	prompts [threshold.TokenBandPrompts]int32
}

type tokenMarks struct{ byID []tokenMark }

// mark takes in the two lists of one position. A nil receiver ignores them.
func (m *tokenMarks) mark(teacher, candidate *topList, prompt int) {
	if m == nil {
		return
	}
	for i, id := range teacher.ids {
		if id < 0 || id >= largestID {
			continue
		}
		j := slices.Index(candidate.ids, id)
		if j < 0 && teacher.logprobs[i] == slices.Min(candidate.logprobs) {
			continue // a tie for the last place, which logits of 16 bits often make, may be broken either way
		}
		m.byID = grow(m.byID, int(id)+1)
		mark := &m.byID[id]
		if mark.listed++; j < 0 || math.Abs(teacher.logprobs[i]-candidate.logprobs[j]) >= threshold.TokenShift {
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

// TokenBand is a range of token ids, with the tokens in it that the teacher listed.
type TokenBand struct {
	FromID, ToID int
	Listed, Off  int // distinct tokens; each counts as off by the share of its sightings that were
	Prompts      int // on which they were off, counting only the first few of each
	// ListedOutside and OffOutside count the same over all other ids.
	ListedOutside, OffOutside int
}

// Score is the log of how much likelier the band is at its own rate of tokens that are off than by chance, or 0 if
// its rate is lower.
func (b TokenBand) Score() float64 {
	rate := float64(b.Off) / float64(max(b.Listed, 1))
	if rate <= b.byChance() {
		return 0
	}
	return float64(b.Listed) * logRatio(rate, min(rate, 1-1e-9), b.byChance())
}

// byChance is the rate at which rounding pushes tokens off the bottom of a list. It depends on the model and on the
// patch, so it is taken from the whole vocabulary.
func (b TokenBand) byChance() float64 {
	overall := float64(max(b.Off+b.OffOutside, 1)) / float64(max(b.Listed+b.ListedOutside, 1))
	return min(threshold.RareTokenFactor*overall, threshold.MostOffByChance)
}

// logRatio is the evidence of one token, off by the given share, for a faulty rate against the rate by chance.
func logRatio(off, faulty, byChance float64) float64 {
	return off*math.Log(faulty/byChance) + (1-off)*math.Log((1-faulty)/(1-byChance))
}

// band is the range that looks most as if it were lost, at nearly all positions or at half of them.
func (m *tokenMarks) band() TokenBand {
	byChance := m.describe(0, largestID).byChance()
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
		if run += logRatio(mark.offShare(), rate, byChance); run > best {
			best, fromID, toID = run, from, id
		}
	}
	return fromID, toID
}

func (m *tokenMarks) describe(fromID, toID int) TokenBand {
	band, prompts := TokenBand{FromID: fromID, ToID: toID}, source.PromptSet{}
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
