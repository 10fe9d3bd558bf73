package behaviour

import (
	"path/filepath"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
)

func TestChecksOfTasks(t *testing.T) {
	for task, answers := range map[record.Task]map[string]bool{
		{Check: "exact", Expected: "Paris"}:      {" Paris\n": true, "Paris.": false, "paris": false},
		{Check: "contains", Expected: "Paris"}:   {"It is Paris.": true, "": false},
		{Check: "regex", Expected: `(?i)^yes\b`}: {"Yes, it is": true, "Eyes": false},
		{Check: "number", Expected: "1200"}: {
			"3 * 400 = 1,200.": true, "**$1200.00**": true, "#### 1200\nQ: 7 jars": true,
			`\boxed{1200} in 2 steps`: true,
			"1200 less 1 is 1199":     false, "-1200": false, "12,00": false, "0.1200": false, "none": false,
			"5-1200": true,
		},
		{Check: "number", Expected: "-0.5"}: {"x = -0.5": true, "x = −0.50": true, "0.5": false},
		{Check: "number", Expected: "0"}:    {"0": true, "": false},
		{Check: "choice", Expected: "B"}: {
			"B": true, " (B) because A is": true, "A cat is B.": true, "I think B": true,
			"A. No, the answer is **B**": true, "A) Bats": false, "Because": false,
		},
		{Check: "choice", Expected: "A"}: {"A": true, "A is right": true, "A dog": false},
		{Check: "json", Expected: `{"a":[1,2],"b":null}`}: {
			"```json\n{\"b\": null, \"a\": [1.0, 2]}\n```": true, `{"a":[2,1],"b":null}`: false, `{"a":[1,2]`: false,
		},
		{Check: "unknown"}: {"": false},
	} {
		for answer, want := range answers {
			if got := solves(&task, answer); got != want {
				t.Errorf("%v of %q is %t", task, answer, got)
			}
		}
	}
}

func TestSchemasAreCheckedWithoutFollowingReferences(t *testing.T) {
	const format = `{"response_format":{"type":"json_schema","json_schema":{"schema":`
	for _, test := range []struct{ schema, text, finish, want string }{
		{`{"required":["a"]}`, `{"a":1}`, "stop", ""},
		{`{"required":["a"]}`, `{"b":1}`, "stop", "does not fit its schema"},
		{`{"required":["a"]}`, `{"a":`, "length", ""},
		{`{"required":["a"]}`, `{"a":`, "stop", "is not JSON"},
		{`{"required":["a"]}`, `Sure! {`, "length", "is not JSON"},
		// This file's schema would refuse the answer.
		{`{"$ref":"file://` + reportSchema(t) + `"}`, `{"b":1}`, "stop", ""},
	} {
		answer := &record.Response{Text: test.text, Finish: test.finish}
		if _, flaw := formFlaw([]byte(format+test.schema+"}}}"), answer); flaw != test.want {
			t.Errorf("%+v: got %q", test, flaw)
		}
	}
}

func reportSchema(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs("../../../docs/report.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return path
}
