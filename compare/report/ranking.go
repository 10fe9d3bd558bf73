package report

import (
	"errors"
	"io"
	"strconv"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/lookup"
	"github.com/inferpair/inferpair/compare/internal/prose"
)

// WriteRanking renders several variants, given in rank order, against one stock.
func WriteRanking(w io.Writer, format Format, variants []Variant, options Options) error {
	if len(variants) == 0 {
		return errors.New("cannot rank no variants")
	}
	var entries []Entry
	for _, variant := range variants {
		entries = append(entries, Entry{Variant: variant})
	}
	return writeSeveral(w, format, entries, options, func(entries []Entry, options Options) several {
		var shown []Variant
		for i, entry := range entries {
			entries[i].Name, shown = entry.Result.Patched.Label, append(shown, entry.Variant)
		}
		return several{
			"ranking", entries, rankingDocument(entries, options),
			func() []gallery { return []gallery{rankingGallery(entries)} },
			func() ([]byte, error) { return jsonOfRanking(shown, options) },
		}
	})
}

func rankingDocument(entries []Entry, options Options) document {
	passed := 0
	for _, entry := range entries {
		if entry.status() == gate.Pass {
			passed++
		}
	}
	ranked := func(i int) string { return strconv.Itoa(i+1) + ". " + entries[i].Name }
	return document{
		Banner: options.Banner,
		Title:  "Ranking: " + strconv.Itoa(passed) + " of " + prose.Plural(len(entries), "variant") + " may merge",
		Summary: append(factsOn("Compared", "Each changed server with one original. "+
			introduce(0, entries[0].Result.Stock)+"."), jointSummary(entries)...),
		Footer: footer(options),
		Sections: append([]section{
			{Title: "Variants", Rank: figures, Table: outcomeTable("variant", entries, ranked),
				Notes: []string{outcomeNote}},
			{Title: "Why some do not pass", Rank: caveat, Items: objections(entries)},
		}, caveats(entries, nil, options)...),
	}
}

func (v Variant) levelNamed(name string) *compare.Cell {
	for _, level := range v.Result.Cells {
		if level.Name() == name {
			return level
		}
	}
	return &compare.Cell{}
}

// rankingGallery sets each variant's speed at the last level against its largest divergence.
func rankingGallery(entries []Entry) gallery {
	ranking := gallery{Title: "Speed against divergence",
		Note: "Numbers are ranks. Up is faster, and left is closer to stock. Bars are 95% intervals; an arrow ends " +
			"one that goes further. A variant that lacks either figure is not drawn."}
	levels := entries[0].Result.Cells
	if len(levels) == 0 {
		return ranking
	}
	last := levels[len(levels)-1].Name()
	byUrgency := []series{
		{Name: "pass", pen: patchedPen, marks: true}, {Name: "inconclusive", pen: stockPen, marks: true},
		{Name: "fail", pen: marginPen, marks: true},
	}
	for i, entry := range firstOf(entries, mostPoints) {
		line := &byUrgency[statusUrgency[entry.status()]]
		change := lookup.Change(entry.levelNamed(last), compare.MetricThroughput)
		_, divergence := entry.furthest()
		if change != nil && divergence != nil && line.add(*divergence, &change.Percent, change.CI95) {
			line.points[len(line.points)-1].label = strconv.Itoa(i + 1)
		}
	}
	scatter := &chart{Title: caption("Change in throughput at " + last), Series: byUrgency, Size: wide,
		x: logAxis, y: changeAxis, xLabel: "largest KL"}
	ranking.add("", scatter.cutBars(100))
	return ranking
}
