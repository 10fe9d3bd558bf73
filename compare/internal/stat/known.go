package stat

import "cmp"

// A figure that was not measured is a nil pointer. These functions compute with such figures.

// OrZero takes a figure that was not measured as 0.
func OrZero[T int | float64](value *T) T { return *cmp.Or(value, new(T)) }

// AppendKnown appends a figure, if it was measured.
func AppendKnown(values []float64, value *float64) []float64 {
	if value == nil {
		return values
	}
	return append(values, *value)
}

// Larger is the greater of the figures that were measured.
func Larger(a, b *float64) *float64 {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}
