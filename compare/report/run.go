package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

var verdictTitles = map[result.Status]string{
	result.Pass:         "PASS: may merge, as far as it was tested",
	result.Inconclusive: "INCONCLUSIVE: not enough evidence to merge",
	result.Fail:         "FAIL: do not merge",
}

// title names any large rise in latency or memory, since many readers go no further than the word PASS.
func (v Variant) title() string {
	verdict := orZero(v.Verdict)
	buts := verdict.Rises
	if design := v.Result.Design; design.Unproven != "" && len(v.timedLevels()) > 0 {
		buts = append(slices.Clip(buts), "its speed is unproven")
	}
	if orZero(orZero(v.Result.Patched).Schedule).Quick {
		buts = append([]string{"a quick look is too little to merge on"}, buts...)
	}
	if verdict.Status == result.Pass && len(buts) > 0 {
		return "PASS, but " + prose.List(buts)
	}
	return cmp.Or(verdictTitles[verdict.Status], "Not judged")
}

// runDocument describes the comparison of two servers.
func runDocument(about subject) document {
	v := about.entries[0].Variant
	verdict, why := orZero(v.Verdict), decisive
	if v.isRoutine() {
		why = detail
	}
	return document{
		Status:  verdict.Status,
		Title:   v.title(),
		Summary: v.summary(),
		Sections: slices.Concat([]section{
			{Title: "Why", rank: why, Items: verdict.Reasons},
			{Title: "Where it goes wrong", rank: decisive, Items: v.findings()},
			v.tasks(),
		}, v.overviews(), []section{
			v.service(), v.levels(), v.prefill(), v.wrongAnswers(), v.failures(),
		}, v.crashes(), []section{
			{Title: "Warnings", rank: caveat, Items: distinct(v.warnings())},
			{Title: "Not covered", rank: caveat, Items: v.notCovered()},
			v.klScale(), v.differences(),
			{Title: "Method and notes", rank: detail, Items: slices.Concat(v.scope(), v.notes())},
			v.checks(), v.behaviour(), v.flippedTasks(), v.views(), v.slices(), v.faults(),
			v.distributions(detail), v.sensors(detail), v.counters(detail), v.servers(detail),
			provenance(detail, v.tested()),
		}),
		pictures: func() ([]gallery, []tokenDiff) { return v.galleries(), v.tokenDiffs(about.options.Redact) },
	}
}

func levelName(level *result.Cell) string { return strings.TrimPrefix(level.Name(), "concurrency ") }

// levelHeading stands over a column of levels.
func (v Variant) levelHeading() string {
	if slices.ContainsFunc(v.Result.Cells, isOpenLoop) {
		return "concurrency or rate"
	}
	return "concurrency"
}

// introduce says in one line what a side is. It gives the label unless that only repeats the role.
func introduce(role int, side *result.Side) string {
	name := capitalised(roles[role])
	if ownLabel(role, side) != "" {
		name += " (" + side.Label + ")"
	}
	return joinKnown(": ", name, describe(side))
}

func describe(side *result.Side) string {
	facts := []string{buildOf(side), orZero(side.Server).Model}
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
	return where(orZero(v.Verdict).NotCovered, func(sentence string) bool {
		return reason == "" || !strings.Contains(sentence, reason)
	})
}

func (v Variant) scope() []string {
	sentences := each(v.Result.Cells, func(level *result.Cell) string { return orZero(level.Comparison).Scope })
	design := v.Result.Design
	if design.NotJudged == "" && design.Unit != "" && slices.ContainsFunc(v.Result.Cells, hasInterval) {
		order := "The sides were measured one after the other"
		if design.Unit == result.UnitRound {
			order = "Both servers were up, and took turns on the same few requests"
		} else if design.Paired && design.Unproven == "" {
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

func hasInterval(level *result.Cell) bool {
	return orZero(level.Comparison).ThroughputGainPercentCI95 != nil
}

// notes are the captures' own remarks; one that only one side makes says which.
func (v Variant) notes() []string {
	bySide := each(v.sides(), func(side *result.Side) []string {
		return slices.Concat(side.Notes, orZero(side.Hardware).Notes)
	})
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
	return section{Title: "Failed requests, left out of the latencies", rank: background, Items: sentences}
}

func (v Variant) crashes() []section {
	var sections []section
	for role, side := range v.sides() {
		if len(side.Crashes) > 0 {
			log := strings.Split(strings.TrimSpace(strings.Join(distinct(side.Crashes), "\n\n")), "\n")
			title := "Crashes"
			if !v.alone() {
				title += " of the " + roles[role] + " server"
			}
			sections = append(sections, section{Title: title, rank: background, Lines: log})
		}
	}
	return sections
}
