package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/lookup"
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
	verdict := orZero(v.Verdict)
	return document{
		Banner:   options.Banner,
		Status:   verdict.Status,
		Title:    title(verdict),
		Summary:  v.summary(),
		Subjects: []string{introduce(0, v.Result.Stock), introduce(1, v.Result.Patched)},
		Footer:   footer(options),
		Sections: slices.Concat([]section{
			{Title: "Why", Rank: decisive, Items: verdict.Reasons},
			{Title: "Where it goes wrong", Rank: decisive, Items: v.findings()},
			v.tasks(),
			v.overview(),
			v.service(),
			v.levels(),
			v.prefill(),
			v.lapses(),
			v.failures(),
		}, v.crashes(), []section{
			v.differences(),
			{Title: "Not covered", Rank: caveat, Items: verdict.NotCovered},
			{Title: "Scope", Rank: background, Items: slices.Concat(v.scope(), v.notes())},
			{Title: "Warnings", Rank: caveat, Items: distinct(v.warnings())},
			v.checks(), v.behaviour(), v.flippedTasks(), v.views(), v.slices(), v.faults(),
			v.distributions(detail), v.sensors(detail), v.counters(detail), v.servers(detail),
			briefProvenance(v.tested(), options), provenance(detail, v.tested()), reproduce(options),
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

// summary gives the gate's labels in words.
func (v Variant) summary() []string {
	if v.Verdict == nil {
		return nil
	}
	numerics := v.labelled(func(level *gate.Level) string { return numericsWords(level.Numerics) })
	speed := v.labelled(func(level *gate.Level) string { return words(level.Speed) })
	if !v.Verdict.SpeedEstablished && v.Verdict.Status != gate.Fail && speed != words(gate.NotJudged) {
		speed += ". Speed not established"
	}
	var rises string
	if len(v.Verdict.Rises) > 0 && v.Verdict.Status != gate.Pass { // a pass has them in its title
		rises = asSentence(prose.List(v.Verdict.Rises))
	}
	return distinct([]string{
		"Numerics: " + joinKnown(", ", numerics, v.Verdict.Caveat) + ".", v.behaviourSummary(), v.taskSummary(),
		"Throughput: " + speed + ".", rises,
	})
}

// labelled groups the levels by label, as in "faster at concurrency 1 and 3; slower at 8".
func (v Variant) labelled(label func(*gate.Level) string) string {
	var order []string
	levels := map[string][]*compare.Cell{}
	for _, level := range v.Result.Cells {
		name := cmp.Or(label(v.labels(level)), "not judged")
		order = append(order, name)
		levels[name] = append(levels[name], level)
	}
	if order = distinct(order); len(order) < 2 {
		return cmp.Or(strings.Join(order, ""), "not judged")
	}
	const mostNamed = 6
	said := "" // once is enough
	for i, name := range order {
		if len(levels[name]) > mostNamed {
			order[i] += " at " + prose.Plural(len(levels[name]), "level")
			continue
		}
		order[i] += " at " + strings.TrimPrefix(lookup.Names(levels[name]), said)
		said = "concurrency "
	}
	return strings.Join(order, "; ")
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

func numericsWords(label gate.Numerics) string {
	if label == gate.SameText {
		return "same text only"
	}
	return words(label)
}

// introduce says in one line what a side is. It gives the label unless that only repeats the role.
func introduce(role int, side *compare.Side) string {
	name := capitalised(roles[role])
	if side.Label != roles[role] {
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
			ids = append(slices.Clone(ids[:mostNamed]), strconv.Itoa(len(ids)-mostNamed)+" more")
		}
		if len(ids) > 1 || len(ids) == 1 && !strings.Contains(sentence, ids[0]) {
			sentence = asSentence(sentence) + " Seen in " + prose.List(ids) + "."
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}

func (v Variant) differences() section {
	facts := &table{Head: []string{"", "stock", "patched"}, Keys: 1}
	for _, difference := range v.Result.Differences {
		stock, patched := differingWords(difference.Stock, difference.Patched)
		facts.add(difference.Name, cmp.Or(stock, "unknown"), cmp.Or(patched, "unknown"))
	}
	return section{Title: "What differed between the servers", Rank: background, Table: facts}
}

// differingWords cuts from two long values, such as commands, the start and end that they share, but for a word of context.
func differingWords(stock, patched string) (string, string) {
	a, b := strings.Fields(stock), strings.Fields(patched)
	if max(len(stock), len(patched)) <= 2*widestColumn || slices.Equal(a, b) {
		return stock, patched
	}
	start, end, shortest := 0, 0, min(len(a), len(b))
	for start < shortest && a[start] == b[start] {
		start++
	}
	for start+end < shortest && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	middle := func(all []string) string {
		if end > 1 {
			all = append(all[:len(all)-end+1], "…")
		}
		if start > 1 {
			all = append([]string{"…"}, all[start-1:]...)
		}
		return strings.Join(all, " ")
	}
	return middle(a), middle(b)
}

func (v Variant) scope() []string {
	var sentences []string
	for _, level := range v.Result.Cells {
		sentences = append(sentences, orZero(level.Comparison).Scope)
	}
	design := v.Result.Design
	switch {
	case design.NotJudged != "":
		if !strings.Contains(strings.Join(orZero(v.Verdict).NotCovered, " "), design.NotJudged) {
			sentences = append(sentences, asSentence("speed is not judged: "+design.NotJudged))
		}
	case design.Unit != "" && slices.ContainsFunc(v.Result.Cells, hasInterval):
		order := "The sides were measured one after the other"
		if design.Paired {
			order = "The sides took turns"
		}
		text := fmt.Sprintf("%s; speed intervals take each %s as one sample", order, strings.Replace(design.Unit, "start", "server start", 1))
		if design.Looks > 1 {
			text += fmt.Sprintf(", and are widened for %d looks", design.Looks)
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
			sentences = append(sentences, joinKnown(": ", joinKnown(", ", sentence, named("first", failure.Request)), failure.Message))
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
