package report

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/prose"
)

func (v Variant) checks() section {
	grid := &table{Head: []string{"gate", v.levelHeading(), "outcome", "reason"}, Keys: 2}
	for _, check := range orZero(v.Verdict).Checks {
		outcome := toned(statusTones[check.Status], string(check.Status))
		if isAdvisory(check) {
			outcome = lines("undecided, advisory")
		}
		grid.addCells(lines(check.Gate), lines(cmp.Or(check.Level, "all")), outcome, cell{Lines: []string{check.Reason}})
	}
	checks := section{Title: "Every check", Rank: detail, Table: grid}
	if tolerance := orZero(v.Verdict).Tolerance; tolerance != "" {
		checks.Notes = []string{"Tolerance: " + tolerance + "."}
	}
	return checks
}

func isAdvisory(check gate.Check) bool { return check.Advisory && check.Status == gate.Inconclusive }

func (v Variant) views() section {
	grid := &table{Keys: 2, Head: []string{v.levelHeading(), "view", "positions scored", "left out, unaligned",
		"longest context",
		"longest decode", "alternatives", "mass covered", "top-1 agreement", "margin at flips", "gross events"}}
	for _, level := range v.Result.Cells {
		for _, view := range evidenceOf(level).Views {
			cells := []cell{lines(levelName(level)), lines(string(view.Name)), lines(share(&view.Coverage)), lines(strconv.Itoa(view.Unaligned))}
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
				lines(share(view.MassCovered)), lines(share(view.Top1Agreement)), flips, gross)...)
		}
	}
	return section{Title: "Views", Rank: detail, Table: grid}
}

func (v Variant) slices() section {
	grid := &table{Keys: 3, Head: []string{v.levelHeading(), "view", "slice", "numerics", "prompts", "observed KL",
		"at uncertain positions", "stock's noise", "patched noise", "margin"}}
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
				grid.addCells(lines(levelName(level)), lines(string(view.Name)), lines(slice.Name), label,
					lines(strconv.Itoa(slice.All.ObservedKL.Units)), klCell(&slice.All.ObservedKL), klCell(&orZero(slice.Uncertain).ObservedKL),
					lines(number(slice.All.Noise)), lines(number(slice.All.PatchedNoise)), margin)
			}
		}
	}
	return section{Title: "Slices", Rank: detail, Table: grid}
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
	return section{Title: "Faulty responses", Rank: detail, Items: sentences}
}
