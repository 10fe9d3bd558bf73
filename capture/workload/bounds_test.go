package workload

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
)

// Fingerprints depend on values being cut, read and written exactly as encoding/json does it.
func FuzzValuesAgreeWithTheStandardLibrary(f *testing.F) {
	f.Add([]byte("[ 1e3 ,null,\ttrue\n, \"\" ,\"a <b>\",\"\\\"]\\\\\",\"\x7f\u2028\" , {\"a\" : [\"}\",{}]},[],-0]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var want []json.RawMessage
		got := slices.Collect(elements(data))
		tooDeep := bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxDepth
		if json.Unmarshal(data, &want) != nil || data[0] != '[' || tooDeep {
			return
		}
		if !slices.EqualFunc(got, want, func(a []byte, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
			t.Fatalf("cut %q, want %q", got, want)
		}
		for _, value := range got {
			var text string
			if value[0] != '"' || json.Unmarshal(value, &text) != nil {
				continue
			}
			var quoted bytes.Buffer
			encoder := json.NewEncoder(&quoted)
			encoder.SetEscapeHTML(false)
			_ = encoder.Encode(text)
			parsed, err := parseText(value)
			if parsed != text || err != nil || string(quote(text))+"\n" != quoted.String() {
				t.Fatalf("%s was read as %q, %v, and written as %s", value, parsed, err, quote(text))
			}
		}
	})
}
