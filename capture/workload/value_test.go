package workload

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"testing"
)

var jsonString = regexp.MustCompile(`"(\\.|[^"\\])*"`)

// respelt is valid JSON without its spacing, and with each string decoded and encoded again.
func respelt(t *testing.T, data []byte) []byte {
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		t.Fatal(err)
	}
	return jsonString.ReplaceAllFunc(compact.Bytes(), func(value []byte) []byte {
		var text string
		if err := json.Unmarshal(value, &text); err != nil {
			t.Fatal(err)
		}
		return quote(text)
	})
}

// Fingerprints depend on values being cut, read and written exactly as encoding/json does it.
func FuzzValuesAgreeWithTheStandardLibrary(f *testing.F) {
	f.Add([]byte("[ 1e3 ,null,\ttrue\n, \"\" ,\"a <b>\",\"\\\"]\\\\\",\"\x7f\u2028\" , {\"a\" : [\"}\",{}]},[],-0]"))
	f.Add([]byte(`["\ud800","\ud800\u0041\udc00","\ud83d\ude00\/\u0008\u000c\u001f\u2029\u003c",{"a":-0.10E+2,"a":1}]`))
	f.Add([]byte("[\"\xff\xe2\x80 \xed\xa0\x80\"]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var want []json.RawMessage
		got := slices.Collect(elements(data))
		if json.Unmarshal(data, &want) != nil || data[0] != '[' {
			return
		}
		if !slices.EqualFunc(got, want, func(a []byte, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
			t.Fatalf("cut %q, want %q", got, want)
		}
		if want := respelt(t, data); !bytes.Equal(canonical(data), want) {
			t.Fatalf("%q became %q, want %q", data, canonical(data), want)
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
