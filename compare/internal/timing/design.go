package timing

import (
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/resources"
	"github.com/inferpair/inferpair/compare/result"
)

// This file chooses the runs that are compared, and says how much their order lets them prove.

// timedPasses lists a level's, in the order of their runs.
func timedPasses(capture *record.Manifest, phase string, level int) (passes []*record.Pass) {
	for i := range capture.Passes {
		if pass := &capture.Passes[i]; pass.View == record.Timed && pass.Phase == phase && pass.Level == level {
			passes = append(passes, pass)
		}
	}
	slices.SortFunc(passes, func(a, b *record.Pass) int { return a.Run - b.Run })
	return passes
}

// comparedPasses are those that the sides took in rounds together, if the design has rounds. Otherwise they are all,
// unless a stored stock was timed again for this patched capture.
func comparedPasses(
	stock, patched *record.Manifest, phase string, level int, rounds bool,
) (ours, theirs []*record.Pass) {
	ours, theirs = timedPasses(stock, phase, level), timedPasses(patched, phase, level)
	if rounds {
		if paired := pairedWith(ours, theirs); len(paired) > 0 {
			return paired, pairedWith(theirs, ours)
		}
	}
	stored := func(pass *record.Pass) bool { return !pass.Began.After(patched.Created) }
	recent := slices.DeleteFunc(slices.Clone(ours), stored)
	if len(recent) > 0 && patched.Schedule.Baseline == stock.ID && !oneSitting(stock, patched) {
		ours = recent
	}
	return ours, theirs
}

// arePair says that two passes took turns round by round, and both to their end.
func arePair(a, b *record.Pass) bool { return a.Pair != "" && a.Pair == b.Pair && !a.Cut && !b.Cut }

func pairedWith(own, other []*record.Pass) []*record.Pass {
	return slices.DeleteFunc(slices.Clone(own), func(pass *record.Pass) bool {
		return !slices.ContainsFunc(other, func(its *record.Pass) bool { return arePair(pass, its) })
	})
}

func hasPairs(capture *record.Manifest) bool {
	return slices.ContainsFunc(capture.Passes, func(pass record.Pass) bool { return pass.Pair != "" })
}

func oneSitting(stock, patched *record.Manifest) bool {
	return stock.Schedule.Pairing != "" && stock.Schedule.Pairing == patched.Schedule.Pairing
}

func among(runs []*timedRun, passes []*record.Pass) []*timedRun {
	return slices.DeleteFunc(slices.Clone(runs), func(run *timedRun) bool {
		return !slices.ContainsFunc(passes, func(pass *record.Pass) bool { return pass.PassKey == run.pass.PassKey })
	})
}

func passesOf(runs []*timedRun) (passes []*record.Pass) {
	for _, run := range runs {
		passes = append(passes, run.pass)
	}
	return passes
}

// everyLevel reports whether something holds of the compared passes of each level whose speed is judged.
func everyLevel(stock, patched *record.Manifest, rounds bool, holds func(ours, theirs []*record.Pass) bool) bool {
	for _, phase := range stock.Workload.Phases {
		for _, level := range stock.Workload.LevelsOf(phase, stock.Schedule.Levels) {
			ours, theirs := comparedPasses(stock, patched, phase, level, rounds)
			if len(ours) > 0 && len(theirs) > 0 && !stock.Workload.OnlyForNumerics(phase) && !holds(ours, theirs) {
				return false
			}
		}
	}
	return true
}

// DesignOf says what the sampling units of two captures are.
func DesignOf(stock, patched *record.Manifest) result.Design {
	a, b := stock.Schedule, patched.Schedule
	design := result.Design{
		Paired: oneSitting(stock, patched), Unit: result.UnitRun, Looks: max(a.Looks, b.Looks, 1),
		Managed: a.Managed || b.Managed,
	}
	paired := func(ours, theirs []*record.Pass) bool { return arePair(ours[0], theirs[0]) }
	if hasPairs(patched) && stock.ID != patched.ID && everyLevel(stock, patched, true, paired) {
		design.Unit = result.UnitRound
		design.OnePair = design.Managed && everyLevel(stock, patched, true, func(ours, theirs []*record.Pass) bool {
			return ours[0].Start == ours[len(ours)-1].Start && theirs[0].Start == theirs[len(theirs)-1].Start
		})
		return design
	} else if design.Managed {
		design.Unit = result.UnitStart
	}
	design.Allowance = !everyLevel(stock, patched, false, func(ours, theirs []*record.Pass) bool {
		return !hasFewUnits(a.Managed, ours) && !hasFewUnits(b.Managed, theirs)
	})
	return design
}

// Alternated reports whether the sides took turns at every level, so that neither met only an earlier machine.
func Alternated(stock, patched *record.Manifest, design result.Design) bool {
	first := func(passes []*record.Pass) time.Time { return passes[0].Began }
	last := func(passes []*record.Pass) time.Time { return passes[len(passes)-1].Began }
	if !design.Paired && patched.Schedule.Baseline != stock.ID {
		return false
	}
	return design.Unit == result.UnitRound || everyLevel(stock, patched, false, func(ours, theirs []*record.Pass) bool {
		return !last(ours).Before(first(theirs)) && !last(theirs).Before(first(ours))
	})
}

// Doubt says why a change in speed may not be the patch's, or is empty. Unlike says that this was measured, and is not
// merely unknown. The sides' cells must have been compared.
func Doubt(stock, patched *Side, design result.Design) (why string, unlike bool) {
	if Alternated(stock.Manifest, patched.Manifest, design) {
		return spinning(stock, patched)
	}
	why, unlike = resources.OtherLoad(sensorsOf(stock.compared), sensorsOf(patched.compared), patched.Hardware)
	if why == "" && !slices.ContainsFunc(stock.compared, func(run *timedRun) bool { return run.pass.Run > 1 }) {
		why = "stock was timed only once, when the machine may have been cold"
	}
	if why != "" {
		why = "the sides did not take turns, and " + why
	}
	return why, unlike
}

// spinning tells of a running server that slowed the other's turns, and was not slowed in its own.
func spinning(stock, patched *Side) (why string, unlike bool) {
	spins := func(side *Side) bool {
		return slices.ContainsFunc(side.compared, func(run *timedRun) bool { return side.Starts[run.pass.Start].Spins })
	}
	if spins(stock) == spins(patched) {
		return "", false
	}
	label := map[bool]string{true: stock.Label, false: patched.Label}[spins(stock)]
	return "the " + label + " server kept the machine busy during the other's turns", true
}
