package report

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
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
	return write(w, format, subject{
		kind: matrixKind, entries: matrix.Cases, leftOut: matrix.LeftOut, warnings: matrix.Warnings, options: options,
	}, matrixDocument)
}

func matrixDocument(about subject) document {
	cases, status := about.entries, Worst(about.entries...)
	doc := document{Status: status, Title: verdictTitles[status], Summary: factsOn("Cases", tally(cases))}
	hasRisen := func(entry Entry) bool { return len(orZero(entry.Verdict).Rises) > 0 }
	if total := len(cases) + len(about.leftOut); len(about.leftOut) > 0 {
		// A part of the matrix must not read as permission to merge.
		doc.Title = fmt.Sprintf("%s on %d of %d cases", shouted(status), len(cases), total)
		doc.Summary = append(doc.Summary, fact{"Cases", "This is a part of the matrix, without " +
			prose.List(about.leftOut) + ". `inferpair compare` joins the folders of all parts into the verdict " +
			"on the whole."})
	} else if status == result.Pass && slices.ContainsFunc(cases, hasRisen) {
		doc.Title = "PASS, but with a rise in latency or memory, or an overload, in some cases"
	}
	doc.Summary = slices.Concat(doc.Summary,
		factsOn("Compared", "An original server (stock) and a changed one (patched), in each case."),
		jointSummary(cases), factsOn("Note", reservations(cases)...))
	servers := func(v Variant) []string {
		return []string{introduce(0, v.Result.Stock), introduce(1, v.Result.Patched)}
	}
	doc.Sections = append([]section{
		{Title: "Why", rank: decisive, Items: objections(slices.SortedStableFunc(slices.Values(cases), worseFirst))},
		{
			Title: "Cases", rank: figures,
			Table: outcomeTable("case", cases, func(i int) string { return cases[i].Name }),
			Notes: []string{outcomeNote + " Each case has its full report in the folder of its name."},
		},
		{Title: "Servers", rank: detail, Items: merged(cases, servers)},
	}, about.caveats()...)
	return doc
}

// tally names the cases that did not pass, as in "2 of 3 cases passed. Failed: large."
func tally(cases []Entry) string {
	names := map[result.Status][]string{}
	for _, entry := range cases {
		status := orZero(entry.Verdict).Status
		names[status] = append(names[status], entry.Name)
	}
	text := fmt.Sprintf("%d of %s passed.", len(names[result.Pass]), prose.Plural(len(cases), "case"))
	for _, group := range []struct {
		status result.Status
		name   string
	}{{result.Fail, "Failed"}, {result.Inconclusive, "Inconclusive"}, {"", "Not judged"}} {
		if len(names[group.status]) > 0 {
			text += " " + group.name + ": " + prose.List(names[group.status]) + "."
		}
	}
	return text
}
