package job

import (
	"cmp"
	"errors"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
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

// standing is what decides how a job goes on, of a verdict on captures that are still being taken.
type standing struct {
	// failed says that the patch computes or does something else, and that no further request could change that.
	// located says that more would not show better where, either.
	failed, located bool
	// wantsRuns are the levels at which more runs could settle some question of speed, and needsRuns those at which
	// the patch may well be too slow.
	wantsRuns, needsRuns []cell
	needsStarts          bool // those runs would tell nothing new in the starts so far
	unproven             bool // until the sides have taken turns
	doubts               []record.Doubt
	numerics             string // the verdict on them, for the user
}

// standingOf reads an outcome. A loss of speed alone is no reason to stop, since the first run is too little to call
// one by.
func standingOf(outcome report.Variant, err error) (standing, error) {
	if err != nil {
		return standing{}, err
	}
	measured, verdict := outcome.Result, outcome.Verdict
	s := standing{
		failed: (verdict.Numerics == result.Different || verdict.Behaviour == result.Fail) && len(verdict.Doubts) == 0,
		// Wrong behaviour may come from a fault of the numerics that the remaining passes would name.
		located:  verdict.Numerics == result.Different && !slices.ContainsFunc(verdict.Findings, isVague),
		unproven: measured.Design.Unproven != "", doubts: verdict.Doubts, numerics: outcome.Numerics(),
	}
	if measured.Patched.Schedule.Quick && verdict.Numerics.Passes() {
		s.doubts = nil
	}
	for _, each := range measured.Cells {
		level := verdict.Levels[each.Key()]
		s.located = s.located && level.Numerics != result.NumericsUndecided
		// One burst of other load can hit one side in all of a few rounds, so what they show must be seen again.
		thin := measured.Design.Unit == result.UnitRound && each.Comparison != nil &&
			each.Comparison.Rounds < threshold.LeastRounds && verdict.Numerics != result.Different &&
			verdict.Behaviour != result.Fail
		wants, needs := false, thin && (level.Speed == result.Faster || len(verdict.Rises) > 0)
		for _, check := range verdict.Checks {
			if check.Level != each.Key() {
				continue
			}
			unconfirmed := check.NeedsRuns && check.Status == result.Fail
			s.needsStarts = s.needsStarts || unconfirmed
			// A loss that is measured beyond the tolerated one does not hold back a pass, but is too likely to let be.
			likely := check.Advisory && stat.OrZero(each.Comparison.ThroughputGainPercent) < -threshold.ToleratedLossPercent
			needs = needs || (check.NeedsRuns || likely && check.WantsRuns) && verdict.WantsRuns
			needs = needs || unconfirmed && !s.failed || thin && check.Status == result.Fail
			// A gain that is not yet shown is no doubt of the gate's, but it is what the patch was made for.
			unclear := check.Gate == "throughput" && level.Speed == result.Unclear && verdict.Status != result.Fail
			wants = wants || needs || unclear || check.WantsRuns && verdict.WantsRuns
		}
		if wants {
			s.wantsRuns = append(s.wantsRuns, cellOf(measured, each))
		}
		if needs {
			s.needsRuns = append(s.needsRuns, cellOf(measured, each))
		}
	}
	return s, nil
}

func cellOf(measured *result.Result, each *result.Cell) cell {
	return cell{cmp.Or(each.Phase, measured.Stock.Workload.Phases[0]), each.Level}
}

// doubtsOn lists the doubts that a pass could settle. One probe serves all the levels of its phase. S may be nil.
func (s *standing) doubtsOn(key record.PassKey) []record.Doubt {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.doubts), func(doubt record.Doubt) bool {
		return doubt.Phase != key.Phase || doubt.View.IsTwin() != key.View.IsTwin() ||
			key.View.IsTwin() && doubt.Level != key.Level
	})
}

// isVague counts rare requests too. A free answer ends at its first flip, so a fault that is common can look rare
// there.
func isVague(finding result.Finding) bool {
	return finding.Kind == result.FindingAmbiguous || finding.Kind == result.FindingNoPattern ||
		finding.Kind == result.FindingRareRequests
}
