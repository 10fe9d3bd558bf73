package workload

import (
	"bytes"
	"fmt"
)

const maxDepth = 64

// bounds finds where a JSON string, object or array ends, without checking or decoding it.
type bounds struct {
	depth             int
	inString, escaped bool
}

// scan takes the value's next piece. It returns how much of that belongs to the value, and whether the value ends
// there: its brackets balance, or a string runs into the end of its line, or it nests too deep.
func (v *bounds) scan(piece []byte) (length int, ended bool) {
	for i := 0; i < len(piece); i++ {
		switch b := piece[i]; {
		case !v.inString:
			switch b {
			case '"':
				v.inString = true
			case '{', '[':
				v.depth++
			case '}', ']':
				v.depth--
			}
		case b == '\n':
			return i + 1, true
		case v.escaped:
			v.escaped = false
		case b == '"':
			v.inString = false
		case b == '\\':
			v.escaped = true
		default:
			i += ordinaryPrefix(piece[i+1:])
		}
		if v.depth == 0 && !v.inString || v.depth > maxDepth {
			return i + 1, true
		}
	}
	return len(piece), false
}

// ordinaryPrefix counts the leading bytes of a string's text that neither end it nor escape anything.
func ordinaryPrefix(text []byte) int {
	for i, b := range text {
		if endsText[b] {
			return i
		}
	}
	return len(text)
}

// endsText marks the bytes that matter within a string.
var endsText = [256]bool{'"': true, '\\': true, '\n': true}

var errTooDeep = fmt.Errorf("the request nests over %d levels deep, which is the limit", maxDepth)

// cutValue returns the next name or value within an object or array, and what follows it. The value is nil at the
// closing bracket. Text that is not valid JSON is cut in some way that means nothing.
func cutValue(data []byte) (value, rest []byte) {
	for len(data) > 0 && (data[0] <= ' ' || data[0] == ',' || data[0] == ':') {
		data = data[1:]
	}
	var length int
	if len(data) > 0 && (data[0] == '"' || data[0] == '{' || data[0] == '[') {
		length, _ = new(bounds).scan(data)
	} else {
		length = bytes.IndexAny(data, ",]} \t\r\n")
	}
	if length <= 0 {
		return nil, nil
	}
	return data[:length:length], data[length:]
}
