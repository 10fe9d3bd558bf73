package foreign

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/compare/internal/stat"
)

// The limits keep sums and squares finite, and sums of counts within an int.
const (
	maxAmount = 1e18
	maxCount  = 1e12
)

// amount is a time, rate or size in a file. It is nil inside when absent or null.
type amount struct{ value *float64 }

func (a *amount) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !(value >= 0 && value <= maxAmount) {
		return fmt.Errorf("%#.40q stands where a measured number of 0 or more belongs; "+
			"give the file as the tool wrote it", text)
	}
	a.value = &value
	return nil
}

func (a amount) times(factor float64) *float64 {
	if a.value == nil {
		return nil
	}
	return new(*a.value * factor)
}

// count is a whole number in a file, which may be written as 4.0.
type count struct{ value *int }

func (c *count) UnmarshalJSON(text []byte) error {
	var number amount
	if err := number.UnmarshalJSON(text); err != nil || number.value == nil {
		return err
	}
	if *number.value != math.Trunc(*number.value) || *number.value > maxCount {
		return fmt.Errorf("%#.40q stands where a count belongs; give the file as the tool wrote it", text)
	}
	c.value = new(int(*number.value))
	return nil
}

// or is the count, or fallback if there is none.
func (c count) or(fallback int) int { return *cmp.Or(c.value, &fallback) }

// problem is a tool's account of an error, in whatever JSON it chose. It is empty for no error.
type problem string

func (p *problem) UnmarshalJSON(text []byte) error {
	var message string
	var detailed struct{ Message string }
	switch {
	case json.Unmarshal(text, &message) == nil:
	case json.Unmarshal(text, &detailed) == nil && detailed.Message != "":
		message = detailed.Message
	default:
		message = string(text)
	}
	*p = problem(message)
	return nil
}

// known lists the amounts that are there.
func known(amounts []amount, factor float64) (values []float64) {
	for _, a := range amounts {
		values = stat.AppendKnown(values, a.times(factor))
	}
	return values
}

func ratio[A, B int | float64](dividend *A, divisor *B) *float64 {
	if dividend == nil || divisor == nil {
		return nil
	}
	if quotient := float64(*dividend) / float64(*divisor); quotient >= 0 && quotient <= maxAmount {
		return &quotient
	}
	return nil
}

// sum is nil if any of the terms is.
func sum[T int | float64](terms ...*T) *T {
	var total T
	for _, term := range terms {
		if term == nil {
			return nil
		}
		total += *term
	}
	return &total
}

func rounded(value *float64) *int {
	if value == nil || *value > maxCount {
		return nil
	}
	return new(int(math.Round(*value)))
}

// summary is a distribution as a file states it.
type summary struct {
	N                                         count
	Mean, P50, P90, P95, P99, Min, Max, Stdev amount
}

// scaled is nil for a summary of nothing, which tools fill with zeros.
func (s summary) scaled(factor float64) *stat.Distribution {
	if s.N.or(1) == 0 || s.Mean.value == nil && s.P50.value == nil {
		return nil
	}
	return &stat.Distribution{
		N: s.N.or(0), Mean: s.Mean.times(factor), Stdev: s.Stdev.times(factor), Min: s.Min.times(factor),
		Max: s.Max.times(factor),
		P50: s.P50.times(factor), P90: s.P90.times(factor), P95: s.P95.times(factor), P99: s.P99.times(factor),
	}
}

// latency is scaled, but takes a mean of 0 for the mark of a time that was not measured.
func (s summary) latency(toSeconds float64) *stat.Distribution {
	if s.Mean.value != nil && *s.Mean.value == 0 {
		return nil
	}
	return s.scaled(toSeconds)
}
