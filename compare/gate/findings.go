package gate

import (
	"slices"

	"github.com/inferpair/inferpair/compare/gate/internal/diagnosis"
	"github.com/inferpair/inferpair/compare/result"
)

// chargesOf tells a diagnosis what the rules hold against the patch. Without labels, every level counts as failed.
func chargesOf(whole subject, levels map[string]*result.Level) diagnosis.Charges {
	return diagnosis.Charges{
		FailMargin: func(divergence *result.Divergence) float64 {
			_, fail := whole.policy.Tolerance.margins(divergence)
			return fail
		},
		Judged:          whole.policy.Tolerance.judged,
		SystematicLimit: systematicLimit,
		FaultFails: func(cell *result.Cell, fault result.Fault) bool {
			return weighFault(whole.at(cell), fault) == result.Fail
		},
		BandFails: func(cell *result.Cell, view *result.View) bool {
			return weighBand(whole.at(cell), view) == result.Fail
		},
		RaceFails: func(cell *result.Cell) bool {
			return slices.ContainsFunc(where(subject.hasEvidence, race)(whole.at(cell)), ruling.fails)
		},
		WorstAnswer: func(cell *result.Cell, view *result.View) (kl float64) {
			for _, odd := range oddAnswersIn(whole.at(cell)) {
				if odd.view == view {
					kl = max(kl, odd.TotalKL/float64(len(odd.KL)))
				}
			}
			return kl
		},
		Fails: func(cell *result.Cell) bool { return levels == nil || levels[cell.Key()].Numerics == result.Different },
	}
}

// addFindings leaves out the kinds that the verdict has already.
func (d *draft) addFindings(more []result.Finding) {
	for _, finding := range more {
		if !slices.ContainsFunc(d.Findings, func(other result.Finding) bool { return other.Kind == finding.Kind }) {
			d.Findings = append(d.Findings, finding)
		}
	}
}
