package report

import (
	"errors"
	"io"
	"strconv"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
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
			func() []gallery { return rankingGalleries(shown) },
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
