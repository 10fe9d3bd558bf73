package report

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/prose"
)

// Matrix is the cases that make one verdict.
type Matrix struct {
	Cases    []Entry
	LeftOut  []string // the config's other cases, which were not chosen and do not count
	Warnings []string
}

// WriteMatrix renders a matrix, whose verdict is the Worst of its cases.
func WriteMatrix(w io.Writer, format Format, matrix Matrix, options Options) error {
	if len(matrix.Cases) == 0 {
		return errors.New("cannot report a matrix of no cases")
	}
	return writeSeveral(w, format, matrix.Cases, options, func(cases []Entry, options Options) several {
		matrix.Cases = cases
		doc := matrix.document(options)
		return several{"matrix", cases, doc, func() []gallery { return nil }, func() ([]byte, error) {
			out := newJSONWhole(doc, matrix.Warnings, options)
			out.LeftOut, out.Cases = matrix.LeftOut, newJSONEntries(cases, options)
			return renderJSON(out)
		}}
	})
}

func (m Matrix) document(options Options) document {
	status := Worst(m.Cases...)
	doc := document{
		Banner: options.Banner, Status: status, Title: verdictTitles[status], Footer: footer(options),
		Summary: factsOn("Cases", m.tally()),
	}
	hasRisen := func(entry Entry) bool { return len(orZero(entry.Verdict).Rises) > 0 }
	if total := len(m.Cases) + len(m.LeftOut); len(m.LeftOut) > 0 {
		// A part of the matrix must not read as leave to merge.
		doc.Title = fmt.Sprintf("%s on %d of %d cases", shouted(status), len(m.Cases), total)
		doc.Summary = append(doc.Summary, fact{"Cases", "This is a part of the matrix, without " +
			prose.List(m.LeftOut) +
			". `inferpair compare` joins the folders of all parts into the verdict on the whole."})
	} else if status == gate.Pass && slices.ContainsFunc(m.Cases, hasRisen) {
		doc.Title = "PASS, but with a rise in latency or memory, or an overload, in some cases"
	}
	doc.Summary = slices.Concat(doc.Summary,
		factsOn("Compared", "An original server (stock) and a changed one (patched), in each case."),
		jointSummary(m.Cases), factsOn("Note", reservations(m.Cases)...))
	servers := func(v Variant) []string {
		return []string{introduce(0, v.Result.Stock), introduce(1, v.Result.Patched)}
	}
	doc.Sections = append([]section{
		{Title: "Why", Rank: decisive, Items: objections(slices.SortedStableFunc(slices.Values(m.Cases), worseFirst))},
		{
			Title: "Cases", Rank: figures,
			Table: outcomeTable("case", m.Cases, func(i int) string { return m.Cases[i].Name }),
			Notes: []string{outcomeNote + " Each case has its full report in the folder of its name."},
		},
		{Title: "Servers", Rank: detail, Items: merged(m.Cases, servers)},
	}, caveats(m.Cases, m.Warnings, options)...)
	return doc
}

// tally names the cases that did not pass, as in "2 of 3 cases passed. Failed: large."
func (m Matrix) tally() string {
	names := map[gate.Status][]string{}
	for _, entry := range m.Cases {
		status := orZero(entry.Verdict).Status
		names[status] = append(names[status], entry.Name)
	}
	text := fmt.Sprintf("%d of %s passed.", len(names[gate.Pass]), prose.Plural(len(m.Cases), "case"))
	for _, group := range []struct {
		status gate.Status
		name   string
	}{{gate.Fail, "Failed"}, {gate.Inconclusive, "Inconclusive"}, {"", "Not judged"}} {
		if len(names[group.status]) > 0 {
			text += " " + group.name + ": " + prose.List(names[group.status]) + "."
		}
	}
	return text
}
