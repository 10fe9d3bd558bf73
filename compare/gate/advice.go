package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// advice says which design would decide a question of speed, and what it would cost.
type advice struct {
	remark
	units int // runs or starts a side; 0 if no practical number would do
}

// usualUnits is the size of the design whose intervals need no allowance.
const usualUnits = 4

// mostUnits is the largest design that is worth advising.
const mostUnits = 100

// adviseOn is for an interval that holds a limit. Both are in the quantity's own terms, so a ratio for a change.
func adviseOn(s subject, spread *result.Spread, units int, limit float64, tests int) advice {
	const narrow = 1 + threshold.ToleratedLossPercent/100.0
	design := s.result.Design
	if design.Allowance || units < 2 {
		// The interval rests on an allowance, so nothing is known of how many units it takes.
		return offer(design, usualUnits, "would measure how much speed varies, where this run had to assume it")
	}
	runsToClear := func(limit float64) int {
		needed, runs := spread.UnitsToClear(units, limit, tests), len(s.cell.Patched.RunOutputTokensS)
		if design.Unit == result.UnitRound && runs > 0 && units > runs {
			return (needed*runs + units - 1) / units
		}
		return needed
	}
	if needed := runsToClear(limit); needed > 0 && needed <= mostUnits {
		return offer(design, needed, "would settle it")
	}
	if _, high, _ := spread.Bounds(tests); high <= narrow*spread.Centre {
		return advice{remark: "It is too close to the limit for more runs to settle."}
	}
	// The interval is wide, and its centre happens to lie on the limit.
	if needed := runsToClear(narrow * spread.Centre); needed > 0 && needed <= mostUnits {
		narrower := offer(design, needed,
			fmt.Sprintf("would narrow the interval to %d%% either way", threshold.ToleratedLossPercent))
		return advice{"Speed varied too much to tell, so a quieter machine would help most. " + narrower.remark, needed}
	}
	return advice{remark: "Speed varied too much for more runs to settle it; use a quieter machine."}
}

// offer advises so many units a side, and says what they would achieve.
func offer(design result.Design, units int, effect string) advice {
	if design.UnitS == 0 { // another tool's files
		return advice{say("About %d runs a side %s.", units, effect), units}
	}
	flags := fmt.Sprintf("--runs %d", units)
	if design.Managed { // runs within one start share what is peculiar to its process
		flags += fmt.Sprintf(" --starts %d", units)
	}
	if !design.Paired && design.Unit != result.UnitRound {
		flags += " for both captures"
	}
	cost := prose.Duration(design.UntimedS + float64(units)*design.UnitS)
	text := say("Using %s, which takes about %s, %s.", flags, cost, effect)
	if design.Unit == result.UnitStart && design.Paired {
		text += " Two starts would do if both servers could stay up, which takes {port} and room for both."
	}
	return advice{text, units}
}
