package diagnosis

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// twinPart is what repeats in one slice of one level's twins.
type twinPart struct {
	*result.Signed
	slice *result.Slice
	view  record.View
	level int
	limit float64
}

func (p twinPart) affected() bool { return p.CI95[0] > p.limit }

// cleanBeside says that a part is shown to have far less than the worst one.
func (p twinPart) cleanBeside(worst twinPart) bool {
	return !p.affected() && p.CI95[1] < max(p.limit, worst.Mean/threshold.TwinContrast)
}

func twinParts(measured *result.Result, charges Charges) (parts []twinPart) {
	for _, cell := range measured.Cells {
		twins := cell.Twins()
		if main := cell.MainView(); len(twins) == 0 && main != nil && main.Identical {
			nothing := &result.Signed{CI95: &result.Interval{}}
			parts = append(parts, twinPart{nothing, main.Slices[0], record.Twin, cell.Level, 0})
		}
		for _, view := range twins {
			for _, slice := range view.Slices {
				if part := slice.All.Systematic; part != nil && part.Units >= threshold.SlicePrompts {
					parts = append(parts, twinPart{part, slice, view.Name, cell.Level, charges.SystematicLimit(view)})
				}
			}
		}
	}
	return parts
}

// twinFindings sets the part of the twins where most surely repeats against those that are shown to be clean.
func twinFindings(measured *result.Result, charges Charges) (findings []result.Finding) {
	parts := twinParts(measured, charges)
	var worst twinPart
	for _, part := range parts {
		if part.affected() && (worst.Signed == nil || part.CI95[0] > worst.CI95[0]) {
			worst = part
		}
	}
	if worst.Signed == nil {
		return nil
	}
	add := func(finding result.Finding, clean twinPart) {
		finding.Summary = fmt.Sprintf("Only %s: %s nats repeats in twin prompts there, and at most %s elsewhere.",
			finding.Summary, prose.Nats(worst.Mean), prose.Nats(max(clean.CI95[1], 0)))
		finding.RequestIDs = []string{}
		findings = append(findings, finding)
	}
	var affected, clean []int
	var cleanLevel, cleanContext twinPart
	everywhere := true
	for _, part := range parts {
		whole, beside := part.slice.Kind == result.SliceAll, part.level == worst.level && part.view == worst.view
		everywhere = everywhere && !part.cleanBeside(worst) && (part.affected() || !whole)
		switch {
		case whole && part.view == worst.view && part.affected():
			affected = append(affected, part.level)
		case !part.cleanBeside(worst):
		case whole && part.view == worst.view && part.level != worst.level:
			clean, cleanLevel = append(clean, part.level), part
		case whole && part.view == record.Twin && part.level == worst.level && !beside:
			add(prefillOnly, part)
		case beside && part.slice.Kind == result.SliceFirstToken && worst.slice.Kind != result.SliceContext:
			add(decodeOnly, part)
		case beside && part.slice.Kind == result.SliceDecode && worst.slice.Kind == result.SliceFirstToken:
			add(prefillOnly, part)
		case beside && part.slice.Kind == result.SliceContext && part.slice.ToContext < worst.slice.FromContext:
			cleanContext = part
		}
	}
	clean = slices.DeleteFunc(clean, func(level int) bool { return slices.Contains(affected, level) })
	if slices.Sort(affected); len(affected) > 0 && len(clean) > 0 {
		add(levelFinding(slices.Compact(affected), slices.Compact(slices.Sorted(slices.Values(clean)))), cleanLevel)
	}
	if cleanContext.Signed != nil {
		from := cleanContext.slice.ToContext + 1
		add(result.Finding{Kind: result.FindingContextLength, MinContextTokens: &from,
			Summary: fmt.Sprintf("in contexts of more than about %d tokens", from)}, cleanContext)
	}
	if findings = append(findings, scaleFinding(measured)...); len(findings) == 0 && everywhere {
		findings = append(findings, result.Finding{Kind: result.FindingEverywhere, RequestIDs: []string{},
			Summary: "The difference is everywhere: it repeats in twin prompts at every concurrency, and no context " +
				"length or stage that was tested is free of it."})
	}
	return findings
}
