package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// advice says which design would decide a question of speed, and what it would cost.
type advice struct {
	design result.Design
	units  int // runs or starts a side; 0 if no practical number would do
	aim    aim
}

// aim is what a larger design would achieve.
type aim int

const (
	settles   aim = iota
	measures      // the interval rests on an allowance, so nothing is known of how many units it takes
	narrows       // the interval is wide, and its centre happens to lie on the limit
	tooClose      // the interval is narrow, and its centre lies on the limit
	tooUneven     // no practical design makes the interval narrow
)

// usualUnits is the size of the design whose intervals need no allowance.
const usualUnits = 4

// mostUnits is the largest design that is worth advising.
const mostUnits = 100

// adviseOn is for an interval that holds a limit. Both are in the quantity's own terms, so a ratio for a change.
func adviseOn(s subject, spread *result.Spread, units int, limit float64, tests int) advice {
	const narrow = 1 + threshold.ToleratedLossPercent/100.0
	design := s.result.Design
	if design.Allowance || units < 2 {
		return advice{design, usualUnits, measures}
	}
	runsToClear := func(limit float64) int {
		needed, runs := spread.UnitsToClear(units, limit, tests), len(s.cell.Patched.RunOutputTokensS)
		if design.Unit == result.UnitRound && runs > 0 && units > runs {
			return (needed*runs + units - 1) / units
		}
		return needed
	}
	if needed := runsToClear(limit); needed > 0 && needed <= mostUnits {
		return advice{design, needed, settles}
	}
	if _, high, _ := spread.Bounds(tests); high <= narrow*spread.Centre {
		return advice{design, 0, tooClose}
	}
	if needed := runsToClear(narrow * spread.Centre); needed > 0 && needed <= mostUnits {
		return advice{design, needed, narrows}
	}
	return advice{design, 0, tooUneven}
}

func (a advice) String() string {
	switch a.aim {
	case measures:
		return a.offer("would measure how much speed varies, where this run had to assume it")
	case narrows:
		return "Speed varied too much to tell, so a quieter machine would help most. " +
			a.offer(fmt.Sprintf("would narrow the interval to %d%% either way", threshold.ToleratedLossPercent))
	case tooClose:
		return "It is too close to the limit for more runs to settle."
	case tooUneven:
		return "Speed varied too much for more runs to settle it; use a quieter machine."
	default:
		return a.offer("would settle it")
	}
}

func (a advice) offer(effect string) string {
	if a.design.UnitS == 0 { // another tool's files
		return fmt.Sprintf("About %d runs a side %s.", a.units, effect)
	}
	flags := fmt.Sprintf("--runs %d", a.units)
	if a.design.Managed { // runs within one start share what is peculiar to its process
		flags += fmt.Sprintf(" --starts %d", a.units)
	}
	if !a.design.Paired && a.design.Unit != result.UnitRound {
		flags += " for both captures"
	}
	cost := prose.Duration(a.design.UntimedS + float64(a.units)*a.design.UnitS)
	text := fmt.Sprintf("Using %s, which takes about %s, %s.", flags, cost, effect)
	if a.design.Unit == result.UnitStart && a.design.Paired {
		text += " Two starts would do if both servers could stay up, which takes {port} and room for both."
	}
	return text
}
