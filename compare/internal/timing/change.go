package timing

import (
	"math"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// AddChanges fills in the changes in speed and resources of a cell that has both settings and a Comparison.
// Uneven is how much a side's speed wanders within a run, or 0.
func AddChanges(cell *result.Cell, before, after Samples, design result.Design, uneven float64) {
	comparison, patchedFigures := cell.Comparison, cell.Patched.Figures()
	comparison.Changes = map[string]*result.Change{}
	comparison.Rounds = len(after[result.MetricRequestRate].Without.Values)
	for metric, figure := range cell.Stock.Figures() {
		// A machine whose speed wanders within a run is taken to do so no less from one run to the next.
		allowed := allowanceFor(metric)
		allowed.BetweenRuns = max(allowed.BetweenRuns, uneven)
		own := design
		if design.Unit == result.UnitRound && isMemory(metric) { // taking turns does nothing for what a start allocates
			own.Unit, own.Allowance = result.UnitStart, true
		}
		stock, patched := before[metric], after[metric]
		// A jackknife finds a tail steady if two slow rounds are in it, since either keeps it up. So the runs must show it.
		if isPercentile(metric) && !strings.HasSuffix(metric, "_p50") {
			stock.Without, patched.Without = stat.Runs{}, stat.Runs{}
		}
		change := newChange(figure, patchedFigures[metric], stock, patched, own, allowed)
		if change != nil {
			comparison.Changes[metric] = change
		}
	}
	if change := comparison.Changes[result.MetricThroughput]; change != nil {
		comparison.ThroughputGainPercent, comparison.ThroughputGainPercentCI95 = &change.Percent, change.CI95
		was, stockShare := before[result.MetricThroughput].fresh()
		is, patchedShare := after[result.MetricThroughput].fresh()
		if design.Unit == result.UnitStart && was > 0 && is > 0 && stockShare != patchedShare {
			comparison.FreshGainPercent = new(100 * (is/was - 1))
		}
	}
	if change := comparison.Changes[result.MetricE2E]; change != nil {
		comparison.MeanLatencyChangePercent = &change.Percent
	}
}

// newChange compares two overall figures. Their samples, if there are any, give the interval.
// It is nil when either figure is missing.
func newChange(
	stock, patched *float64, before, after Sample, design result.Design, allowed stat.Allowance,
) *result.Change {
	if stock == nil || patched == nil || !(*stock > 0) || !(*patched >= 0) || math.IsInf(*patched / *stock, 0) {
		return nil
	}
	var spread result.Spread
	units := min(len(before.Units), len(after.Units))
	switch before, after = before.reaching(*stock), after.reaching(*patched); {
	case design.Unit == result.UnitRound:
		spread = inRounds(*patched / *stock, before, after, allowed)
		units = len(spread.Logs)
	case design.Allowance:
		spread = allowed.Ratio(before.Runs, after.Runs)
	case design.Paired && len(before.Units) == len(after.Units):
		spread = stat.PairedRatio(before.Units, after.Units)
	default:
		spread = stat.WelchRatio(before.Units, after.Units)
	}
	spread.Figure, spread.Looks = *patched / *stock, design.Looks
	change := &result.Change{Percent: (spread.Figure - 1) * 100, Units: units, Spread: &spread}
	change.CI95 = change.Corrected(1)
	return change
}

// EstimatePercentiles gives each latency percentile an interval, from how its units vary or else from the allowance.
// The allowance between runs is at least the metric's entry in luck, which comes from luckOfArrivals.
func EstimatePercentiles(s *result.Setting, sampled Samples, looks int, allowance bool, luck map[string]float64) {
	s.Percentiles = map[string]*result.Estimate{}
	for metric, figure := range s.Figures() {
		if figure != nil && isPercentile(metric) {
			sample := sampled[metric].reaching(*figure)
			spread := stat.GeometricMean(sample.Units)
			if allowed := allowanceFor(metric); allowance {
				allowed.BetweenRuns = max(allowed.BetweenRuns, luck[metric])
				spread = allowed.Mean(sample.Runs)
			}
			spread.Looks = looks
			s.Percentiles[metric] = result.NewEstimate(*figure, max(len(sample.Units), 1), spread)
		}
	}
}
