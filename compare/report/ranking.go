package report

import (
	"errors"
	"io"
	"strconv"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

// WriteRanking renders several variants, given in rank order, against one stock.
func WriteRanking(w io.Writer, format Format, variants []Variant, options Options) error {
	if len(variants) == 0 {
		return errors.New("cannot rank no variants")
	}
	entries := each(variants, func(variant Variant) Entry { return Entry{Variant: variant} })
	return write(w, format, subject{kind: rankingKind, entries: entries, options: options}, rankingDocument)
}

func rankingDocument(about subject) document {
	entries := about.entries
	passed := len(where(entries, Entry.passes))
	ranked := func(i int) string { return strconv.Itoa(i+1) + ". " + entries[i].Name }
	return document{
		Title: "Ranking: " + strconv.Itoa(passed) + " of " + prose.Plural(len(entries), "variant") + " may merge",
		Summary: append(factsOn("Compared", "Each changed server with one original. "+
			introduce(0, entries[0].Result.Stock)+"."), jointSummary(entries)...),
		Sections: append([]section{
			{Title: "Variants", rank: figures, Table: outcomeTable("variant", entries, ranked),
				Notes: []string{outcomeNote}},
			{Title: "Why some do not pass", rank: caveat, Items: objections(entries)},
		}, about.caveats()...),
		pictures: func() ([]gallery, []tokenDiff) { return []gallery{rankingGallery(entries)}, nil },
	}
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
		change := entry.levelNamed(last).Change(result.MetricThroughput)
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
