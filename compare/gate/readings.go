package gate

import (
	"fmt"
	"math"

	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// read finds the measurement that a limit is about.
func read(s subject, limit Limit) reading {
	switch {
	case s.cell.Comparison == nil:
		return unreadable("only one side was measured.")
	case limit.gate == MaxVRAMIncrease:
		return readVRAM(s)
	case limit.gate == maxErrorRate:
		return readErrorRate(s)
	case limit.gate == minSLOAttainment:
		return readAttainment(s, limit)
	case limit.absolute:
		return readPercentile(s, limit)
	}
	return readChange(s, limit)
}

func unreadable(why string) reading { return reading{account: "cannot be judged: " + why} }

// exactly is a figure that is taken as it was measured.
func exactly(figure float64, account string) reading {
	return reading{figure: figure, interval: &result.Interval{figure, figure}, account: account}
}

func readChange(s subject, limit Limit) reading {
	change, what := changeOf(s.cell, limit.metric)
	if !s.hasInterval(change) {
		why, wantsRuns := whyNoInterval(s, change, what)
		return reading{account: "is not proven: " + why.String(), wantsRuns: wantsRuns}
	}
	return reading{
		figure: change.Percent, interval: change.Corrected(s.amongCases(1)),
		proven:  provenChange(change, s.amongCases(1)),
		advice:  adviseOn(s, change.Spread, change.Units, 1+limit.bound/100, 1),
		account: what + " changed by " + describeChange(change),
	}
}

func readPercentile(s subject, limit Limit) reading {
	estimate, what := s.cell.Patched.Percentiles[limit.metric], metricWords.Replace(limit.metric)
	if estimate == nil {
		return unreadable(what + " was not measured.")
	} else if estimate.CI95 == nil {
		missing := unreadable(fmt.Sprintf("an interval for %s takes at least 2 %ss.", what, unitOf(s.result.Design)))
		missing.wantsRuns = true
		return missing
	}
	var noise float64
	if stock := s.cell.Stock.Percentiles[limit.metric]; stock != nil && stock.Spread != nil {
		noise = stock.Spread.SE
	}
	atLeast, atMost := estimate.Spread.Proven(s.amongCases(1), noise)
	return reading{
		figure: estimate.Mean, interval: estimate.Corrected(s.amongCases(1)), proven: result.Interval{atLeast, atMost},
		advice: adviseOn(s, estimate.Spread, estimate.Units, limit.bound, 1),
		account: fmt.Sprintf("%s is %.4g ms (95%% interval %.4g to %.4g)",
			what, 1e3*estimate.Mean, 1e3*estimate.CI95[0], 1e3*estimate.CI95[1]),
	}
}

func readAttainment(s subject, limit Limit) reading {
	met := s.cell.Patched.Attainment
	if met == nil || met.Spread == nil {
		return unreadable("it needs a service level, which --slo gives, and captures of inferpair's own.")
	}
	account := fmt.Sprintf("%d of %d requests met %s, which is %.4g%%", met.Met, met.Requests, s.result.SLO,
		met.Percent)
	var stock string
	if met := s.cell.Stock.Attainment; met != nil {
		stock = fmt.Sprintf(" against stock's %.4g%%", met.Percent)
	}
	if limit.bound == 100 { // no number of requests could prove that, so it asks that none was seen to miss
		return exactly(met.Percent, account+stock)
	}
	low, high := met.Spread.Bounds(s.amongCases(1))
	times := met.Spread.TimesToClear(limit.bound / 100)
	advice := remark("It is too close to the limit for more requests to settle.")
	if times > 0 {
		advice = say("About %d times as many requests would settle it: "+
			"raise --runs or --duration.", times)
	}
	const mostAddedUnasked = 4
	return reading{
		figure: met.Percent, interval: &result.Interval{100 * low, 100 * high},
		proven: result.Interval{0, 100 * met.Spread.AtMost(s.amongCases(1))},
		advice: advice, mayClear: times > 0 && times <= mostAddedUnasked,
		account: account + fmt.Sprintf(" (95%% interval %.4g%% to %.4g%%)", met.CI95[0], met.CI95[1]) + stock,
	}
}

func readErrorRate(s subject) reading {
	if s.cell.Patched.ErrorRate == nil {
		return unreadable("the error rate was not measured.")
	}
	rate := 100 * *s.cell.Patched.ErrorRate
	return exactly(rate, fmt.Sprintf("%.3g%% of the patched server's requests failed", rate))
}

// readVRAM takes the peaks as they are, with no interval around them: a peak is what must fit.
func readVRAM(s subject) reading {
	stock, patched, shared := s.cell.Stock, s.cell.Patched, shareGPU(s.result)
	what, stockPeak, patchedPeak := "peak VRAM", stock.PeakVRAMBytes, patched.PeakVRAMBytes
	// Another process may have come or gone between the sides, or between a baseline and today.
	if shared = shared || othersChanged(stock, patched); shared {
		what, stockPeak, patchedPeak = "the server's own peak VRAM", stock.PeakProcessVRAMBytes,
			patched.PeakProcessVRAMBytes
		if stockPeak == nil || patchedPeak == nil {
			return unreadable("both servers were loaded on one GPU, so its VRAM is their sum. " +
				"Let inferpair start them with --stock-cmd and --patched-cmd.")
		}
	}
	if stockPeak == nil || patchedPeak == nil || *stockPeak == 0 {
		return unreadable("VRAM was not measured on both sides. `inferpair sensors` shows what can be sampled.")
	}
	before, after := *stockPeak, *patchedPeak
	// An APU keeps the model in GTT, which is host memory, and a full card spills there. Growth there counts too.
	a, b := stock.PeakGTTBytes, patched.PeakGTTBytes
	if !shared && a != nil && b != nil && (after+*b)/(before+*a) > after/before {
		what, before, after = "peak VRAM and GTT", before+*a, after+*b
	}
	increase := (after/before - 1) * 100
	return exactly(increase,
		fmt.Sprintf("%s went from %.2f to %.2f GiB (%+.1f%%)", what, before/(1<<30), after/(1<<30), increase))
}

// othersChanged says that the rest of what was on the cards is known, and was not the same for both sides.
func othersChanged(stock, patched *result.Setting) bool {
	var others [2]float64
	for i, side := range []*result.Setting{stock, patched} {
		if side.PeakVRAMBytes == nil || side.PeakProcessVRAMBytes == nil {
			return false
		}
		others[i] = *side.PeakVRAMBytes - *side.PeakProcessVRAMBytes
	}
	return math.Abs(others[0]-others[1]) > threshold.NoticedVRAMBytes
}

// shareGPU says that one server stayed loaded on a card while the other was measured on it.
func shareGPU(measured *result.Result) bool {
	stock, patched := measured.Stock, measured.Patched
	if !measured.Design.Paired || stock.Schedule == nil || patched.Schedule == nil ||
		stock.Schedule.Managed && patched.Schedule.Managed {
		return false
	}
	for _, ours := range stock.Hardware.GPUs {
		for _, theirs := range patched.Hardware.GPUs {
			if ours.Address == theirs.Address && !stock.Hardware.Remote {
				return true
			}
		}
	}
	return false
}
