package gate

import (
	"slices"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/diagnosis"
)

// findings say where a patch whose numerics differ goes wrong.
func findings(whole subject, levels map[string]*Level) []Finding {
	return exported(diagnosis.Explain(whole.result, chargesOf(whole, levels)))
}

// chargesOf takes the labels of the levels. Without them, any that differs counts as failed.
func chargesOf(whole subject, levels map[string]*Level) diagnosis.Charges {
	return diagnosis.Charges{
		FailMargin: func(divergence *compare.Divergence) float64 {
			_, fail := whole.policy.Tolerance.margins(divergence)
			return fail
		},
		Judged:          whole.policy.Tolerance.judged,
		SystematicLimit: systematicLimit,
		FaultFails: func(cell *compare.Cell, fault compare.Fault) bool {
			return weighFault(whole.at(cell), fault) == Fail
		},
		BandFails: func(cell *compare.Cell, view *compare.View) bool {
			return weighBand(whole.at(cell), view) == Fail
		},
		RaceFails: func(cell *compare.Cell) bool {
			return slices.ContainsFunc(withEvidence(race)(whole.at(cell)), func(r ruling) bool {
				return r.status == Fail
			})
		},
		WorstAnswer: func(cell *compare.Cell, view *compare.View) (kl float64) {
			for _, odd := range oddAnswersIn(whole.at(cell), view) {
				kl = max(kl, odd.TotalKL/float64(len(odd.KL)))
			}
			return kl
		},
		Fails: func(cell *compare.Cell) bool { return levels == nil || levels[cell.Key()].Numerics == Different },
	}
}

// addFindings leaves out the kinds that the verdict has already.
func (v *Verdict) addFindings(more []Finding) {
	for _, finding := range more {
		if !slices.ContainsFunc(v.Findings, func(other Finding) bool { return other.Kind == finding.Kind }) {
			v.Findings = append(v.Findings, finding)
		}
	}
}

// Narrowed is what was learnt by sending a failed patch smaller and smaller workloads, as `inferpair locate` does.
type Narrowed struct {
	MinConcurrency int  // the lowest that was seen to fail; 0 if it was not searched
	LowerPasses    bool // the one below it passed, and was not merely inconclusive
	NeedsCache     bool // the same requests pass when they are sent cold
	MinTokens      int  // the context at which the fault sets in; 0 if none was found
	OfPrompt       bool // the prompt alone must be that long

	Case        string   // describes the smallest failing case, in words that follow "it has"
	RequestIDs  []string // of that case
	Unconfirmed string   // why it was not seen to fail again when replayed; empty if it was
}

// Narrow adds what a search has learnt to the verdict's findings, in place of those that it settles.
func (v *Verdict) Narrow(narrowed Narrowed) {
	var own []diagnosis.Finding
	for _, finding := range v.Findings {
		own = append(own, diagnosis.Finding(finding))
	}
	v.Findings = exported(diagnosis.Narrowed(narrowed).Findings(own))
}

func exported(found []diagnosis.Finding) (findings []Finding) {
	for _, finding := range found {
		findings = append(findings, Finding(finding))
	}
	return findings
}
