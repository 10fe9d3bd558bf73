package report

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func decoded(t *testing.T, text string) any {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// closed makes a schema refuse keys that it does not describe.
func closed(schema any) any {
	if object, ok := schema.(map[string]any); ok {
		for _, child := range object {
			closed(child)
		}
		if object["properties"] != nil {
			object["additionalProperties"] = false
		}
	}
	return schema
}

func TestSchemaDescribesEveryKey(t *testing.T) {
	published, err := os.ReadFile("../../docs/report.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("report.schema.json", closed(decoded(t, string(published)))); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("report.schema.json")

	oneSided := failedSample()
	oneSided.Result.Cells[0].Patched, oneSided.Result.Cells[0].Comparison = nil, nil
	comparison := written(t, JSON, failedSample(), sampleOptions)
	for name, output := range map[string]string{
		"comparison": comparison,
		"one-sided":  written(t, JSON, oneSided, Options{Redact: true}),
		"server":     written(t, JSON, serverSample(), Options{}),
		"ranking":    ranked(t, JSON, rankingSample(), Options{}),
		"matrix":     matrixText(t, JSON, Matrix{Cases: matrixSample(), LeftOut: []string{"other"}}, sampleOptions),
		"history":    historyText(t, JSON, historySample(), sampleOptions),
	} {
		if err := schema.Validate(decoded(t, output)); err != nil {
			t.Errorf("%s and docs/report.schema.json disagree: %v", name, err)
		}
	}
	for right, wrong := range map[string]string{`"status": "fail"`: `"status": "ok"`, `"errors": 2`: `"errors": "2"`, `"findings"`: `"finds"`} {
		if schema.Validate(decoded(t, strings.Replace(comparison, right, wrong, 1))) == nil {
			t.Errorf("the schema accepts %s", wrong)
		}
	}
}

func TestJSONAgreesWithTheStandardEncoder(t *testing.T) {
	for _, sample := range []Variant{failedSample(), serverSample()} {
		sample.Result.Warnings = append(hostileTexts[:len(hostileTexts):len(hostileTexts)], "ends in 1.7976931348623157e+308")
		// A copy that changes nothing still leaves out the fields that only the verdict reads.
		standard, err := json.Marshal(rewrite(newJSONReport(sample, Options{}), reflect.Invalid, nil))
		if err != nil {
			t.Fatal(err)
		}
		var got, want any
		if err := json.Unmarshal([]byte(written(t, JSON, sample, Options{})), &got); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(standard, &want); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("the encoders disagree (%v)", err)
		}
	}
}
