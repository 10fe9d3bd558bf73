package report

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// axis chooses a scale for the values that it has to hold, of which there is at least one.
type axis func(values []float64) scale

// scale is a line from min to max with labelled ticks on it.
type scale struct {
	min, max float64
	ticks    []tick
	place    func(value float64) float64 // where a value lies on the line
	zeroLine bool                        // 0 is drawn across the chart
}

type tick struct {
	at    float64
	label string
}

// mostSteps is how many gaps between ticks fit a chart.
const mostSteps = 5

func unchanged(value float64) float64 { return value }

// fromZero is a linear axis that includes 0, so that a small difference looks small.
func fromZero(values []float64) scale {
	low, high := min(0, slices.Min(values)), max(0, slices.Max(values))
	if high-low < 1e-9 {
		high = low + 1
	}
	step := math.Pow(10, math.Floor(math.Log10((high-low)/mostSteps)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if (high-low)/(step*factor) <= mostSteps {
			step *= factor
			break
		}
	}
	first, last := math.Floor(low/step), math.Ceil(high/step)
	linear := scale{min: first * step, max: last * step, place: unchanged}
	for n := first; n <= last; n++ {
		linear.ticks = append(linear.ticks, tick{n * step, short(n * step)})
	}
	return linear
}

// fromZero is the axis of that name, labelled in the unit.
func (u unit) fromZero(values []float64) scale {
	linear := fromZero([]float64{slices.Min(values) / u.per, slices.Max(values) / u.per})
	linear.place = func(value float64) float64 { return value / u.per }
	return linear
}

// untilLast is fromZero without room beyond the largest value.
func untilLast(values []float64) scale {
	linear := fromZero(values)
	if last := slices.Max(values); last > linear.min {
		linear.max = last
		linear.ticks = where(linear.ticks, func(mark tick) bool { return mark.at <= last })
	}
	return linear
}

// changeAxis is for changes in percent. It spans at least 5% each way, so that a trivial change looks trivial.
func changeAxis(values []float64) scale {
	linear := fromZero(append(values, -5, 5))
	linear.zeroLine = true
	for i, mark := range linear.ticks {
		if mark.at > 0 {
			linear.ticks[i].label = "+" + mark.label
		}
		linear.ticks[i].label += "%"
	}
	return linear
}

func percentAxis([]float64) scale {
	quarters := []tick{{0, "0%"}, {25, "25%"}, {50, "50%"}, {75, "75%"}, {100, "100%"}}
	return scale{max: 100, ticks: quarters, place: unchanged}
}

// logAxis is logarithmic, with a place of its own below the lowest decade for 0 and for what is too small to matter.
func logAxis(values []float64) scale {
	const smallestExponent = -15
	low, high := math.Inf(1), math.Inf(-1)
	zeroLabel := ""
	for _, value := range values {
		switch exponent := math.Log10(value); {
		case exponent >= smallestExponent:
			low, high = min(low, math.Floor(exponent)), max(high, math.Floor(exponent)+1)
		case value > 0:
			zeroLabel = "≈0"
		default:
			zeroLabel = cmp.Or(zeroLabel, "0")
		}
	}
	if low > high {
		low, high = -6, -2
	}
	step := math.Ceil((high - low) / mostSteps)
	low = high - step*math.Ceil((high-low)/step)
	logarithmic := scale{min: low, max: high}
	if zeroLabel != "" {
		logarithmic.min = low - step
		logarithmic.ticks = []tick{{logarithmic.min, zeroLabel}}
	}
	for exponent := low; exponent <= high; exponent += step {
		logarithmic.ticks = append(logarithmic.ticks, tick{exponent, short(math.Pow(10, exponent))})
	}
	logarithmic.place = func(value float64) float64 {
		if exponent := math.Log10(value); exponent >= smallestExponent {
			return exponent
		}
		return logarithmic.min
	}
	return logarithmic
}

// namedAxis places value i at the i-th name, and labels as many as fit.
func namedAxis(names []string) axis {
	return func([]float64) scale {
		const charactersAcross = 40
		every := len(names)*(widestWord(strings.Join(names, " "))+1)/charactersAcross + 1
		steps := scale{min: -0.4, max: float64(len(names)) - 0.6, place: unchanged}
		for i := 0; i < len(names); i += every {
			steps.ticks = append(steps.ticks, tick{float64(i), Plain(names[i])})
		}
		return steps
	}
}
