package compare

import (
	"errors"
	"fmt"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/behaviour"
	"github.com/inferpair/inferpair/compare/internal/numerics"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/timing"
)

// pair compares two captures, with stock as the teacher and the patched side as the candidate.
type pair struct {
	stock, patched *capturedSide
	requests       *source.Requests
	numerics       *numerics.Pair
}

func openPair(stock, patched *record.Capture, options Options) (*pair, error) {
	requests, err := source.ReadRequests(stock)
	if err != nil {
		return nil, err
	}
	p := &pair{requests: requests}
	var reference *source.Source
	if options.Reference != nil {
		if reference, err = source.Open(options.Reference, requests); err != nil {
			return nil, err
		}
	}
	if p.stock, err = openSide(stock, requests, options); err != nil {
		return nil, err
	}
	if p.patched, err = openSide(patched, requests, options); err != nil {
		return nil, err
	}
	source.ShareTokenKeys(p.stock.Source, p.patched.Source)
	p.numerics = numerics.NewPair(p.stock.Source, p.patched.Source, reference)
	return p, nil
}

// comparePhase reads every pass of a phase once, and measures a cell for each level.
func (p *pair) comparePhase(name string, design Design) (cells []*Cell, err error) {
	inspections := map[int]*behaviour.Inspection{}
	phase, err := p.numerics.ComparePhase(name, func(level int) numerics.Reader {
		inspections[level] = behaviour.Inspect(p.stock.Source, p.patched.Source)
		return inspections[level]
	})
	if err != nil {
		return nil, err
	}
	for i, level := range p.stock.Workload.LevelsOf(name, p.stock.Schedule.Levels) {
		evidence, err := p.evidence(record.PassKey{Phase: name, Level: level}, inspections[level])
		if err != nil {
			return nil, err
		}
		cell, err := p.cell(name, level, design)
		if err != nil {
			return nil, err
		}
		cell.Comparison.Evidence, cell.Comparison.Tasks = evidence, newTasks(inspections[level].Items(level))
		p.addNumerics(cell.Comparison, phase.Cells[i], phase)
		cells = append(cells, cell)
	}
	return cells, nil
}

// cell measures speed and resources. The cell's timed passes must have been read.
func (p *pair) cell(phase string, level int, design Design) (*Cell, error) {
	if err := errors.Join(p.stock.readSamples(), p.patched.readSamples()); err != nil {
		return nil, err
	}
	cell := newCell(p.stock.Capture, phase, level)
	var stockSamples, patchedSamples samples
	stockRuns, patchedRuns := p.stock.runsOf(phase, level), p.patched.runsOf(phase, level)
	if cell.Rate > 0 {
		// Each run has arrivals of its own, so it is set against the one with its number, even in a stored baseline.
		stockRuns, design.Paired = stockRuns[:min(len(stockRuns), max(len(patchedRuns), 1))], true
	}
	cell.Stock, stockSamples = p.stock.setting(stockRuns)
	cell.Patched, patchedSamples = p.patched.setting(patchedRuns)
	var unevenness float64
	if design.Allowance {
		unevenness = timing.Unevenness(wholeRuns(stockRuns), wholeRuns(patchedRuns))
	}
	cell.Comparison = newComparison(cell.Stock, cell.Patched, stockSamples, patchedSamples, design, unevenness)
	return cell, nil
}

// evidence is what a cell's answers show apart from their distributions.
func (p *pair) evidence(key record.PassKey, inspection *behaviour.Inspection) (*Evidence, error) {
	requests, prompts := p.requests.SentIn(key)
	runs := p.stock.Workload.RunsOf(key.Phase, min(p.stock.Schedule.FreeRuns(), p.patched.Schedule.FreeRuns()))
	evidence := &Evidence{
		Prompts: prompts, Pairs: requests * runs,
		UsablePairs: inspection.UsablePairs, SameTextPairs: inspection.SameTextPairs, Sampled: inspection.Sampled,
		TokensAsked: inspection.TokensAsked, TokensGenerated: inspection.TokensGenerated,
		HiddenLogprobs: (*HiddenLogprobs)(inspection.Hidden()), Views: []*View{},
		MayEnd: inspection.UsablePairs > 0 && !inspection.FixedLength,
	}
	if !p.stock.Schedule.TimingLogprobs {
		novel, varying, err := inspection.CompareTimedTexts(key.Phase, key.Level)
		if err != nil {
			return nil, err
		}
		evidence.TimedText = &TimedText{Novel: novel, Varying: varying}
	}
	for _, fault := range inspection.Faults() {
		evidence.Faults = append(evidence.Faults, Fault{
			Kind: FaultKind(fault.Kind), Stock: fault.Stock, Patched: fault.Patched,
			PatchedOnly: fault.PatchedOnly, Example: fault.Example,
		})
	}
	return evidence, nil
}

// addNumerics puts what the logprobs show into a cell's comparison.
func (p *pair) addNumerics(comparison *Comparison, cell *numerics.Cell, phase *numerics.Phase) {
	evidence, free, k := comparison.Evidence, cell.Views[0], p.stock.Workload.TopLogprobs
	evidence.StockUnsteady = cell.TeacherRuns.DifferingPrompts()
	evidence.PatchedUnsteady = cell.CandidateRuns.DifferingPrompts()
	if k == 0 {
		comparison.Scope = "Text and speed only: no logprob was compared, so equal text does not show equal arithmetic."
		return
	}
	comparison.Scope = fmt.Sprintf("KL is taken from the top %d logprobs, where both sides had the same context. "+
		"The KL over the whole vocabulary can be larger, and never smaller.", k)

	var prefixes []float64
	identical, freePositions := 0, 0
	for _, a := range free.Alignments {
		freePositions, evidence.LongestAnswer = freePositions+a.Possible, max(evidence.LongestAnswer, a.Possible)
		if a.Paired {
			prefixes = append(prefixes, float64(a.Prefix))
			if a.Identical {
				identical++
			}
		}
	}
	if len(prefixes) > 0 {
		comparison.IdenticalRequests = &identical
	}
	comparison.CommonPrefixTokens = stat.Describe(prefixes)
	comparison.CommonPrefixLogprobAbsDif = cell.LogprobDifference
	evidence.StillIdentical = free.Cross.StillIdentical()
	evidence.StockStillIdentical = free.TeacherRepeats[0].StillIdentical()
	for _, suspect := range cell.Worst {
		evidence.Worst = append(evidence.Worst, p.tokenDiff(suspect))
	}
	comparison.RoundingNoise, evidence.RoundingProbe = phase.Rounding.Mean(), roundingProbe(phase.Rounding)
	noise := noiseOf(cell, phase)
	partings := cell.Partings.Part(numerics.Parting, numerics.Every)
	evidence.Parting = slicer{free, noise}.divergence(partings, numerics.Parting, numerics.Every)
	for prompt, parted := range partings.Observed {
		if parted.Count > 0 {
			evidence.Partings = append(evidence.Partings,
				Parting{p.requests.Prompts[prompt], parted.Sum, partings.Impurity[prompt].Sum})
		}
	}
	for _, tallied := range cell.Views {
		possible := cell.FirstRunPositions
		if tallied == free {
			possible = freePositions
		}
		view := p.view(slicer{tallied, noise}, possible, cell, phase)
		if tallied.Name == record.Followed {
			comparison.Reference = referenceOf(view, tallied, cell)
		}
		evidence.Views = append(evidence.Views, view)
		if len(view.Slices) == 0 {
			continue
		}
		whole := &view.Slices[0].All
		if part := whole.Systematic; part != nil && (comparison.SystematicKL == nil ||
			part.Mean > comparison.SystematicKL.Mean) {
			comparison.SystematicKL = part
		}
		if kl := &whole.ObservedKL; !view.Name.IsTwin() &&
			(comparison.ObservedKL == nil || kl.Positions > comparison.ObservedKL.Positions) {
			comparison.ObservedKL = kl
		}
	}
}
