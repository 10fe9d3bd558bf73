package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

// This file has the parts that a ranking, a matrix and a history share.

const outcomeNote = "Throughput is the change from stock at each concurrency or rate, with its 95% interval."

// outcomeTable has a row for each entry, which starts with what name makes of it.
func outcomeTable(noun string, entries []Entry, name func(index int) string) *table {
	grid := &table{Head: []string{noun, "verdict", "results", "largest KL", "throughput"}, keys: 1, Stack: true}
	for i, entry := range entries {
		if !entry.judged() {
			grid.addCells(lines(name(i)), toned(unsure, words(result.NotJudged)), cell{}, cell{}, cell{})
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

func shouted(status result.Status) string { return strings.ToUpper(string(status)) }

func statusCell(status result.Status) cell { return toned(statusTones[status], string(status)) }

// objections give the first reason and the findings of each entry that does not pass.
func objections(entries []Entry) (sentences []string) {
	for _, entry := range entries {
		if !entry.judged() {
			// A long error is mostly a server's log, which would bury the other cases. The JSON has it whole.
			const longestError = 400
			sentences = append(sentences, entry.Name+" was not judged: "+clip(entry.Error, longestError))
		} else if !entry.passes() {
			for _, sentence := range slices.Concat(firstOf(entry.Verdict.Reasons, 1), entry.findings()) {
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
		} else if !verdict.SpeedEstablished && verdict.Status != result.Fail {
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

// caveats end every report on several comparisons.
func (s subject) caveats() []section {
	notCovered := func(v Variant) []string { return v.Verdict.NotCovered }
	return []section{
		{Title: "Warnings", rank: caveat, Items: slices.Concat(s.warnings, merged(s.entries, Variant.warnings))},
		{Title: "Not covered", rank: caveat, Items: merged(s.entries, notCovered)},
		provenance(detail, testedIn(s.entries)),
	}
}

// testedIn lists each server once. Those of a case are labelled with its name, since every case has a "stock".
func testedIn(entries []Entry) (sides []*result.Side) {
	for _, entry := range where(entries, Entry.judged) {
		for _, side := range entry.tested() {
			if side = new(*side); entry.Name != entry.Result.Patched.Label {
				side.Label = entry.Name + ", " + side.Label
			}
			same := func(other *result.Side) bool { return other.Label == side.Label && other.Origin == side.Origin }
			if !slices.ContainsFunc(sides, same) {
				sides = append(sides, side)
			}
		}
	}
	return sides
}

// merged gives each sentence once, after the names of its entries unless all that were judged have it.
func merged(entries []Entry, sentencesOf func(Variant) []string) []string {
	entries = where(entries, Entry.judged)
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
