package workload

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-json/jsontext"

	"github.com/inferpair/inferpair/capture/internal/credential"
)

// Values stay the JSON text that the file has, because decoding them into Go's maps and floats would lose the order of
// fields and the digits of numbers. Both reach the server, and are part of the fingerprint. An absent value is nil.

// asUsersWrite admits what data sets hold and other parsers accept: a name given twice, and half a surrogate pair.
var asUsersWrite = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

func newDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), asUsersWrite...)
}

func isText(value []byte) bool   { return bytes.HasPrefix(value, []byte(`"`)) }
func isArray(value []byte) bool  { return bytes.HasPrefix(value, []byte("[")) }
func isObject(value []byte) bool { return bytes.HasPrefix(value, []byte("{")) }

// isBlank is true of an absent value, an array without elements, and a text of white space alone.
func isBlank(value []byte) bool {
	if isArray(value) {
		return member(value, "0") == nil
	}
	text, err := parseText(value)
	return err == nil && strings.TrimSpace(text) == ""
}

// children returns a function that gives an array's elements, or an object's names and values in turn, and then nil.
func children(data []byte) func() []byte {
	decoder := newDecoder(data)
	_, _ = decoder.ReadToken() // This is the opening bracket.
	return func() []byte {
		if kind := decoder.PeekKind(); kind == ']' || kind == '}' {
			return nil
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return nil
		}
		end := int(decoder.InputOffset())
		return data[end-len(value) : end : end] // The decoder's own slice is valid only until its next call.
	}
}

// elements yields the items of an array, and nothing for any other value.
func elements(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !isArray(data) {
			return
		}
		next := children(data)
		for element := next(); element != nil && yield(element); {
			element = next()
		}
	}
}

func encodeArray(items [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
}

// quote uses the standard library, since stored fingerprints depend on exactly how that escapes a text.
func quote(text string) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // Every string can be encoded.
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

func unquote(value []byte) string {
	text, _ := jsontext.AppendUnquote(nil, value) // Half a surrogate pair is reported, and becomes U+FFFD.
	return string(text)
}

// canonical removes the spacing from JSON, and spells each string as quote does. It leaves invalid JSON as it is.
func canonical(data []byte) []byte {
	out, _ := jsontext.AppendFormat(nil, data, append(asUsersWrite, jsontext.EscapeForJS(true))...)
	return out
}

// parseText reads a string, or a number as it was written. An absent value is empty.
func parseText(value []byte) (string, error) {
	switch jsontext.Value(value).Kind() {
	case jsontext.KindInvalid, jsontext.KindNull:
		return "", nil
	case jsontext.KindNumber:
		return string(value), nil
	case jsontext.KindString:
		return unquote(value), nil
	}
	return "", fmt.Errorf("want text, found %s", excerpt(value))
}

func parseTexts(array []byte) (texts []string, err error) {
	for element := range elements(array) {
		text, err := parseText(element)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// joinedText reads a text, or an array of texts as one a line.
func joinedText(value []byte) (string, error) {
	if !isArray(value) {
		return parseText(value)
	}
	lines, err := parseTexts(value)
	return strings.Join(lines, "\n"), err
}

// scalar is a string without the spaces around it, or any other value as it was written.
func scalar(value []byte) string {
	if text, err := parseText(value); err == nil {
		return strings.TrimSpace(text)
	}
	return string(value)
}

// parseCount reads a whole number in a range, also as 64.0 or "64", as data frames write it. An absent one is 0.
func parseCount(value []byte, least, most int) (int, error) {
	text := scalar(value)
	if text == "" {
		return 0, nil
	}
	number, err := strconv.ParseFloat(text, 64)
	_, fraction, _ := strings.Cut(text, ".")
	// 1.000 is a thousand in much of the world.
	isWhole := err == nil && fraction != "000" && number == math.Trunc(number)
	if !isWhole || number < float64(least) || number > float64(most) {
		return 0, fmt.Errorf("want a whole number from %d to %d in plain digits, found %s", least, most, excerpt(value))
	}
	return int(number), nil
}

// parseSwitch reads true or false, also as a table spells them. It is nil for an absent value.
func parseSwitch(value []byte) (*bool, error) {
	switch strings.ToLower(strings.Trim(string(value), `"`)) {
	case "true", "yes", "1":
		return new(true), nil
	case "false", "no", "0":
		return new(false), nil
	case "":
		return nil, nil
	}
	return nil, fmt.Errorf("want true or false, found %s", excerpt(value))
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
