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
