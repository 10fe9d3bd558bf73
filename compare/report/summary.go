package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

// The summary is the first screen of a report. It is written for someone who has never read the manual, so it explains
// its own words as it goes.

// summary says what was compared, what differed between the servers, and what came of it.
func (v Variant) summary() []fact {
	setting := []fact{{"Compared", v.compared()}, {"Servers", v.serversInWords()}}
	return slices.Concat(setting, v.outcome(), gainsAndLosses(Entry{Variant: v}))
}

// outcome gives the gate's labels in words.
func (v Variant) outcome() []fact {
	if v.Verdict == nil {
		return nil
	}
	return []fact{
		{"Errors", v.errorsInWords()}, {"Results", v.resultsInWords()}, {"Distance", v.distanceInWords()},
		{"Behaviour", v.behaviourInWords()}, {"Tasks", v.tasksInWords()}, {"Speed", v.speedInWords()},
	}
}

// Numerics is the part of the summary that does not hang on speed, in one line.
func (v Variant) Numerics() string {
	text := "results: " + joinKnown(" ", v.errorsInWords(), v.resultsInWords())
	if behaviour := v.Verdict.Behaviour; behaviour != "" {
		text += " Behaviour: " + string(behaviour) + "."
	}
	return text
}

// errorsInWords comes before the results, since those cover only the requests that did not fail.
func (v Variant) errorsInWords() string {
	var failed [2]int
	for _, side := range v.settings() {
		failed[side.role] += *orZero(side.setting.Errors)
	}
	var sentences []string
	for role, side := range v.sides() {
		if len(side.Crashes) > 0 {
			sentences = append(sentences, "The "+roles[role]+" server went down.")
		}
	}
	if failed != [2]int{} {
		sentences = append(sentences, fmt.Sprintf("%s failed on the patched server, and %d on stock.",
			prose.Plural(failed[1], "timed request"), failed[0]))
	}
	return strings.Join(sentences, " ")
}

func (v Variant) compared() string {
	text := fmt.Sprintf("Stock (%s) and patched", joinKnown(", ", "the original server", ownLabel(0, v.Result.Stock)))
	if label := ownLabel(1, v.Result.Patched); label != "" {
		text += " (" + label + ")"
	}
	if source := v.Result.Stock.Source; source != "inferpair" {
		text = joinKnown(", ", text, named("read from", source))
	}
	traffic := v.levelsWhere(isOpenLoop)
	supplements := v.levelsWhere(func(level *result.Cell) bool { return !level.OpenLoop && level.Supplement })
	levels := v.levelsWhere(func(level *result.Cell) bool { return !level.OpenLoop && !level.Supplement })
	prompts := 0
	for _, same := range grouped(levels, phaseOf) { // the levels of a phase share its prompts
		prompts += slices.Max(each(same, func(level *result.Cell) int { return evidenceOf(level).Prompts }))
	}
	lead := "with requests"
	if prompts > 0 {
		lead = "on " + prose.Plural(prompts, "prompt") + ","
	}
	var sent []string
	if len(levels) > 0 {
		concurrencies := each(levels, func(level *result.Cell) int { return level.Level })
		sent = append(sent, prose.Numbers(concurrencies)+" at a time (concurrency)")
	}
	if len(traffic) > 0 {
		sent = append(sent, "at "+result.Names(traffic))
	}
	return joinKnown(", ", text, named(lead, strings.Join(sent, ", and ")),
		named("with extra phases:", prose.List(distinct(each(supplements, phaseOf))))) + "."
}

// ownLabel is empty where a side's label only repeats its role.
func ownLabel(role int, side *result.Side) string {
	if side.Label == roles[role] {
		return ""
	}
	return side.Label
}

// numericsMeanings explain the labels that do not explain themselves.
var numericsMeanings = map[result.Numerics]string{
	result.Identical:       "every token and probability is equal",
	result.SameText:        "no probabilities were compared",
	result.WithinNoise:     "only rounding",
	result.WithinTolerance: "a difference small enough to pass",
}

func (v Variant) resultsInWords() string {
	if !v.hasResults() {
		return "Not measured: these files do not hold what it takes to tell whether the servers compute the same."
	}
	labels := labelled(v.Result.Cells, func(level *result.Cell) string {
		label := v.labels(level).Numerics
		if meaning := numericsMeanings[label]; meaning != "" {
			return numericsWords(label) + " (" + meaning + ")"
		}
		return numericsWords(label)
	})
	return joinKnown(" ", capitalised(joinKnown(", ", labels, v.Verdict.Caveat))+".", v.bestTokenInWords())
}

// bestTokenInWords says how often the two servers would pick different tokens after the same text.
func (v Variant) bestTokenInWords() string {
	var agreement *float64 // the least of any level
	var worst *result.Cell
	positions := 0
	for _, level := range v.Result.Cells {
		view := orZero(level.MainView())
		if !known(view.Top1Agreement) {
			continue
		}
		// Every level scores the same answers again, so their positions do not add up.
		positions = max(positions, orZero(view.Whole()).ObservedKL.DistinctPositions)
		if agreement == nil || *view.Top1Agreement < *agreement {
			agreement, worst = view.Top1Agreement, level
		}
	}
	switch {
	// Under a failure, "the likeliest token never changes" would read as if the failure did not matter.
	case agreement == nil, v.Verdict.Numerics == result.Identical,
		v.Verdict.Numerics == result.Different && *agreement == 1:
		return ""
	case *agreement == 1:
		return "The likeliest token is the same at all " + humanize.Comma(int64(positions)) + " positions."
	}
	changes := "likeliest token changes at " + strings.Replace(share(new(1-*agreement)), "<", "under ", 1)
	if len(v.Result.Cells) > 1 {
		return "The " + changes + " of positions in the worst case, " + worst.Name() + "."
	}
	return "The " + changes + " of positions."
}

var throughputWords = map[result.Speed]string{
	result.Faster:             "higher",
	result.Slower:             "lower",
	result.NoMeasurableChange: "the same to " + speedWords(result.NoMeasurableChange),
	result.Unclear:            "too noisy to compare",
	result.Unproven:           "not proven to be higher or lower",
	result.NoInterval:         "measured too few times to compare",
	result.KeptUp:             "enough for the traffic on both servers",
}

func (v Variant) speedInWords() string {
	if reason := v.Result.Design.NotJudged; reason != "" {
		return asSentence("not judged: " + reason)
	}
	judged := v.timedLevels()
	if len(judged) == 0 {
		return "Not judged."
	}
	labels := labelled(judged, func(level *result.Cell) string { return throughputWords[v.labels(level).Speed] })
	return joinKnown(" ", "Throughput is "+labels+".", v.Verdict.SpeedDoubt)
}

// timedLevels are those whose speed was judged.
func (v Variant) timedLevels() []*result.Cell {
	return v.levelsWhere(func(level *result.Cell) bool { return throughputWords[v.labels(level).Speed] != "" })
}

// labelled groups the levels by label, as in "higher at concurrency 1 and 3; lower at 8".
func labelled(cells []*result.Cell, label func(*result.Cell) string) string {
	const mostNamed = 6
	name := func(level *result.Cell) string { return cmp.Or(label(level), "not judged") }
	groups := grouped(cells, name)
	var phrases []string
	said := "" // the word "concurrency" is needed only once
	for _, levels := range groups {
		phrase := name(levels[0])
		switch {
		case len(groups) == 1:
		case len(levels) > mostNamed:
			phrase += fmt.Sprintf(" at %d of %d levels", len(levels), len(cells))
		default:
			phrase, said = phrase+" at "+strings.TrimPrefix(result.Names(levels), said), "concurrency "
		}
		phrases = append(phrases, phrase)
	}
	return cmp.Or(strings.Join(phrases, "; "), "not judged")
}

// isRoutine says that the summary tells all there is to tell of the verdict, so that its reasons would only repeat it.
func (v Variant) isRoutine() bool {
	verdict := orZero(v.Verdict)
	askedFor := func(check result.Check) bool {
		return !slices.Contains([]string{"numerics", "behaviour", "throughput"}, check.Gate)
	}
	return verdict.Status == result.Pass && verdict.Caveat == "" && len(verdict.Rises) == 0 &&
		!slices.ContainsFunc(verdict.Checks, askedFor) && !slices.ContainsFunc(v.Result.Cells, v.isOverMargin)
}
