package compare

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/timing"
	"github.com/inferpair/inferpair/compare/result"
)

func designOf(stock, patched *record.Manifest) result.Design {
	design := timing.DesignOf(stock, patched)
	design.NotJudged = cmp.Or(stock.Schedule.IgnoreSpeed, patched.Schedule.IgnoreSpeed)
	addCost(&design, stock)
	addCost(&design, patched)
	stockHas, patchedHas := machineOf(stock.Hardware), machineOf(namedAsIn(stock.Hardware, patched.Hardware))
	if stockHas != patchedHas && !shareCards(stock.Hardware, patched.Hardware) {
		design.NotJudged = fmt.Sprintf("the sides ran on different hardware (%s against %s)", stockHas, patchedHas)
	}
	return design
}

// addCost adds what one side took.
func addCost(d *result.Design, capture *record.Manifest) {
	for _, start := range capture.Starts {
		d.UnitS += stat.OrZero(start.LoadS) / float64(len(capture.Starts))
	}
	for _, pass := range capture.Passes {
		if pass.View == record.Timed && !capture.Workload.OnlyForNumerics(pass.Phase) {
			d.UnitS += pass.WallS / float64(capture.RunsOf(record.Timed, pass.PassKey))
		} else {
			d.UntimedS += pass.WallS
		}
	}
}

// designWarnings concern the comparison as a whole. Those of the sides' differences take their place among them.
func (p *pair) designWarnings(measured *Result, ofDifferences []string) (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	stock, patched := p.stock, p.patched
	if design := measured.Design; design.NotJudged+design.Unproven == "" &&
		!timing.Alternated(stock.Manifest, patched.Manifest, design) {
		warn("The servers did not take turns. Other load and the GPU's clocks were alike, but what cannot be measured, " +
			"such as a virtual machine's neighbours, can still look like a change in speed. `inferpair run` alternates them.")
	}
	warnings = append(warnings, ofDifferences...)
	if stock.Hardware.Remote && patched.Hardware.Remote && host(stock.Server.URL) != host(patched.Server.URL) {
		warn("The servers are on two different remote machines, which may not be alike.")
	}
	// Both sides then hit the cache alike, so no comparison of them shows it.
	bypassed := stock.Server.Supports.BypassesCache(stock.Workload.API)
	if !bypassed && slices.ContainsFunc(measured.Cells, timing.WasMostlyCached) {
		warn("Most of the prompts came from the server's prefix cache, which inferpair could not bypass. So prefill " +
			"was hardly tested, and first-token times are too short. Turn that cache off.")
	}
	if !p.numerics.Followed() && len(patched.Schedule.Forced) > 0 && stock.ID != patched.ID {
		warn("The patched server was made to follow the tokens of another capture than this stock one, so answers " +
			"are compared only until they part ways.")
	}
	return warnings
}

func host(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	return parsed.Hostname()
}
