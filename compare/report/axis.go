package report

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
)

// axis chooses a scale for the values that it has to hold, of which there is at least one.
type axis func(values []float64) scale

type scale struct {
	min, max float64
	ticks    []plot.Tick
	place    func(value float64) float64
	zeroLine bool
}

func (s scale) applyTo(target *plot.Axis) {
	typeface := font.Font{Typeface: "Liberation", Variant: "Sans", Size: 11}
	target.Min, target.Max, target.Padding = s.min, s.max, 0
	target.Tick.Marker, target.Tick.Length = plot.ConstantTicks(s.ticks), 4
	target.Color, target.Tick.Color = inkPen.color(), inkPen.color()
	target.Label.TextStyle.Font, target.Tick.Label.Font = typeface, typeface
	target.Label.Padding = 2
}

func unchanged(value float64) float64 { return value }

// fromZero is a linear axis that includes 0, so that a small difference looks small.
func fromZero(values []float64) scale {
	low, high := min(0, slices.Min(values)), max(0, slices.Max(values))
	if high-low < 1e-9 {
		high = low + 1
	}
	step := math.Pow(10, math.Floor(math.Log10((high-low)/5)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if (high-low)/(step*factor) <= 5 {
			step *= factor
			break
		}
	}
	first, last := math.Floor(low/step), math.Ceil(high/step)
	linear := scale{min: first * step, max: last * step, place: unchanged}
	for n := first; n <= last; n++ {
		linear.ticks = append(linear.ticks, plot.Tick{Value: n * step, Label: short(n * step)})
	}
	return linear
}

// untilLast is fromZero without room beyond the largest value.
func untilLast(values []float64) scale {
	linear := fromZero(values)
	if last := slices.Max(values); last > linear.min {
		linear.max = last
		linear.ticks = slices.DeleteFunc(linear.ticks, func(tick plot.Tick) bool { return tick.Value > last })
	}
	return linear
}

func changeAxis(values []float64) scale {
	linear := fromZero(append(values, -5, 5))
	linear.zeroLine = true
	for i, tick := range linear.ticks {
		if tick.Value > 0 {
			linear.ticks[i].Label = "+" + tick.Label
		}
		linear.ticks[i].Label += "%"
	}
	return linear
}

func percentAxis([]float64) scale {
	linear := scale{max: 100, place: unchanged}
	for value := 0; value <= 100; value += 25 {
		linear.ticks = append(linear.ticks, plot.Tick{Value: float64(value), Label: strconv.Itoa(value) + "%"})
	}
	return linear
}

// logAxis is logarithmic, with a place of its own below the lowest decade for 0 and for what is too small to matter.
func logAxis(values []float64) scale {
	const smallestExponent = -15
	low, high := math.Inf(1), math.Inf(-1)
	hasZero, hasTiny := false, false
	for _, value := range values {
		if exponent := math.Log10(value); exponent >= smallestExponent {
			low, high = min(low, math.Floor(exponent)), max(high, math.Floor(exponent)+1)
		} else {
			hasZero, hasTiny = true, hasTiny || value > 0
		}
	}
	if low > high {
		low, high = -6, -2
	}
	step := math.Ceil((high - low) / 5)
	low = high - step*math.Ceil((high-low)/step)
	logarithmic := scale{min: low, max: high}
	if hasZero {
		logarithmic.min = low - step
		logarithmic.ticks = []plot.Tick{{Value: logarithmic.min, Label: "0"}}
		if hasTiny {
			logarithmic.ticks[0].Label = "≈0"
		}
	}
	for exponent := low; exponent <= high; exponent += step {
		logarithmic.ticks = append(logarithmic.ticks, plot.Tick{Value: exponent, Label: short(math.Pow(10, exponent))})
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
		longest := 0
		for _, name := range names {
			longest = max(longest, len(name)+1)
		}
		every := len(names)*longest/charactersAcross + 1
		steps := scale{min: -0.4, max: float64(len(names)) - 0.6, place: unchanged}
		for i := 0; i < len(names); i += every {
			steps.ticks = append(steps.ticks, plot.Tick{Value: float64(i), Label: names[i]})
		}
		return steps
	}
}
