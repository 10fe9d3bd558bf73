package report

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

// History is releases in order, each compared with the one baseline.
type History struct {
	Baseline Entry // only its name and date
	Releases []Entry
	Warnings []string
}

// WriteHistory renders a history, whose verdict is the Worst of its releases.
func WriteHistory(w io.Writer, format Format, history History, options Options) error {
	if len(history.Releases) == 0 || slices.ContainsFunc(history.Releases,
		func(e Entry) bool { return e.Error != "" }) {
		return errors.New("a history needs releases, and a verdict on each")
	}
	return write(w, format, subject{
		kind: historyKind, entries: history.Releases, baseline: history.Baseline, warnings: history.Warnings,
		options: options,
	}, historyDocument)
}

var statusVerbs = map[result.Status]string{
	result.Pass: "passes", result.Inconclusive: "is inconclusive", result.Fail: "fails",
}

func historyDocument(about subject) document {
	h := History{Baseline: about.baseline, Releases: about.entries}
	last := h.Releases[len(h.Releases)-1]
	doc := document{Status: Worst(h.Releases...), Title: h.headline()}
	doc.pictures = func() ([]gallery, []tokenDiff) { return []gallery{h.gallery()}, nil }
	compared := fmt.Sprintf("%s, each with the baseline %s (stock). The lines below are of the last, %s.",
		prose.Plural(len(h.Releases), "release"), h.Baseline.Name, last.Name)
	doc.Summary = slices.Concat([]fact{{"Compared", compared}, {"Servers", last.serversInWords()}}, last.outcome(),
		gainsAndLosses(Entry{Variant: last.Variant}), factsOn("Note", reservations(h.Releases)...))
	doc.Sections = append([]section{
		{Title: "Why", rank: decisive, Items: objections(h.Releases)},
		{Title: "Releases", rank: figures, Table: h.verdictTable()},
		{Title: "Speed, memory and KL", rank: figures, Table: h.figureTable(), Notes: []string{
			"Every change is against the baseline, and brackets hold 95% intervals.",
		}},
	}, about.caveats()...)
	return doc
}

func (h History) headline() string {
	first := slices.IndexFunc(h.Releases, func(release Entry) bool { return !release.passes() })
	last := h.Releases[len(h.Releases)-1]
	switch status := Worst(h.Releases...); {
	case first < 0 && len(last.Verdict.Rises) > 0:
		return last.title() + " by the last release, " + last.Name
	case first < 0:
		return "PASS: every release passes against the baseline, up to the last, " + last.Name
	case first == len(h.Releases)-1:
		return shouted(status) + ": the last release, " + last.Name + ", is the first that does not pass"
	default:
		return fmt.Sprintf("%s: %s is the first release that does not pass; the last, %s, %s",
			shouted(status), h.Releases[first].Name, last.Name, statusVerbs[last.status()])
	}
}

// numbered gives a release the number that it has in the charts, where the baseline is 0.
func numbered(number int, entry Entry) cell { return lines(strconv.Itoa(number) + ". " + entry.Name) }

func (h History) verdictTable() *table {
	grid := &table{Head: []string{"release", "captured", "version", "verdict", "results"}, keys: 1, Stack: true}
	version := func(side *result.Side) cell { return lines(orZero(side.Server).Version) }
	grid.addCells(numbered(0, h.Baseline), lines(dated(h.Baseline.Created, time.DateOnly)),
		version(h.Releases[0].Result.Stock), lines("baseline"), blank())
	for i, release := range h.Releases {
		grid.addCells(numbered(i+1, release), lines(dated(release.Created, time.DateOnly)),
			version(release.Result.Patched), statusCell(release.status()), numericsCell(release.Verdict.Numerics))
	}
	return grid.withoutEmptyColumns()
}

// levels are those of any release, since a supplement is compared only where both captures have it.
// Each is the first release's cell that has it, whose stock side is the baseline.
func (h History) levels() []*result.Cell {
	all := slices.Concat(each(h.Releases, func(release Entry) []*result.Cell { return release.Result.Cells })...)
	return each(grouped(all, (*result.Cell).Key), func(same []*result.Cell) *result.Cell { return same[0] })
}

func (h History) figureTable() *table {
	metrics := append([]comparedMetric{throughput, latencies[0]}, memories...)
	grid := &table{Head: []string{"release"}, keys: 1, Stack: true}
	for _, metric := range metrics {
		grid.Head = append(grid.Head, metric.name)
	}
	grid.Head = append(grid.Head, "KL")
	for _, level := range h.levels() {
		grid.under(level.Name())
		cells := []cell{numbered(0, h.Baseline)}
		for _, metric := range metrics {
			cells = append(cells, lines(metric.unit.of(metric.value(orZero(level.Stock)))))
		}
		grid.addCells(append(cells, blank())...)
		for i, release := range h.Releases {
			own, cells := release.levelNamed(level.Name()), []cell{numbered(i+1, release)}
			for _, metric := range metrics {
				value := metric.unit.of(metric.value(orZero(own.Patched)))
				cells = append(cells, release.changeCell(own, metric.key).after(value))
			}
			grid.addCells(append(cells, klCell(orZero(own.Comparison).ObservedKL))...)
		}
	}
	return grid.withoutEmptyColumns()
}
