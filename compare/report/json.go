package report

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"time"
	"unicode"
	"unicode/utf16"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/compare/result"
)

// schemaVersion rises when a key of docs/report.schema.json goes or changes its meaning.
const schemaVersion = 1

type jsonReport struct {
	SchemaVersion int                        `json:"schema_version"`
	ToolVersion   string                     `json:"tool_version,omitempty"`
	Banner        string                     `json:"banner,omitempty"`
	Verdict       *result.Verdict            `json:"verdict"`
	Findings      []result.Finding           `json:"findings"`
	Warnings      []string                   `json:"warnings"`
	Levels        []jsonLevel                `json:"levels"`
	Comparisons   map[string]jsonComparison  `json:"comparisons"`
	Settings      map[string]*result.Setting `json:"settings"`
	Behaviour     *result.Behaviour          `json:"behaviour,omitempty"`
	Stock         *result.Side               `json:"stock"`
	Patched       *result.Side               `json:"patched"`
	Reference     *result.Side               `json:"reference,omitempty"`
	Differences   []result.Difference        `json:"differences"`
	Design        result.Design              `json:"design"`
	SLO           *result.SLO                `json:"slo,omitempty"`
	TextOnly      bool                       `json:"text_only"`
	Redacted      bool                       `json:"redacted"`
	Reproduce     string                     `json:"reproduce,omitempty"`
	jsonChange
}

// jsonChange is what the user says of the patch.
type jsonChange struct {
	Title string `json:"title,omitempty"`
	Note  string `json:"note,omitempty"`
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
	result.Level
	result.Comparison
}

// jsonJoint is the JSON of a matrix or a history.
type jsonJoint struct {
	SchemaVersion int    `json:"schema_version"`
	ToolVersion   string `json:"tool_version,omitempty"`
	Verdict       struct {
		Status  result.Status `json:"status"`
		Reasons []string      `json:"reasons"`
	} `json:"verdict"`
	Warnings []string `json:"warnings"`
	Redacted bool     `json:"redacted"`
	jsonChange

	LeftOut  []string    `json:"cases_left_out,omitempty"`
	Cases    []jsonEntry `json:"cases,omitempty"`
	Baseline *jsonEntry  `json:"baseline,omitempty"`
	Releases []jsonEntry `json:"releases,omitempty"`
}

type jsonEntry struct {
	Name    string        `json:"name"`
	Status  result.Status `json:"status,omitempty"` // a baseline has none
	Error   string        `json:"error,omitempty"`
	Created string        `json:"created,omitempty"`
	Report  *jsonReport   `json:"report,omitempty"`
}

type jsonRanking struct {
	SchemaVersion int           `json:"schema_version"`
	Ranking       []jsonVariant `json:"ranking"`
}

type jsonVariant struct {
	Rank   int        `json:"rank"`
	Label  string     `json:"label"`
	Report jsonReport `json:"report"`
}

func renderJSON(doc document) ([]byte, error) {
	switch doc.kind {
	case runKind, serverKind:
		return encodeJSON(newJSONReport(doc.entries[0].Variant, doc.options))
	case rankingKind:
		out := jsonRanking{SchemaVersion: schemaVersion}
		for i, entry := range doc.entries {
			out.Ranking = append(out.Ranking, jsonVariant{i + 1, entry.Name, newJSONReport(entry.Variant, doc.options)})
		}
		return encodeJSON(out)
	default:
		return encodeJSON(newJSONJoint(doc))
	}
}

func newJSONJoint(doc document) jsonJoint {
	out := jsonJoint{
		SchemaVersion: schemaVersion, ToolVersion: doc.options.ToolVersion, Warnings: orEmpty(doc.warnings),
		Redacted: doc.options.Redact, LeftOut: doc.leftOut, jsonChange: jsonChange{doc.options.Title, doc.options.Note},
	}
	out.Verdict.Status, out.Verdict.Reasons = doc.Status, doc.reasons()
	entries := &out.Cases
	if doc.kind == historyKind {
		entries = &out.Releases
		out.Baseline = &jsonEntry{Name: doc.baseline.Name, Created: dated(doc.baseline.Created, time.RFC3339)}
	}
	for _, entry := range doc.entries {
		one := jsonEntry{entry.Name, entry.status(), entry.Error, dated(entry.Created, time.RFC3339), nil}
		if entry.judged() {
			one.Report = new(newJSONReport(entry.Variant, doc.optionsOf(entry)))
		}
		*entries = append(*entries, one)
	}
	return out
}

func newJSONReport(v Variant, options Options) jsonReport {
	measured := v.Result
	out := jsonReport{
		SchemaVersion: schemaVersion, ToolVersion: options.ToolVersion, Banner: options.Banner,
		Findings: orEmpty(orZero(v.Verdict).Findings), Warnings: orEmpty(distinct(v.warnings())),
		Levels: []jsonLevel{}, Comparisons: map[string]jsonComparison{}, Settings: map[string]*result.Setting{},
		Stock: measured.Stock, Patched: measured.Patched, Reference: measured.Reference, Design: measured.Design,
		Differences: orEmpty(measured.Differences), Behaviour: measured.Behaviour, TextOnly: measured.TextOnly,
		Redacted: options.Redact, Reproduce: options.Reproduce, jsonChange: jsonChange{options.Title, options.Note},
	}
	if measured.SLO != (result.SLO{}) {
		out.SLO = &measured.SLO
	}
	for i := range out.Findings {
		out.Findings[i].RequestIDs = orEmpty(out.Findings[i].RequestIDs)
	}
	if v.Verdict != nil {
		verdict := *v.Verdict
		verdict.Reasons, verdict.Checks, verdict.NotCovered = orEmpty(verdict.Reasons), orEmpty(verdict.Checks),
			orEmpty(verdict.NotCovered)
		out.Verdict = &verdict
	}
	for _, level := range measured.Cells {
		var keys [2]string
		concurrency, suffix := level.Level, "-c"+level.Key()
		if level.OpenLoop {
			concurrency, suffix = 0, "-"+level.Key()
		}
		for role, side := range v.sides() {
			if setting := settingsOf(level)[role]; setting != nil {
				keys[role] = side.Label + suffix
				out.Settings[keys[role]] = setting
			}
		}
		out.Levels = append(out.Levels, jsonLevel{level.Key(), concurrency, level.Rate, level.Phase, keys[0], keys[1]})
		if measured.Patched != nil {
			out.Comparisons[level.Key()] = jsonComparison{*v.labels(level), *orZero(level.Comparison)}
		}
	}
	return out
}

// orEmpty copies a list, so that an absent one is written as [] and not as null.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

// JSON has no NaN or infinity, and a broken server must not cost the report. Such a number is
// encoded as the largest float, which then becomes null. Only a number can end a line in a digit.
var largestFloat = regexp.MustCompile(`(?m)1\.7976931348623157e\+308(,?)$`)

func encodeJSON[T any](report T) ([]byte, error) {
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
