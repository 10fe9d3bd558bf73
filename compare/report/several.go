package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/prose"
)

// Entry is one of several comparisons in a report: a case of a matrix, or a release of a history.
type Entry struct {
	Name string
	// Variant is zero if there is an Error.
	Variant
	Error     string    // why nothing was judged
	Created   time.Time // of a release's capture; zero if it is not known
	Reproduce string    // as in Options, for this entry's own report
}

// Worst is the verdict on some entries together. One that was not judged keeps them from passing.
func Worst(entries ...Entry) gate.Status {
	if len(entries) == 0 {
		return gate.Inconclusive
	}
	return slices.MinFunc(entries, worseFirst).status()
}

func (e Entry) judged() bool { return e.Verdict != nil }

func (e Entry) status() gate.Status { return cmp.Or(orZero(e.Verdict).Status, gate.Inconclusive) }

var statusUrgency = map[gate.Status]int{gate.Fail: 2, gate.Inconclusive: 1}

func worseFirst(a, b Entry) int { return statusUrgency[b.status()] - statusUrgency[a.status()] }

// own adapts the options of the whole to the entry's own report.
func (e Entry) own(options Options) Options {
	options.Reproduce = cmp.Or(e.Reproduce, options.Reproduce)
	return options
}

// several is a report on several comparisons, before it has a format: a ranking, a matrix or a history.
type several struct {
	kind      string // "ranking", "matrix" or "history"
	entries   []Entry
	document  document // its status is empty if the entries make no verdict together
	galleries func() []gallery
	json      func() ([]byte, error)
}

// writeSeveral renders what arrange makes of the entries. It writes nothing if the report cannot be rendered.
func writeSeveral(
	w io.Writer, format Format, entries []Entry, options Options, arrange func([]Entry, Options) several,
) error {
	entries, screen := slices.Clone(entries), new(record.Screen)
	for i, entry := range entries {
		switch result := orZero(entry.Result); {
		case entry.Error != "":
			entries[i].Variant = Variant{}
			if options.Redact {
				redact(&entries[i].Error) // any part of it may quote a server's log, and so a prompt
			}
		case result.Stock == nil || result.Patched == nil || entry.Verdict == nil:
			return fmt.Errorf("cannot report comparison %d: it needs both sides and a verdict", i+1)
		default:
			entries[i].Variant, entries[i].Reproduce = entry.public(screen, options), screen.Command(entry.Reproduce)
		}
	}
	options.Reproduce = screen.Command(options.Reproduce)
	writer, err := writerOf(format)
	if err != nil {
		return err
	}
	rendered, err := writer.several(arrange(entries, options), options)
	if err != nil {
		return err
	}
	_, err = w.Write(rendered)
	return err
}

const outcomeNote = "Throughput is the change from stock at each concurrency or rate, with its 95% interval."

// outcomeTable has a row for each entry, which starts with what name makes of it.
func outcomeTable(noun string, entries []Entry, name func(index int) string) *table {
	grid := &table{Head: []string{noun, "verdict", "results", "largest KL", "throughput"}, Keys: 1, Stack: true}
	for i, entry := range entries {
		if !entry.judged() {
			grid.addCells(lines(name(i)), toned(unsure, words(gate.NotJudged)), cell{}, cell{}, cell{})
			continue
		}
		var speeds []string
		for _, level := range entry.Result.Cells {
			change := entry.changeCell(level, throughput.at(level).key)
			if !level.Supplement {
				speeds = append(speeds, levelName(level)+": "+cmp.Or(append(change.Lines, notMeasured)...))
			}
		}
		_, kl := entry.furthest()
		grid.addCells(lines(name(i)), statusCell(entry.status()), numericsCell(entry.Verdict.Numerics),
			lines(klText(kl)), lines(speeds...))
	}
	return grid
}

func shouted(status gate.Status) string { return strings.ToUpper(string(status)) }

func statusCell(status gate.Status) cell { return toned(statusTones[status], string(status)) }

// objections give the first reason and the findings of each entry that does not pass.
func objections(entries []Entry) (sentences []string) {
	for _, entry := range entries {
		if !entry.judged() {
			// A long error is mostly a server's log, which would bury the other cases. The JSON has it whole.
			const longestError = 400
			cause := clip(entry.Error, longestError)
			sentences = append(sentences, entry.Name+" was not judged: "+cause)
		} else if reasons := entry.Verdict.Reasons; entry.status() != gate.Pass {
			for _, sentence := range slices.Concat(reasons[:min(1, len(reasons))], entry.findings()) {
				sentences = append(sentences, entry.Name+": "+sentence)
			}
		}
	}
	return sentences
}

// reservations are what the entries' own reports say at their top that could make a reader doubt a pass.
func reservations(entries []Entry) []string {
	return merged(entries, func(v Variant) []string {
		verdict, sentences := v.Verdict, risesInWords(v)
		if verdict.Caveat != "" {
			sentences = append(sentences, "The results are "+numericsWords(verdict.Numerics)+", "+verdict.Caveat+".")
		}
		if !v.judgesSpeed() {
			return append(sentences, "Speed was not judged.")
		} else if !verdict.SpeedEstablished && verdict.Status != gate.Fail {
			return append(sentences, "A loss of speed is not ruled out.")
		}
		return sentences
	})
}

// jointSummary is what the first screen says of the entries together, after what was compared.
func jointSummary(entries []Entry) []fact {
	differences := merged(entries, func(v Variant) []string { return []string{v.differencesInWords()} })
	return slices.Concat(factsOn("Servers", differences...), gainsAndLosses(entries...))
}

// caveats end every report on several comparisons. The warnings are about the whole.
func caveats(entries []Entry, warnings []string, options Options) []section {
	notCovered := func(v Variant) []string { return v.Verdict.NotCovered }
	return []section{
		{Title: "Warnings", Rank: caveat, Items: slices.Concat(warnings, merged(entries, Variant.warnings))},
		{Title: "Not covered", Rank: caveat, Items: merged(entries, notCovered)},
		provenance(detail, testedIn(entries)), reproduce(options),
	}
}

// testedIn lists each server once. Those of a case are labelled with its name, since every case has a "stock".
func testedIn(entries []Entry) (sides []*compare.Side) {
	for _, entry := range entries {
		if !entry.judged() {
			continue
		}
		for _, side := range entry.tested() {
			if side = new(*side); entry.Name != entry.Result.Patched.Label {
				side.Label = entry.Name + ", " + side.Label
			}
			same := func(other *compare.Side) bool { return other.Label == side.Label && other.Origin == side.Origin }
			if !slices.ContainsFunc(sides, same) {
				sides = append(sides, side)
			}
		}
	}
	return sides
}

// merged gives each sentence once, after the names of its entries unless all that were judged have it.
func merged(entries []Entry, sentencesOf func(Variant) []string) []string {
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry Entry) bool { return !entry.judged() })
	var all []string
	names := map[string][]string{}
	for _, entry := range entries {
		for _, sentence := range distinct(sentencesOf(entry.Variant)) {
			all = append(all, sentence)
			names[sentence] = append(names[sentence], entry.Name)
		}
	}
	all = distinct(all)
	for i, sentence := range all {
		if len(names[sentence]) < len(entries) {
			all[i] = prose.List(names[sentence]) + ": " + sentence
		}
	}
	return all
}

// jsonWhole is the JSON of a matrix or a history.
type jsonWhole struct {
	SchemaVersion int    `json:"schema_version"`
	ToolVersion   string `json:"tool_version,omitempty"`
	Verdict       struct {
		Status  gate.Status `json:"status"`
		Reasons []string    `json:"reasons"`
	} `json:"verdict"`
	Warnings []string `json:"warnings"`
	Redacted bool     `json:"redacted"`

	LeftOut  []string    `json:"cases_left_out,omitempty"`
	Cases    []jsonEntry `json:"cases,omitempty"`
	Baseline *jsonEntry  `json:"baseline,omitempty"`
	Releases []jsonEntry `json:"releases,omitempty"`
}

type jsonEntry struct {
	Name    string      `json:"name"`
	Status  gate.Status `json:"status,omitempty"` // a baseline has none
	Error   string      `json:"error,omitempty"`
	Created string      `json:"created,omitempty"`
	Report  *jsonReport `json:"report,omitempty"`
}

func newJSONWhole(doc document, warnings []string, options Options) jsonWhole {
	out := jsonWhole{
		SchemaVersion: schemaVersion, ToolVersion: options.ToolVersion, Warnings: orEmpty(warnings),
		Redacted: options.Redact,
	}
	out.Verdict.Status, out.Verdict.Reasons = doc.Status, doc.reasons()
	return out
}

// reasons are all that a document says of its verdict, for formats that have no sections.
func (d document) reasons() []string {
	sentences := []string{d.Title}
	for _, line := range d.Summary {
		if line.Text != "" {
			sentences = append(sentences, line.String())
		}
	}
	for _, part := range d.ranked(decisive) {
		sentences = append(sentences, part.Items...)
	}
	return sentences
}

func newJSONEntries(entries []Entry, options Options) (all []jsonEntry) {
	for _, entry := range entries {
		out := jsonEntry{entry.Name, entry.status(), entry.Error, dated(entry.Created, time.RFC3339), nil}
		if entry.judged() {
			out.Report = new(newJSONReport(entry.Variant, entry.own(options)))
		}
		all = append(all, out)
	}
	return all
}

// dated is empty for a time that is not known.
func dated(at time.Time, layout string) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(layout)
}

func jsonOfSeveral(all several, _ Options) ([]byte, error) { return all.json() }
