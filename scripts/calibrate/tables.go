package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/fixtures/engine"
)

// column counts the results that meet a condition.
type column[T any] struct {
	title string
	holds func(T) bool
}

var verdictColumns = []column[outcome]{
	{"inferpair fails", outcome.failed},
	{"inferpair inconclusive", outcome.inconclusive},
	{"Equal text fails", func(r outcome) bool { return r.Rules.Text }},
	{"Top 5 fails", func(r outcome) bool { return r.Rules.TopFive }},
	{"Mean logprob fails", func(r outcome) bool { return r.Rules.Logprob }},
}

var behaviourColumns = []column[outcome]{
	{"Fails", func(r outcome) bool { return r.Verdict.Behaviour == "fail" }},
	{"Inconclusive", func(r outcome) bool { return r.Verdict.Behaviour == "inconclusive" }},
	{"Named", namesItsFault},
}

func namesItsFault(r outcome) bool {
	return r.patch.Faulty && slices.Contains(r.naming().kinds, r.patch.Triggers[0])
}

// group is a row of a table.
type group[T any] struct {
	name    string
	results []T
}

func keep[T any](results []T, holds func(T) bool) (kept []T) {
	for _, r := range results {
		if holds(r) {
			kept = append(kept, r)
		}
	}
	return kept
}

func byPatch(results []outcome) (groups []group[outcome]) {
	for _, patch := range engine.Patches() {
		groups = append(groups, group[outcome]{"`" + patch.Name + "`",
			keep(results, func(r outcome) bool { return r.patch.Name == patch.Name })})
	}
	return append(groups, group[outcome]{"**All**", results})
}

// bySize puts a result on the edge between two rows in the lower, and those beyond the range in the end rows.
func bySize(results []outcome) (groups []group[outcome]) {
	edges := []float64{0, 0.3, 1, band.low, 10, band.high, math.Inf(1)}
	for i, high := range edges[1:] {
		name := fmt.Sprintf("%g to %g", edges[i], high)
		if i == 0 {
			name = fmt.Sprintf("up to %g", high)
		} else if math.IsInf(high, 1) {
			name = fmt.Sprintf("over %g", edges[i])
		}
		groups = append(groups, group[outcome]{name, keep(results,
			func(r outcome) bool { return edges[i] < r.multiple() && r.multiple() <= high })})
	}
	return groups
}

func writeTables(w io.Writer, all []outcome) {
	staged := keep(all, func(r outcome) bool { return r.Verdict.Behaviour != "" })
	all = keep(all, func(r outcome) bool { return !r.patch.Behaviour })
	results := keep(all, func(r outcome) bool { return !r.Config.Quantised })
	quantised := keep(all, func(r outcome) bool { return r.Config.Quantised && !r.identical() })
	harmless := keep(results, func(r outcome) bool { return !r.patch.Faulty && !r.identical() })
	dense := keep(harmless, func(r outcome) bool { return !r.ofExperts() })
	writeTable(w, "Harmless patches", "Patch", verdictColumns,
		append(byPatch(harmless), group[outcome]{"**All but mixture-of-experts**", dense}))
	writeTable(w, fmt.Sprintf("Faults with a true KL of %g to %g margins", band.low, band.high), "Fault",
		verdictColumns, byPatch(keep(results, outcome.inBand)))
	writeTable(w, "Faults without a KL", "Fault", verdictColumns, byPatch(keep(results, outcome.firedWithoutKL)))
	sized := keep(results, func(r outcome) bool { return r.patch.Faulty && !r.patch.NoKL })
	writeTable(w, "Detection against size", "True KL in margins", verdictColumns, bySize(sized))
	writeTable(w, "Triggers named", "Fault", triggerColumns(outcome.naming), byPatch(keep(results, mustBeLocated)))
	writeTable(w, "With quantised activations", "Patch", verdictColumns, []group[outcome]{
		{"Harmless, dense", keep(quantised, func(r outcome) bool { return !r.patch.Faulty && !r.ofExperts() })},
		{"Harmless, mixture of experts", keep(quantised, outcome.ofExperts)},
		{fmt.Sprintf("Faults of %g to %g margins", band.low, band.high), keep(quantised, outcome.inBand)},
	})
	writeTable(w, "Triggers named with quantised activations", "Fault", triggerColumns(outcome.naming),
		[]group[outcome]{{"**All**", keep(quantised, mustBeLocated)}})
	writeTable(w, "The behaviour stage", "Patch", behaviourColumns, append(byPatch(staged),
		group[outcome]{"**All harmless**", keep(staged, func(r outcome) bool { return !r.patch.Faulty })}))
	fmt.Fprintf(w, "Of %d comparisons, these are in no table: %d harmless ones that were bit-identical, "+
		"and %d whose fault never fired.\n", len(results),
		len(keep(results, func(r outcome) bool { return !r.patch.Faulty && r.identical() })),
		len(keep(results, func(r outcome) bool { return r.patch.Faulty && r.Divergence.Positions == 0 })))
}

func mustBeLocated(r outcome) bool { return r.inBand() || r.firedWithoutKL() }

func writeTable[T any](w io.Writer, title, heading string, columns []column[T], groups []group[T]) {
	fmt.Fprintf(w, "### %s\n\n| %s | Comparisons |", title, heading)
	for _, c := range columns {
		fmt.Fprintf(w, " %s |", c.title)
	}
	fmt.Fprintf(w, "\n|---|%s\n", strings.Repeat("--:|", len(columns)+1))
	for _, g := range groups {
		if len(g.results) == 0 {
			continue
		}
		fmt.Fprintf(w, "| %s | %d |", g.name, len(g.results))
		for _, c := range columns {
			count := len(keep(g.results, c.holds))
			fmt.Fprintf(w, " %d (%.3g%%) |", count, 100*float64(count)/float64(len(g.results)))
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w)
}

func writeMistakes(w io.Writer, results []outcome) {
	fmt.Fprint(w, "\n### Mistakes\n\n")
	for _, r := range results {
		right := r.passed() && r.Verdict.Behaviour == "pass"
		if r.patch.Behaviour && r.patch.Faulty {
			right = namesItsFault(r)
		} else if mustBeLocated(r) {
			right = r.failed() && r.naming().exact()
		} else if r.patch.Faulty {
			right = !r.naming().wrong()
		}
		if !right {
			fmt.Fprintf(w, "- %s (threshold %d, %.3g margins over %d positions, beneath %q): %s, findings %v. %s\n",
				r.dir, r.Config.Parameter, r.multiple(), r.Divergence.Positions, r.Config.Beneath, r.Verdict.Numerics,
				r.Findings,
				strings.Join(r.Verdict.Reasons[:min(len(r.Verdict.Reasons), 1)], ""))
		}
	}
}
