package job

import (
	"errors"
	"slices"

	"github.com/inferpair/inferpair/capture"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/report"
)

// rememberingJudge does not compare the same captures twice. A run asks it several questions between two passes.
type rememberingJudge struct {
	checksums string
	outcome   report.Variant
}

func (r *rememberingJudge) judge(j Job) (report.Variant, error) {
	stock, err := record.Open(j.Stock.Dir)
	if err != nil {
		return report.Variant{}, err
	}
	patched, err := record.Open(j.Patched.Dir)
	if err != nil {
		return report.Variant{}, err
	}
	options, checksums := j.Options, stock.Checksum+patched.Checksum
	if options.Reference == nil && j.Reference.Dir != "" {
		if options.Reference, err = record.Open(j.Reference.Dir); err != nil && !errors.Is(err, record.ErrNoCapture) {
			return report.Variant{}, err
		}
	}
	if options.Reference != nil {
		checksums += options.Reference.Checksum
	}
	if r.outcome.Verdict != nil && checksums == r.checksums {
		return r.outcome, nil
	}
	r.checksums, r.outcome = checksums, report.Variant{}
	if r.outcome.Result, err = compare.Captures(stock, patched, options); err != nil {
		return report.Variant{}, err
	}
	r.outcome.Verdict, err = gate.Judge(r.outcome.Result, j.Policy)
	return r.outcome, err
}

// standing reads a verdict for a capture that is deciding whether to go on. A loss of speed alone is no reason to
// stop, since the first run is too little to call one by.
func standing(outcome report.Variant, err error) (capture.Standing, error) {
	if err != nil {
		return capture.Standing{}, err
	}
	verdict := outcome.Verdict
	standing := capture.Standing{
		Failed: (verdict.Numerics == gate.Different || verdict.Behaviour == gate.Fail) && len(verdict.Doubts) == 0,
		// A lapse of behaviour may come from a fault of the numerics that the remaining passes would name.
		Located: verdict.Numerics == gate.Different && !slices.ContainsFunc(verdict.Findings, isVague),
	}
	for _, check := range verdict.Checks {
		// With few starts the interval rests on an assumed variation, and the machine may vary more. So a failure of
		// speed is checked with more runs.
		unconfirmed := check.Gate == "throughput" && check.Status == gate.Fail && outcome.Result.Design.Allowance
		standing.NeedsRuns = standing.NeedsRuns || check.NeedsRuns && verdict.WantsRuns ||
			unconfirmed && !standing.Failed
	}
	for _, level := range verdict.Levels {
		standing.Located = standing.Located && level.Numerics != gate.NumericsUndecided
	}
	return standing, nil
}

// isVague counts rare requests too. A free answer ends at its first flip, so a fault that is common can look rare
// there.
func isVague(finding gate.Finding) bool {
	return finding.Kind == "ambiguous" || finding.Kind == "no_pattern" || finding.Kind == "rare_requests"
}
