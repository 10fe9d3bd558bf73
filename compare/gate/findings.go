package gate

import (
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/diagnosis"
)

// findings say where a patch whose numerics differ goes wrong.
func findings(whole subject) (findings []Finding) {
	charges := diagnosis.Charges{
		FailMargin: func(noise *float64) float64 {
			_, fail := whole.policy.Tolerance.margins(noise)
			return fail
		},
		FaultFails: func(cell *compare.Cell, fault compare.Fault) bool { return weighFault(whole.at(cell), fault) == Fail },
		Stretches: func(cell *compare.Cell, view *compare.View) []*compare.Trace {
			return stretchesIn(whole.at(cell), view)
		},
	}
	for _, finding := range diagnosis.Explain(whole.result, charges) {
		findings = append(findings, Finding(finding))
	}
	return findings
}
