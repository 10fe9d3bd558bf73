package report

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"unicode"
	"unicode/utf16"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
)

// schemaVersion rises when a key of docs/report.schema.json goes or changes its meaning.
const schemaVersion = 1

type jsonReport struct {
	SchemaVersion int                         `json:"schema_version"`
	ToolVersion   string                      `json:"tool_version,omitempty"`
	Banner        string                      `json:"banner,omitempty"`
	Verdict       *gate.Verdict               `json:"verdict"`
	Findings      []gate.Finding              `json:"findings"`
	Warnings      []string                    `json:"warnings"`
	Levels        []jsonLevel                 `json:"levels"`
	Comparisons   map[string]jsonComparison   `json:"comparisons"`
	Settings      map[string]*compare.Setting `json:"settings"`
	Behaviour     *compare.Behaviour          `json:"behaviour,omitempty"`
	Stock         *compare.Side               `json:"stock"`
	Patched       *compare.Side               `json:"patched"`
	Reference     *compare.Side               `json:"reference,omitempty"`
	Differences   []compare.Difference        `json:"differences"`
	Design        compare.Design              `json:"design"`
	SLO           *compare.SLO                `json:"slo,omitempty"`
	TextOnly      bool                        `json:"text_only"`
	Redacted      bool                        `json:"redacted"`
	Reproduce     string                      `json:"reproduce,omitempty"`
}

// jsonLevel lists the cells in order, so that no reader has to take a key apart.
type jsonLevel struct {
	Key         string  `json:"key"`
	Concurrency int     `json:"concurrency,omitempty"` // absent for an open loop
	Rate        float64 `json:"rate,omitempty"`
	Phase       string  `json:"phase,omitempty"`
	Stock       string  `json:"stock,omitempty"` // key in settings
	Patched     string  `json:"patched,omitempty"`
}

type jsonComparison struct {
	gate.Level
	compare.Comparison
}

func newJSONReport(subject Variant, options Options) jsonReport {
	result := subject.Result
	out := jsonReport{
		SchemaVersion: schemaVersion, ToolVersion: options.ToolVersion, Banner: options.Banner,
		Findings: orEmpty(orZero(subject.Verdict).Findings), Warnings: orEmpty(distinct(subject.warnings())),
		Levels: []jsonLevel{}, Comparisons: map[string]jsonComparison{}, Settings: map[string]*compare.Setting{},
		Stock: result.Stock, Patched: result.Patched, Differences: orEmpty(result.Differences), Design: result.Design,
		Behaviour: result.Behaviour, TextOnly: result.TextOnly, Redacted: options.Redact, Reproduce: options.Reproduce,
		Reference: result.Reference,
	}
	if result.SLO != (compare.SLO{}) {
		out.SLO = &result.SLO
	}
	for i := range out.Findings {
		out.Findings[i].RequestIDs = orEmpty(out.Findings[i].RequestIDs)
	}
	if subject.Verdict != nil {
		verdict := *subject.Verdict
		verdict.Reasons, verdict.Checks, verdict.NotCovered = orEmpty(verdict.Reasons), orEmpty(verdict.Checks),
			orEmpty(verdict.NotCovered)
		out.Verdict = &verdict
	}
	for _, level := range result.Cells {
		var keys [2]string
		concurrency, suffix := level.Level, "-c"+level.Key()
		if level.OpenLoop {
			concurrency, suffix = 0, "-"+level.Key()
		}
		for role, side := range subject.sides() {
			if setting := settingsOf(level)[role]; setting != nil {
				keys[role] = side.Label + suffix
				out.Settings[keys[role]] = setting
			}
		}
		out.Levels = append(out.Levels, jsonLevel{level.Key(), concurrency, level.Rate, level.Phase, keys[0], keys[1]})
		if result.Patched != nil {
			out.Comparisons[level.Key()] = jsonComparison{*subject.labels(level), *orZero(level.Comparison)}
		}
	}
	return out
}

// orEmpty copies a list, so that an absent one is written as [] and not as null.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

type jsonRanking struct {
	SchemaVersion int           `json:"schema_version"`
	Ranking       []jsonVariant `json:"ranking"`
}

type jsonVariant struct {
	Rank   int        `json:"rank"`
	Label  string     `json:"label"`
	Report jsonReport `json:"report"`
}

func newJSONRanking(variants []Variant, options Options) jsonRanking {
	out := jsonRanking{SchemaVersion: schemaVersion}
	for i, variant := range variants {
		out.Ranking = append(out.Ranking, jsonVariant{i + 1, variant.Result.Patched.Label,
			newJSONReport(variant, options)})
	}
	return out
}

// JSON has no NaN or infinity, and a broken server must not cost the report. Such a number is
// encoded as the largest float, which then becomes null. Only a number can end a line in a digit.
var largestFloat = regexp.MustCompile(`(?m)1\.7976931348623157e\+308(,?)$`)

func jsonOfOne(v Variant, options Options) ([]byte, error) {
	return renderJSON(newJSONReport(v, options))
}

func jsonOfRanking(variants []Variant, options Options) ([]byte, error) {
	return renderJSON(newJSONRanking(variants, options))
}

func renderJSON[T any](report T) ([]byte, error) {
	report = rewrite(report, reflect.Float64, func(number reflect.Value) {
		if !finite(number.Float()) {
			number.SetFloat(math.MaxFloat64)
		}
	})
	compact, err := json.Marshal(report)
	var indented bytes.Buffer
	if err == nil {
		err = json.Indent(&indented, compact, "", "  ")
	}
	if err != nil {
		return nil, fmt.Errorf("encode the JSON report: %w", err)
	}
	return append(escapeInvisible(largestFloat.ReplaceAll(indented.Bytes(), []byte("null$1"))), '\n'), nil
}

// escapeInvisible escapes what JSON allows in a string but a terminal or a CI runner would obey.
func escapeInvisible(encoded []byte) []byte {
	var out bytes.Buffer
	for _, char := range string(encoded) {
		if char == '\n' || unicode.IsGraphic(char) {
			out.WriteRune(char)
			continue
		}
		for _, half := range utf16.AppendRune(nil, char) {
			fmt.Fprintf(&out, `\u%04x`, half)
		}
	}
	return bytes.ReplaceAll(out.Bytes(), []byte("##["), []byte(`##\u005b`))
}
