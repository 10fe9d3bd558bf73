package workload

import (
	"bytes"
	"encoding/json" // for users' files its strictness and the offsets in its errors matter more than speed
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture/internal/credential"
)

const maxFields = 256

// An object is a JSON object that keeps the order of its fields, which chat templates show to the model.
type object []field

type field struct {
	name  string
	value json.RawMessage
}

// parseObject reads valid JSON. A null field counts as absent.
func parseObject(data []byte) (object, error) {
	if !bytes.HasPrefix(data, []byte("{")) {
		return nil, fmt.Errorf("want a JSON object, found %s", excerpt(data))
	}
	const usualFields = 4
	fields := make(object, 0, usualFields)
	for name, rest := cutValue(data[1:]); name != nil; name, rest = cutValue(rest) {
		var next field
		next.name, _ = parseText(name) // a name is a string
		if next.value, rest = cutValue(rest); next.value == nil {
			break
		}
		switch {
		case fields.get(next.name) != nil:
			return nil, fmt.Errorf("the field %.40q is given twice: keep one", next.name)
		case len(fields) == maxFields:
			return nil, fmt.Errorf("an object has over %d fields, which is the limit", maxFields)
		case string(next.value) != "null":
			fields = append(fields, next)
		}
	}
	return fields, nil
}

// index finds a field in any letter case.
func (o object) index(name string) int {
	for i := range o {
		// Every entry is asked for many names that it lacks, and most of those differ in length.
		if len(o[i].name) == len(name) && strings.EqualFold(o[i].name, name) {
			return i
		}
	}
	return -1
}

func (o object) get(name string) []byte {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return nil
}

// take removes the fields of these names, which all mean the same, and returns the first one's value.
func (o *object) take(names ...string) (value []byte) {
	for _, name := range names {
		if i := o.index(name); i >= 0 {
			if value == nil {
				value = (*o)[i].value
			}
			*o = slices.Delete(*o, i, i+1)
		}
	}
	return value
}

// withDefaults adds those of the other fields that the object lacks.
func (o object) withDefaults(others object) object {
	for _, other := range others {
		if o.get(other.name) == nil {
			o = append(o, other)
		}
	}
	return o
}

func (o object) encode() []byte {
	out := []byte{'{'}
	for i, f := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, quote(f.name)...), ':'), f.value...)
	}
	return append(out, '}')
}

func encodeArray(items [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
}

// elements yields the items of a valid JSON array, and nothing for any other value.
func elements(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !bytes.HasPrefix(data, []byte("[")) {
			return
		}
		for item, rest := cutValue(data[1:]); item != nil && yield(item); {
			item, rest = cutValue(rest)
		}
	}
}

// isPlain says that a text is ASCII that JSON writes as it is. Most are, and they need no encoder or decoder.
func isPlain[T string | []byte](text T) bool {
	for i := range len(text) {
		if b := text[i]; b < ' ' || b > '~' || b == '"' || b == '\\' {
			return false
		}
	}
	return true
}

func quote(text string) []byte {
	if isPlain(text) {
		return append(append(append(make([]byte, 0, len(text)+len(`""`)), '"'), text...), '"')
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // every string can be encoded
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// canonical removes the spacing from JSON and gives each string one spelling.
func canonical(data []byte) []byte {
	var out []byte
	for len(data) > 0 {
		length := 1
		switch data[0] {
		case ' ', '\t', '\r', '\n':
		case '"':
			for ; length < len(data) && data[length] != '"'; length++ {
				if data[length] == '\\' {
					length++
				}
			}
			length = min(length+1, len(data))
			if text, err := parseText(data[:length]); err == nil {
				out = append(out, quote(text)...)
			} else {
				out = append(out, data[:length]...)
			}
		default:
			out = append(out, data[0])
		}
		data = data[length:]
	}
	return out
}

// parseText reads a string, or a number as it was written. An absent value is empty.
func parseText(value []byte) (string, error) {
	switch {
	case len(value) == 0:
		return "", nil
	case value[0] == '-' || ('0' <= value[0] && value[0] <= '9'):
		return string(value), nil
	case len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' && isPlain(value[1:len(value)-1]):
		return string(value[1 : len(value)-1]), nil
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return "", fmt.Errorf("want text, found %s", excerpt(value))
	}
	return text, nil
}

// parseCount reads a whole number in a range, also as 64.0 or "64", as data frames write it. An absent one is 0.
func parseCount(value []byte, least, most int) (int, error) {
	text, err := parseText(value)
	if text = strings.TrimSpace(text); err == nil && text == "" {
		return 0, nil
	}
	number, parseErr := strconv.ParseFloat(text, 64)
	_, fraction, _ := strings.Cut(text, ".")
	// 1.000 is a thousand in much of the world.
	isWhole := errors.Join(err, parseErr) == nil && fraction != "000" && number == math.Trunc(number)
	if !isWhole || number < float64(least) || number > float64(most) {
		return 0, fmt.Errorf("want a whole number from %d to %d in plain digits, found %s", least, most, excerpt(value))
	}
	return int(number), nil
}

// excerpt shows the start of a value, safe for a terminal.
func excerpt(value []byte) string {
	return fmt.Sprintf("%#.40q", quotable(string(value)))
}

// quotable is the start of a piece of a file without its credentials, for an error message to quote from.
func quotable(piece string) string {
	const searched = 4096 // far more than is quoted, so that a credential is seen to its end
	return credential.InCommand(piece[:min(len(piece), searched)]).Redacted()
}
