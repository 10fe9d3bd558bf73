package report

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

func (v Variant) checks() section {
	grid := &table{Head: []string{"check", v.levelHeading(), "outcome", "reason"}, keys: 2}
	for _, check := range orZero(v.Verdict).Checks {
		outcome := statusCell(check.Status)
		if isAdvisory(check) {
			outcome = lines("undecided, not required")
		}
		grid.addCells(lines(check.Gate), lines(cmp.Or(check.Level, "all")), outcome,
			cell{Lines: []string{check.Reason}})
	}
	checks := section{Title: "Every check", rank: detail, Table: grid}
	if tolerance := orZero(v.Verdict).Tolerance; tolerance != "" {
		checks.Notes = []string{"Tolerance: " + tolerance + "."}
	}
	return checks
}

func isAdvisory(check result.Check) bool {
	return check.Advisory && check.Status == result.Inconclusive
}

func (v Variant) views() section {
	grid := &table{keys: 2, Head: []string{
		v.levelHeading(), "compared", "share of tokens", "tokens skipped", "longest context", "longest answer",
		"alternatives a token", "their total probability", "likeliest token changes", "lead that was overturned",
		"large disagreements",
	}}
	for _, level := range v.Result.Cells {
		for _, view := range evidenceOf(level).Views {
			cells := cellsOf([]string{
				levelName(level), view.Name.How(), share(&view.Coverage), strconv.Itoa(view.Unaligned),
			})
			if len(view.Slices) == 0 {
				grid.addCells(append(cells, make([]cell, len(grid.Head)-len(cells))...)...)
				continue
			}
			flips := lines("no flip")
			if margin := view.FlipMarginNats; margin != nil {
				flips = lines(prose.Plural(margin.N, "flip"),
					named("median", nats.of(margin.P50)), named("max", nats.of(margin.Max)))
			}
			gross := lines("none")
			if prompts := len(view.Gross.Requests); prompts > 0 {
				gross = lines(prose.Plural(prompts, "prompt"), named("worst", nats.of(&view.Gross.WorstNats)))
			}
			grid.addCells(append(cells, lines(prose.Plural(view.LongestContext, "token")),
				lines(prose.Plural(view.LongestDecode, "token")), lines(strconv.Itoa(view.Alternatives)),
				lines(share(view.MassCovered)), lines(share(bestTokenChanges(view))), flips, gross)...)
		}
	}
	views := section{Title: "Ways of comparing", rank: detail, Table: grid}
	if len(grid.Rows) > 0 {
		views.Notes = []string{"Free answers can be compared only until they part ways. A token is skipped if the " +
			"text before it is not known for sure, as inside a character of several tokens."}
	}
	return views
}

func (v Variant) slices() section {
	grid := &table{keys: 3, Head: []string{v.levelHeading(), "compared", "part", "results", "prompts", "KL",
		"KL where stock is unsure", "stock's own noise", "patched against itself", "margin"}}
	for _, level := range v.Result.Cells {
		for _, view := range evidenceOf(level).Views {
			for _, slice := range view.Slices {
				label, margin := blank(), blank()
				if judged := v.sliceLabels(level, view, slice); judged != nil {
					label, margin = numericsCell(judged.Numerics), lines(number(&judged.Margin))
					if judged.Numerics == "" {
						label = toned(faint, "not covered")
					}
				}
				grid.addCells(lines(levelName(level)), lines(view.Name.How()), lines(slice.Name), label,
					lines(strconv.Itoa(slice.All.ObservedKL.Units)), klCell(&slice.All.ObservedKL),
					klCell(&orZero(slice.Uncertain).ObservedKL),
					lines(number(slice.All.Noise)), lines(number(slice.All.PatchedNoise)), margin)
			}
		}
	}
	return section{Title: "Parts that were judged on their own", rank: detail, Table: grid}
}

func (v Variant) faults() section {
	var sentences []string
	for _, level := range v.Result.Cells {
		for _, fault := range evidenceOf(level).Faults {
			sentence := fmt.Sprintf("%s at %s: %s on the patched side alone, %d on stock",
				words(fault.Kind), level.Name(), prose.Plural(len(fault.PatchedOnly), "prompt"), fault.Stock)
			sentences = append(sentences, joinKnown(". ", sentence, named("For example:", fault.Example)))
		}
	}
	return section{Title: "Faulty responses", rank: detail, Items: sentences}
}
