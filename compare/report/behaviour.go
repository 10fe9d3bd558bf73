package report

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

func behaviourName(kind string) string {
	return cmp.Or(result.BehaviourChecks[kind].Name, "the sampler")
}

// behaviourInWords is empty if the stage did not run.
func (v Variant) behaviourInWords() string {
	named := map[result.Status][]string{}
	for _, judged := range v.Verdict.BehaviourChecks {
		named[judged.Status] = append(named[judged.Status], behaviourName(judged.Kind))
	}
	switch v.Verdict.Behaviour {
	case result.Fail:
		return "Different, in " + prose.List(named[result.Fail]) + "."
	case result.Inconclusive:
		return "Inconclusive, in " + prose.List(named[result.Inconclusive]) + "."
	case result.Pass:
		return fmt.Sprintf("Like stock's in %s of stopping, sampling and more.",
			prose.Plural(len(named[result.Pass]), "check"))
	}
	return ""
}

func (v Variant) tally(kind string) *result.BehaviourTally {
	return orZero(firstWhere(v.Result.Behaviour.Checks, func(t result.BehaviourTally) bool { return t.Kind == kind }))
}

func (v Variant) behaviour() section {
	grid := &table{Head: []string{"check", "outcome", "wrong on stock", "wrong on patched"}, keys: 1}
	for _, judged := range orZero(v.Verdict).BehaviourChecks {
		outcome := statusCell(judged.Status)
		if judged.Status == "" {
			outcome = toned(faint, "not covered")
		}
		tally := v.tally(judged.Kind)
		stock := fmt.Sprintf("%d of %d", len(judged.Stock), tally.Stock.Count)
		patched := fmt.Sprintf("%d of %d", len(judged.Patched), tally.Patched.Count)
		if fits := v.Result.Behaviour.Sampler; judged.Kind == result.StageSampler && len(fits) > 0 {
			all := fits[len(fits)-1]
			stock = strconv.Itoa(all.StockDraws) + " draws tested"
			patched = strconv.Itoa(all.PatchedDraws) + " draws tested"
		}
		grid.addCells(lines(behaviourName(judged.Kind)), outcome, lines(stock), lines(patched))
	}
	return section{Title: "Behaviour", rank: detail, Table: grid}
}

// wrongAnswers shows one answer for each check that the patch did not pass.
func (v Variant) wrongAnswers() section {
	var items []string
	for _, judged := range orZero(v.Verdict).BehaviourChecks {
		if judged.Status == result.Pass || judged.Status == "" || len(judged.Patched) == 0 {
			continue
		}
		for _, answer := range v.tally(judged.Kind).Patched.Off {
			if answer.Request != judged.Patched[0] || answer.Got == redactedText {
				continue
			}
			got := joinKnown(", ", named("expected", quoted(answer.Expected)), "got "+cmp.Or(quoted(answer.Got), "nothing"))
			if answer.Got != "" && answer.Got == answer.Expected {
				got = "got the expected text with other probabilities"
			}
			items = append(items, answer.Request+": "+joinKnown(", ", named("asked", quoted(answer.Prompt)), got))
		}
	}
	return section{Title: "Answers that were wrong", rank: background, Items: items}
}
