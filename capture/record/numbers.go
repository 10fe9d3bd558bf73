package record

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"unsafe"
)

// Logprobs is a JSON array that keeps NaN, the infinities and null apart.
// Servers compute logprobs in at most 32 bits, so nothing is lost in float32.
type Logprobs []float32

const nullBits = 0x7fc0dead

// Null is the logprob that a server sent as null. It is a NaN that IsNull can tell from others.
func Null() float32 { return math.Float32frombits(nullBits) }

// IsNull reports whether a logprob was sent as null.
func IsNull(logprob float32) bool { return math.Float32bits(logprob) == nullBits }

// MarshalJSON writes values that JSON lacks as "NaN", "Infinity" and "-Infinity".
func (l Logprobs) MarshalJSON() ([]byte, error) {
	return appendArray(l, 12, func(out []byte, value float32) []byte {
		wide := float64(value)
		switch {
		case IsNull(value):
			return append(out, "null"...)
		case math.IsNaN(wide):
			return append(out, `"NaN"`...)
		case math.IsInf(wide, 1):
			return append(out, `"Infinity"`...)
		case math.IsInf(wide, -1):
			return append(out, `"-Infinity"`...)
		}
		return strconv.AppendFloat(out, wide, 'g', -1, 32)
	}), nil
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (l *Logprobs) UnmarshalJSON(data []byte) (err error) {
	*l, err = parseArray(data, func(item string) (float32, error) {
		if value, ok := parseDecimal(item); ok {
			return value, nil
		}
		switch item {
		case "null":
			return Null(), nil
		case `"NaN"`, `"Infinity"`, `"-Infinity"`:
			item = item[1 : len(item)-1]
		}
		value, err := strconv.ParseFloat(item, 32)
		return float32(value), err
	})
	return err
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14}

// parseDecimal reads the usual logprob, a short negative number without an exponent, several times
// as fast as strconv. Both operands of the division are exact.
func parseDecimal(text string) (value float32, ok bool) {
	if len(text) < 4 || len(text) > len(powersOfTen) || text[0] != '-' {
		return 0, false
	}
	digits, point := int64(0), 0
	for i := 1; i < len(text); i++ {
		switch digit := text[i] - '0'; {
		case digit <= 9:
			digits = digits*10 + int64(digit)
		case text[i] == '.' && point == 0:
			point = i
		default:
			return 0, false
		}
	}
	if point == 0 {
		return 0, false
	}
	return -float32(float64(digits) / powersOfTen[len(text)-1-point]), true
}

// Ints is a JSON array of integers that refuses null and is read into one exact allocation.
type Ints[T int32 | int64] []T

// UnmarshalJSON reads an array of integers.
func (n *Ints[T]) UnmarshalJSON(data []byte) (err error) {
	*n, err = parseArray(data, func(item string) (T, error) {
		value, err := strconv.Atoi(item)
		if err == nil && int(T(value)) != value {
			err = strconv.ErrRange
		}
		return T(value), err
	})
	return err
}

func appendArray[T any](values []T, width int, appendItem func([]byte, T) []byte) []byte {
	out := append(make([]byte, 0, 2+width*len(values)), '[')
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendItem(out, value)
	}
	return append(out, ']')
}

func parseArray[T any](data []byte, parse func(string) (T, error)) ([]T, error) {
	data = bytes.TrimSpace(data)
	if string(data) == "null" {
		return nil, nil
	}
	if len(data) < 2 || data[0] != '[' || data[len(data)-1] != ']' {
		return nil, fmt.Errorf("want an array of numbers, got %.20q", data)
	}
	data = bytes.TrimSpace(data[1 : len(data)-1])
	if len(data) == 0 {
		return nil, nil
	}
	values := make([]T, bytes.Count(data, []byte{','})+1)
	for i := range values {
		item := data
		if end := bytes.IndexByte(data, ','); end >= 0 {
			item, data = data[:end], data[end+1:]
		}
		item = bytes.TrimSpace(item)
		// Parsers keep no reference to the text, and a copy per number would double the reading time.
		value, err := parse(unsafe.String(unsafe.SliceData(item), len(item)))
		if err != nil {
			return nil, fmt.Errorf("item %d of an array is not a valid number: %.20q", i, item)
		}
		values[i] = value
	}
	return values, nil
}
