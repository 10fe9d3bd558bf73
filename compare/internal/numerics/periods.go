package numerics

import (
	"math"

	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Caches are paged and kernels are tiled, so some faults come only when the context has just filled a page or begun
// one. Every other slice dilutes them by the size of the page.

// periodicPart is the positions whose context length leaves one remainder.
type periodicPart struct {
	period, remainder int
	partSums
}

// moments are of the KL at some positions.
type moments struct{ count, sum, squares float64 }

// evident is a mean that is lowered by its uncertainty, so that one spike does not make a remainder the worst.
func (m moments) evident() float64 {
	if m.count < threshold.SlicePrompts || m.sum == 0 {
		return 0
	}
	relativeError := math.Sqrt(max(m.squares-m.sum*m.sum/m.count, 0)) / m.sum
	return m.sum / m.count * math.Exp(-3*relativeError)
}

// worstPeriodic is the remainder, modulo a power of two, at which a view most surely diverges. It is nil unless that
// is well above the view's mean, since the other slices would then see as much.
func (v *viewReading) worstPeriodic() *periodicPart {
	var byRemainder [threshold.LongestPeriod]moments
	v.eachContext(func(a *alignment, i, context int) {
		m, kl := &byRemainder[context%threshold.LongestPeriod], float64(a.kl[i])
		*m = moments{m.count + 1, m.sum + kl, m.squares + kl*kl}
	})
	pool := func(period, remainder int) (all moments) {
		for ; remainder < threshold.LongestPeriod; remainder += period {
			m := byRemainder[remainder]
			all = moments{all.count + m.count, all.sum + m.sum, all.squares + m.squares}
		}
		return all
	}
	var worst *periodicPart
	whole := pool(1, 0)
	highest := whole.sum / max(whole.count, 1)
	for period := threshold.ShortestPeriod; period <= threshold.LongestPeriod; period *= 2 {
		for remainder := range period {
			evident := pool(period, remainder).evident()
			// A fault of period 16 looks just as bad at period 32, on half of its positions. So a longer period is
			// taken only if it is clearly worse.
			if evident > highest && (worst == nil || worst.period == period || evident > 1.25*highest) {
				worst, highest = &periodicPart{period: period, remainder: remainder}, evident
			}
		}
	}
	if worst != nil {
		worst.partSums = v.partWhere(func(context int) bool { return context%worst.period == worst.remainder })
	}
	return worst
}

func (v *viewReading) partWhere(holds func(context int) bool) partSums {
	byAnswer := map[*alignment]sums{}
	v.eachContext(func(a *alignment, i, context int) {
		if holds(context) {
			answer := byAnswer[a]
			answer.add(a.at(i))
			byAnswer[a] = answer
		}
	})
	var all partSums
	for _, a := range v.alignments {
		if answer, found := byAnswer[a]; found {
			all.add(v.cross.prompts, a.request.PromptIndex, answer)
		}
	}
	return all
}

// eachContext visits the scored positions whose context length is known.
func (v *viewReading) eachContext(visit func(a *alignment, position, context int)) {
	for _, a := range v.alignments {
		for i, kl := range a.kl {
			if a.response.PromptTokens != nil && !math.IsNaN(float64(kl)) {
				visit(a, i, *a.response.PromptTokens+i)
			}
		}
	}
}
