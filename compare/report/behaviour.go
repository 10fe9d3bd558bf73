package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/diagnosis"
	"github.com/inferpair/inferpair/compare/internal/prose"
)

func behaviourName(kind string) string {
	return cmp.Or(diagnosis.BehaviourChecks[kind].Name, "the sampler")
}

// behaviourInWords is empty if the stage did not run.
func (v Variant) behaviourInWords() string {
	named := map[gate.Status][]string{}
	for _, result := range v.Verdict.BehaviourChecks {
		named[result.Status] = append(named[result.Status], behaviourName(result.Kind))
	}
	switch v.Verdict.Behaviour {
	case gate.Fail:
		return "Different, in " + prose.List(named[gate.Fail]) + "."
	case gate.Inconclusive:
		return "Inconclusive, in " + prose.List(named[gate.Inconclusive]) + "."
	case gate.Pass:
		return fmt.Sprintf("Like stock's in %s of stopping, sampling and more.",
			prose.Plural(len(named[gate.Pass]), "check"))
	}
	return ""
}

func (v Variant) tally(kind string) compare.BehaviourTally {
	tallies := v.Result.Behaviour.Checks
	if i := slices.IndexFunc(tallies, func(tally compare.BehaviourTally) bool { return tally.Kind == kind }); i >= 0 {
		return tallies[i]
	}
	return compare.BehaviourTally{}
}

func (v Variant) behaviour() section {
	grid := &table{Head: []string{"check", "outcome", "wrong on stock", "wrong on patched"}, Keys: 1}
	for _, result := range orZero(v.Verdict).BehaviourChecks {
		outcome := toned(statusTones[result.Status], string(result.Status))
		if result.Status == "" {
			outcome = toned(faint, "not covered")
		}
		tally := v.tally(result.Kind)
		stock := fmt.Sprintf("%d of %d", len(result.Stock), tally.Stock.Count)
		patched := fmt.Sprintf("%d of %d", len(result.Patched), tally.Patched.Count)
		if fits := v.Result.Behaviour.Sampler; result.Kind == diagnosis.Sampler && len(fits) > 0 {
			all := fits[len(fits)-1]
			stock = strconv.Itoa(all.StockDraws) + " draws tested"
			patched = strconv.Itoa(all.PatchedDraws) + " draws tested"
		}
		grid.addCells(lines(behaviourName(result.Kind)), outcome, lines(stock), lines(patched))
	}
	return section{Title: "Behaviour", Rank: detail, Table: grid}
}

// lapses shows one answer for each check that holds back the patch.
func (v Variant) lapses() section {
	var items []string
	for _, result := range orZero(v.Verdict).BehaviourChecks {
		if result.Status == gate.Pass || result.Status == "" || len(result.Patched) == 0 {
			continue
		}
		for _, lapse := range v.tally(result.Kind).Patched.Off {
			if lapse.Request != result.Patched[0] || lapse.Got == redactedText {
				continue
			}
			if lapse.Got != "" && lapse.Got == lapse.Expected {
				items = append(items, lapse.Request+": "+joinKnown(", ", named("asked", quoted(lapse.Prompt)),
					"got the expected text with other probabilities"))
			} else {
				items = append(items, lapse.Request+": "+joinKnown(", ", named("asked", quoted(lapse.Prompt)),
					named("expected", quoted(lapse.Expected)), "got "+cmp.Or(quoted(lapse.Got), "nothing")))
			}
		}
	}
	return section{Title: "Answers that were wrong", Rank: background, Items: items}
}

func quoted(text string) string {
	if text == "" {
		return ""
	}
	return strconv.Quote(text)
}
