package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/prose"
)

var verdictTitles = map[gate.Status]string{
	gate.Pass:         "PASS: may merge, as far as it was tested",
	gate.Inconclusive: "INCONCLUSIVE: not enough evidence to merge",
	gate.Fail:         "FAIL: do not merge",
}

// title has a large rise in it, since many readers go no further than the word PASS.
func title(verdict *gate.Verdict) string {
	if verdict.Status == gate.Pass && len(verdict.Rises) > 0 {
		return "PASS, but " + prose.List(verdict.Rises)
	}
	return cmp.Or(verdictTitles[verdict.Status], "Not judged")
}

func (v Variant) document(options Options) document {
	if v.Result.Patched == nil {
		return v.serverDocument(options)
	}
	verdict, why := orZero(v.Verdict), decisive
	if v.isRoutine() {
		why = detail
	}
	return document{
		Banner:  options.Banner,
		Status:  verdict.Status,
		Title:   title(verdict),
		Summary: v.summary(),
		Footer:  footer(options),
		Sections: slices.Concat([]section{
			{Title: "Why", Rank: why, Items: verdict.Reasons},
			{Title: "Where it goes wrong", Rank: decisive, Items: v.findings()},
			v.tasks(),
		}, v.overviews(), []section{
			v.service(), v.levels(), v.prefill(), v.lapses(), v.failures(),
		}, v.crashes(), []section{
			{Title: "Warnings", Rank: caveat, Items: distinct(v.warnings())},
			{Title: "Not covered", Rank: caveat, Items: v.notCovered()},
			v.scale(), v.differences(),
			{Title: "Method and notes", Rank: detail, Items: slices.Concat(v.scope(), v.notes())},
			v.checks(), v.behaviour(), v.flippedTasks(), v.views(), v.slices(), v.faults(),
			v.distributions(detail), v.sensors(detail), v.counters(detail), v.servers(detail),
			provenance(detail, v.tested()), reproduce(options),
		}),
	}
}

func footer(options Options) string {
	text := strings.TrimSpace("Written by inferpair "+options.ToolVersion) + "."
	if options.Redact {
		text += " Prompts, outputs and the servers' messages are redacted."
	}
	return text
}

func reproduce(options Options) section {
	command := section{Title: "Reproduce", Rank: detail, Verbatim: true}
	if options.Reproduce != "" {
		command.Lines = strings.Split(options.Reproduce, "\n")
	}
	return command
}

func levelName(level *compare.Cell) string { return strings.TrimPrefix(level.Name(), "concurrency ") }

// levelHeading stands over a column of levels.
func (v Variant) levelHeading() string {
	if slices.ContainsFunc(v.Result.Cells, isOpenLoop) {
		return "concurrency or rate"
	}
	return "concurrency"
}

func isOpenLoop(level *compare.Cell) bool { return level.OpenLoop }

// introduce says in one line what a side is. It gives the label unless that only repeats the role.
func introduce(role int, side *compare.Side) string {
	name := capitalised(roles[role])
	if ownLabel(role, side) != "" {
		name += " (" + side.Label + ")"
	}
	return joinKnown(": ", name, describe(side))
}

func describe(side *compare.Side) string {
	server := orZero(side.Server)
	facts := []string{joinKnown(" ", server.Dialect, server.Version), server.Model}
	if side.Source != "inferpair" {
		facts = append(facts, named("read from", side.Source))
	} else if side.Stopped {
		facts = append(facts, "stopped at its failure")
	} else if !side.Complete {
		facts = append(facts, "incomplete capture")
	}
	return joinKnown(", ", facts...)
}

func (v Variant) findings() []string {
	const mostNamed = 3
	var sentences []string
	for _, finding := range orZero(v.Verdict).Findings {
		sentence, ids := finding.Summary, finding.RequestIDs
		if len(ids) > mostNamed {
			// A finding keeps only its worst requests, so their number would understate the fault.
			ids = append(slices.Clone(ids[:mostNamed]), "others")
		}
		if len(ids) > 1 || len(ids) == 1 && !strings.Contains(sentence, ids[0]) {
			sentence = asSentence(sentence) + " Seen in " + prose.List(ids) + "."
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}

// notCovered leaves out why speed was not judged, since the summary has said that.
func (v Variant) notCovered() []string {
	reason := v.Result.Design.NotJudged
	return slices.DeleteFunc(slices.Clone(orZero(v.Verdict).NotCovered), func(sentence string) bool {
		return reason != "" && strings.Contains(sentence, reason)
	})
}

func (v Variant) scope() []string {
	var sentences []string
	for _, level := range v.Result.Cells {
		sentences = append(sentences, orZero(level.Comparison).Scope)
	}
	design := v.Result.Design
	if design.NotJudged == "" && design.Unit != "" && slices.ContainsFunc(v.Result.Cells, hasInterval) {
		order := "The sides were measured one after the other"
		if design.Paired {
			order = "The sides took turns"
		}
		unit := strings.Replace(design.Unit, "start", "server start", 1)
		text := fmt.Sprintf("%s; speed intervals take each %s as one sample", order, unit)
		if design.Looks > 1 {
			text += fmt.Sprintf(", and are wider because the run could have ended at any of %d points", design.Looks)
		}
		sentences = append(sentences, text+".")
	}
	return distinct(sentences)
}

func hasInterval(level *compare.Cell) bool {
	return orZero(level.Comparison).ThroughputGainPercentCI95 != nil
}

// notes are the captures' own remarks; one that only one side makes says which.
func (v Variant) notes() []string {
	var bySide [][]string
	for _, side := range v.sides() {
		bySide = append(bySide, slices.Concat(side.Notes, orZero(side.Hardware).Notes))
	}
	var all []string
	for role, notes := range bySide {
		for _, note := range notes {
			if len(bySide) == 2 && !slices.Contains(bySide[1-role], note) {
				note = capitalised(roles[role]) + ": " + note
			}
			all = append(all, asSentence(note))
		}
	}
	return distinct(all)
}

var plainFirstWord = regexp.MustCompile(`^[a-z]+ `)

// asSentence closes a remark, and opens it with a capital unless it starts with a name such as nvidia-smi.
func asSentence(remark string) string {
	if plainFirstWord.MatchString(remark) {
		remark = capitalised(remark)
	}
	return strings.TrimSuffix(remark, ".") + "."
}

func capitalised(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

func (v Variant) failures() section {
	var sentences []string
	for _, side := range v.settings() {
		for _, failure := range side.setting.Failures {
			sentence := fmt.Sprintf("%s at %s: %s (%s)",
				side.side.Label, side.level.Name(), prose.Plural(failure.Count, "request"), failure.Kind)
			sentence = joinKnown(", ", sentence, named("first", failure.Request))
			sentences = append(sentences, joinKnown(": ", sentence, failure.Message))
		}
	}
	return section{Title: "Failed requests, left out of the latencies", Rank: background, Items: sentences}
}

func (v Variant) crashes() []section {
	var sections []section
	for role, side := range v.sides() {
		if len(side.Crashes) > 0 {
			log := strings.Split(strings.TrimSpace(strings.Join(distinct(side.Crashes), "\n\n")), "\n")
			title := "Crashes"
			if v.Result.Patched != nil {
				title += " of the " + roles[role] + " server"
			}
			sections = append(sections, section{Title: title, Rank: background, Lines: log})
		}
	}
	return sections
}
