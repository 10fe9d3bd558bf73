package report

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/prose"
)

func rankingDocument(variants []Variant, options Options) document {
	grid := &table{Head: []string{"variant", "verdict", "numerics", "largest KL", "throughput"}, Keys: 1, Stack: true}
	var reasons []string
	passed, tested := 0, []*compare.Side{variants[0].Result.Stock}
	for i, variant := range variants {
		verdict := variant.Verdict
		tested = append(tested, variant.Result.Patched)
		var speeds []string
		for _, level := range variant.Result.Cells {
			change := variant.changeCell(level, compare.MetricThroughput)
			speeds = append(speeds, levelName(level)+": "+cmp.Or(append(change.Lines, notMeasured)...))
		}
		grid.addCells(lines(strconv.Itoa(i+1)+". "+variant.Result.Patched.Label),
			toned(statusTones[verdict.Status], string(verdict.Status)), numericsCell(verdict.Numerics), lines(number(variant.largestKL())), lines(speeds...))
		if verdict.Status == gate.Pass {
			passed++
			continue
		}
		for _, sentence := range slices.Concat(verdict.Reasons[:min(1, len(verdict.Reasons))], variant.findings()) {
			reasons = append(reasons, variant.Result.Patched.Label+": "+sentence)
		}
	}
	return document{
		Banner:   options.Banner,
		Title:    "Ranking: " + strconv.Itoa(passed) + " of " + prose.Plural(len(variants), "variant") + " may merge",
		Subjects: []string{introduce(0, variants[0].Result.Stock)},
		Footer:   footer(options),
		Sections: []section{
			{Title: "Variants", Rank: figures, Table: grid,
				Notes: []string{"KL is the largest mean of any level, in nats per token. Throughput is against stock at each concurrency, with its 95% interval."}},
			{Title: "Why some do not pass", Rank: caveat, Items: reasons},
			{Title: "Not covered", Rank: caveat, Items: merged(variants, func(v Variant) []string { return v.Verdict.NotCovered })},
			{Title: "Warnings", Rank: caveat, Items: merged(variants, Variant.warnings)},
			briefProvenance(tested, options), provenance(detail, tested), reproduce(options),
		},
	}
}

// merged gives each sentence once, after the labels of its variants unless all have it.
func merged(variants []Variant, sentencesOf func(Variant) []string) []string {
	var all []string
	labels := map[string][]string{}
	for _, variant := range variants {
		for _, sentence := range distinct(sentencesOf(variant)) {
			all = append(all, sentence)
			labels[sentence] = append(labels[sentence], variant.Result.Patched.Label)
		}
	}
	all = distinct(all)
	for i, sentence := range all {
		if len(labels[sentence]) < len(variants) {
			all[i] = prose.List(labels[sentence]) + ": " + sentence
		}
	}
	return all
}

func (v Variant) levelNamed(name string) *compare.Cell {
	for _, level := range v.Result.Cells {
		if level.Name() == name {
			return level
		}
	}
	return &compare.Cell{}
}

func (v Variant) largestKL() *float64 {
	var largest *float64
	for _, level := range v.Result.Cells {
		observed := orZero(orZero(level.Comparison).ObservedKL)
		if observed.Positions > 0 && (largest == nil || observed.Mean > *largest) {
			largest = &observed.Mean
		}
	}
	return largest
}
