package stat

import "math"

// Allowance is how much a figure is taken to vary where too little of that was measured. Both are standard
// deviations on the log scale.
type Allowance struct{ BetweenRuns, BetweenStarts float64 }

// allowanceDF is the weight of an allowance: it counts as if it had been measured with so many degrees of freedom.
const allowanceDF = 4

// Runs are one side's values of a figure, each with the server start that gave it.
type Runs struct {
	Values []float64
	Starts []int
}

// Mean estimates the typical value of a figure from too few starts to show how they differ.
func (a Allowance) Mean(runs Runs) LogSpread {
	side, ok := summariseStarts(runs)
	if !ok {
		return LogSpread{}
	}
	spread := a.spread(side)
	spread.Centre, spread.Logs = math.Exp(side.mean), side.logs
	return spread
}

// Over divides each value by the other side's in its place. It is empty unless they are as many.
func (r Runs) Over(other Runs) Runs {
	if len(r.Values) != len(other.Values) {
		return Runs{}
	}
	ratios := Runs{Starts: r.Starts}
	for i, value := range r.Values {
		ratios.Values = append(ratios.Values, value/other.Values[i])
	}
	return ratios
}

// Jackknife is Mean for a figure of several parts together, from what that figure is without each part.
func (a Allowance) Jackknife(figure float64, without Runs) LogSpread {
	all, ok := summariseStarts(without)
	if !ok || len(all.logs) < 2 {
		return LogSpread{}
	}
	// These pseudo-values vary as the parts would, if the figure were their mean.
	parts, bearing := Runs{Starts: without.Starts}, 0.0
	for i, log := range all.logs {
		parts.Values = append(parts.Values, figure*math.Exp(float64(len(all.logs)-1)*(all.mean-log)))
		if math.Abs(without.Values[i]/figure-1) > 1e-12 {
			bearing++
		}
	}
	spread := a.Mean(parts)
	if bearing > 0 && int(bearing) < len(all.logs) { // as in a median, only so many parts show how it varies
		spread.DF = min(spread.DF, bearing)
	}
	spread.StockSE = a.BetweenStarts * math.Sqrt(all.startWeight)
	return spread
}

// Ratio estimates patched / stock likewise.
func (a Allowance) Ratio(stock, patched Runs) LogSpread {
	before, stockOK := summariseStarts(stock)
	after, patchedOK := summariseStarts(patched)
	if !stockOK || !patchedOK {
		return LogSpread{}
	}
	spread := a.spread(before, after)
	spread.Centre = math.Exp(after.mean - before.mean)
	for _, value := range after.logs {
		spread.Logs = append(spread.Logs, value-before.mean)
	}
	after.within, after.between = scatter{}, scatter{}
	spread.StockSE = a.spread(before, after).SE
	return spread
}

// scatter is a sum of squared deviations, with its degrees of freedom.
type scatter struct{ squares, df float64 }

func (s scatter) plus(other scatter) scatter {
	return scatter{s.squares + other.squares, s.df + other.df}
}

// startSummary is one side's runs on the log scale.
type startSummary struct {
	logs            []float64
	mean            float64
	within, between scatter // of runs around their start's mean, and of those means
	startWeight     float64 // the share of one start's variance that is left in the mean
	runsInStartMean float64 // the share of one run's variance that is left in a start's mean, on average
}

func summariseStarts(runs Runs) (side startSummary, ok bool) {
	count := float64(len(runs.Values))
	var byStart [][]float64
	for i, value := range runs.Values {
		if !(value > 0) || math.IsInf(value, 0) {
			return side, false
		}
		if i == 0 || runs.Starts[i] != runs.Starts[i-1] {
			byStart = append(byStart, nil)
		}
		side.logs, side.mean = append(side.logs, math.Log(value)), side.mean+math.Log(value)/count
		byStart[len(byStart)-1] = append(byStart[len(byStart)-1], math.Log(value))
	}
	var means []float64
	for _, logs := range byStart {
		mean, within := scatterOf(logs)
		means, side.within = append(means, mean), side.within.plus(within)
		side.startWeight += square(float64(len(logs)) / count)
		side.runsInStartMean += 1 / float64(len(logs)*len(byStart))
	}
	_, side.between = scatterOf(means)
	return side, count > 0
}

func scatterOf(values []float64) (mean float64, around scatter) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	for _, value := range values {
		around.squares += square(value - mean)
	}
	around.df = float64(len(values) - 1)
	return mean, around
}

// spread is the error of the sum or difference of some sides' means. Its degrees of freedom are Satterthwaite's.
func (a Allowance) spread(sides ...startSummary) LogSpread {
	var within, between scatter
	var runWeight, startWeight, variance, instability float64
	for _, side := range sides {
		within = within.plus(side.within)
		runWeight, startWeight = runWeight+1/float64(len(side.logs)), startWeight+side.startWeight
	}
	// add pools what was measured with the allowance. An allowance must not talk down a noisy machine, so whatever
	// was measured beyond the pooled variance counts too, with the few degrees of freedom that it rests on.
	add := func(measured scatter, allowed, weight float64) float64 {
		df := allowanceDF + measured.df
		pooled, excess := (allowanceDF*allowed*allowed+measured.squares)/df, 0.0
		if measured.df > 0 {
			excess = max(measured.squares/measured.df-pooled, 0)
			instability += square(weight*excess) / measured.df
		}
		variance, instability = variance+weight*(pooled+excess), instability+square(weight*pooled)/df
		return pooled + excess
	}
	perRun := add(within, a.BetweenRuns, runWeight)
	for _, side := range sides {
		// The starts' means also differ by the noise of their runs, which has been counted.
		side.between.squares = max(side.between.squares-side.between.df*perRun*side.runsInStartMean, 0)
		between = between.plus(side.between)
	}
	add(between, a.BetweenStarts, startWeight)
	return LogSpread{SE: math.Sqrt(variance), DF: variance * variance / instability}
}

func square(x float64) float64 { return x * x }
