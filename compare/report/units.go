package report

import (
	"math"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/compare/result"
)

const notMeasured = "not measured"

// The functions here give "" for a value that was not measured; tables then say so.

func known(value *float64) bool { return value != nil && finite(*value) }

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// significant writes at least so many significant digits, with an exponent only at the extremes.
func significant(value float64, digits int) string {
	size := math.Abs(value)
	switch {
	case value == 0:
		return "0"
	case !finite(value):
		return strconv.FormatFloat(value, 'g', -1, 64)
	case size < 1e-4 || size >= 1e12:
		return shortExponent.Replace(strconv.FormatFloat(value, 'e', 1, 64))
	}
	return strconv.FormatFloat(value, 'f', max(0, digits-1-int(math.Floor(math.Log10(size)))), 64)
}

var shortExponent = strings.NewReplacer(".0e-0", "e-", ".0e", "e", "e-0", "e-")

// short writes three significant digits without trailing zeros.
func short(value float64) string {
	text := significant(value, 3)
	if strings.Contains(text, ".") && !strings.Contains(text, "e") {
		return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}

func number(value *float64) string {
	if !known(value) {
		return ""
	}
	return short(*value)
}

func count(value *int) string {
	if value == nil {
		return ""
	}
	return strconv.Itoa(*value)
}

func asFloat(value *int) *float64 {
	if value == nil {
		return nil
	}
	return new(float64(*value))
}

// share writes a fraction as a percentage. Only exactly none and exactly all read as 0% and 100%.
func share(fraction *float64) string {
	switch {
	case !known(fraction):
		return ""
	case *fraction > 0 && *fraction < 0.001:
		return "<0.1%"
	case *fraction > 0.999 && *fraction < 1:
		return ">99.9%"
	}
	return strings.TrimSuffix(strconv.FormatFloat(*fraction*100, 'f', 1, 64), ".0") + "%"
}

// signed writes a change in percent, with enough digits to show its sign.
func signed(percent float64) string {
	if math.Abs(percent) < 1e-9 { // what is left of dividing equal figures
		return "0"
	}
	text := strconv.FormatFloat(percent, 'f', 1, 64)
	if size := math.Abs(percent); !(size >= 0.1 && size < 100) {
		text = significant(percent, 1)
	}
	if percent > 0 && finite(percent) {
		return "+" + text
	}
	return text
}

// rounded is signed with its unit, and without decimals where they would not matter.
func rounded(percent float64) string {
	if size := math.Abs(percent); size >= 10 && size < 99 {
		return strings.TrimSuffix(signed(math.Round(percent)), ".0") + "%"
	}
	return signed(percent) + "%"
}

func bracket(interval *result.Interval, write func(float64) string) string {
	if interval == nil {
		return ""
	}
	return "[" + write(interval[0]) + ", " + write(interval[1]) + "]"
}

// unit is how a stored quantity is shown.
type unit struct {
	symbol string
	per    float64 // stored units in one shown unit
	digits int     // significant digits; 0 for a count
	small  *unit   // used instead when every value is below one
}

var (
	counted      = unit{per: 1}
	tokens       = unit{symbol: "tokens", per: 1}
	fraction     = unit{symbol: "%", per: 0.01, digits: 3}
	milliseconds = unit{symbol: "ms", per: 1e-3, digits: 3}
	seconds      = unit{symbol: "s", per: 1, digits: 3, small: &milliseconds}
	tokenRate    = unit{symbol: "tok/s", per: 1, digits: 4}
	requestRate  = unit{symbol: "req/s", per: 1, digits: 3}
	mebibytes    = unit{symbol: "MiB", per: 1 << 20, digits: 3}
	gibibytes    = unit{symbol: "GiB", per: 1 << 30, digits: 4, small: &mebibytes}
	joules       = unit{symbol: "J", per: 1, digits: 3}
	nats         = unit{symbol: "nats", per: 1}
)

// fitting chooses between the unit and its smaller form.
func (u unit) fitting(values ...*float64) unit {
	for _, value := range values {
		if u.small == nil || known(value) && math.Abs(*value) >= u.per {
			return u
		}
	}
	return *u.small
}

func (u unit) bare(value *float64) string {
	switch {
	case !known(value):
		return ""
	case u.digits == 0:
		return short(*value / u.per)
	}
	return significant(*value/u.per, u.digits)
}

func (u unit) of(value *float64) string {
	if !known(value) {
		return ""
	}
	u = u.fitting(value)
	return strings.TrimSpace(u.bare(value) + " " + u.symbol)
}

// pair writes stock's value and the patched one in a common unit.
func (u unit) pair(stock, patched *float64) string {
	switch {
	case !known(stock) && !known(patched):
		return ""
	case !known(stock):
		return notMeasured + " → " + u.of(patched)
	case !known(patched):
		return u.of(stock) + " → " + notMeasured
	}
	u = u.fitting(stock, patched)
	return strings.TrimSpace(u.bare(stock) + " → " + u.bare(patched) + " " + u.symbol)
}
