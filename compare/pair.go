package compare

import (
	"slices"

	"github.com/inferpair/inferpair/compare/internal/behaviour"
	"github.com/inferpair/inferpair/compare/internal/numerics"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/timing"
	"github.com/inferpair/inferpair/compare/result"
)

// pair is two captures that are being compared.
type pair struct {
	stock, patched *timing.Side
	reference      *source.Source // nil if there is none
	numerics       *numerics.Pair
}

func openPair(stock, patched *source.Source, options Options) (*pair, error) {
	p, all := &pair{stock: options.watch(stock), patched: options.watch(patched)}, []*source.Source{stock, patched}
	p.stock.OwnMemory = p.stock.OwnMemory || p.patched.OwnMemory // both figures must be of one kind
	p.patched.OwnMemory = p.stock.OwnMemory
	if options.Reference != nil {
		p.reference = source.New(source.Folder{Capture: options.Reference})
		all = append(all, p.reference)
	}
	if err := checkComparable(stock, patched, p.reference, options.SelfCheck); err != nil {
		return nil, err
	}
	if err := source.Load(all...); err != nil {
		return nil, err
	}
	source.ShareTokenKeys(stock, patched)
	p.numerics = numerics.NewPair(stock, patched, p.reference)
	return p, nil
}

func (p *pair) compare(options Options) (*Result, error) {
	stock, patched := p.stock.Manifest, p.patched.Manifest
	phases, unshared := sharedPhases(&stock.Workload, &patched.Workload)
	measured := &Result{
		TextOnly: stock.Workload.TopLogprobs == 0, Design: designOf(stock, patched), SLO: options.SLO,
		UnsharedPhases: unshared,
	}
	var cellWarnings, stockWarnings, patchedWarnings, differenceWarnings []string
	cells := map[string][]*result.Cell{}
	for _, phase := range phases {
		cells[phase] = cellsOf(stock, phase)
		measured.Cells = append(measured.Cells, cells[phase]...)
	}
	for _, borrows := range []bool{false, true} { // a phase is compared after the one whose noise it takes
		for _, phase := range phases {
			if borrows == (stock.Workload.NoiseFrom[phase] != "") {
				cellWarnings = append(cellWarnings, p.comparePhase(phase, cells[phase], measured.Design)...)
			}
		}
	}
	measured.Design.Unproven, measured.Design.Unlike = timing.Doubt(p.stock, p.patched, measured.Design)
	measured.Behaviour = behaviour.CompareStages(p.stock.Source, p.patched.Source, p.numerics.Apart)
	if err := p.stock.Err(); err != nil { // which speaks for all three captures
		return nil, err
	}
	measured.Stock, stockWarnings = describeSide(p.stock, measured.Cells, timing.OfStock)
	measured.Patched, patchedWarnings = describeSide(p.patched, measured.Cells, timing.OfPatched)
	if stock.Label == patched.Label {
		measured.Stock.Label, measured.Patched.Label = stock.Label+"-stock", patched.Label+"-patched"
	}
	if p.reference != nil {
		measured.Reference = identify(p.reference)
	}
	if meant := options.SelfCheck ||
		(measured.Design.Paired || patched.Schedule.Baseline == stock.ID) && patched.Schedule.SelfCheck; !meant {
		measured.Sameness = stock.Sameness(patched)
	}
	measured.Differences, differenceWarnings = differences(stock, patched)
	measured.Warnings = slices.Concat(p.designWarnings(measured, differenceWarnings),
		stockWarnings, patchedWarnings, cellWarnings)
	return measured, nil
}

// comparePhase fills in the cells of a phase. Each pass is read once: the numerics ask for it, an inspection checks its
// answers on their way there, and the sides note the times of those that were timed.
func (p *pair) comparePhase(phase string, cells []*result.Cell, design result.Design) (warnings []string) {
	var inspections []*behaviour.Inspection
	var readers []numerics.Reader
	for _, cell := range cells {
		cell.Comparison = &result.Comparison{Evidence: &result.Evidence{}}
		inspection := behaviour.Inspect(p.stock.Source, p.patched.Source, phase, cell.Level, cell.Comparison)
		inspections, readers = append(inspections, inspection), append(readers, inspection)
	}
	p.numerics.ComparePhase(phase, cells, readers)
	for i, cell := range cells {
		inspections[i].Finish()
		warnings = append(warnings, timing.Compare(cell, phase, p.stock, p.patched, design)...)
	}
	return warnings
}
