package gate

import (
	"cmp"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// subject is all that a rule may look at. Rules must not change it.
type subject struct {
	result *result.Result
	policy Policy
	cell   *result.Cell // nil for sideRules and behaviourRules
	view   *result.View // set by inEachView

	// otherCases is the number of a matrix's other cases, among which the chance of a false alarm is shared. It is 0
	// except while applyAmongCases judges a failure a second time.
	otherCases int
	// distrust says why a reference may not excuse the patch; it is empty if it may, or if there is none.
	distrust string
	// cardsAlike is false if the sides may have run on cards of different kinds, which hold a model differently.
	cardsAlike bool
	// sliceTests counts the slices that a harmless patch could fail by, and twinTests those of them in twins' views.
	sliceTests, twinTests int
	// oddAnswers remembers those that have been found, since each cell's rule looks at those of the other cells.
	oddAnswers map[oddAnswersKey][]oddAnswer
}

func newSubject(measured *result.Result, policy Policy) subject {
	s := subject{
		result: measured, policy: policy, oddAnswers: map[oddAnswersKey][]oddAnswer{},
		cardsAlike: measured.Design.NotJudged == "" || measured.Design.Paired,
	}
	s.policy.Tolerance = cmp.Or(policy.Tolerance, standardTolerance)
	if policy.IgnoreSpeed {
		s.result = new(*measured)
		s.result.Design.NotJudged = cmp.Or(measured.Design.NotJudged, "--speed=false was given")
	}
	for _, cell := range measured.Cells {
		s.sliceTests, s.twinTests = s.sliceTests+countTests(cell.Views()), s.twinTests+countTests(cell.Twins())
	}
	s.distrust = whyDistrusted(s)
	return s
}

// at is the same comparison seen from another cell.
func (s subject) at(cell *result.Cell) subject {
	s.cell, s.view = cell, nil
	return s
}

func (s subject) evidence() *result.Evidence { return s.cell.Evidence() }
func (s subject) hasEvidence() bool          { return s.evidence() != nil }
func (s subject) isOwnPhase() bool           { return !s.cell.Supplement }

// showsVRAM includes the mixed phase, where memory peaks. Stock may also keep from being sized what the patched server
// only takes there, which would hide a rise at the other levels.
func (s subject) showsVRAM() bool { return s.isOwnPhase() || s.cell.Phase == record.MixedPhase }

// needsEvidence says that a cell needs a set amount of it. What the others lack is listed as not covered. It is false
// for a supplement, and for traffic, which may be meant to overload the servers. It is also false for answers that end
// by themselves, which can be a few tokens long, if a phase of a fixed length gives the evidence at that level.
func (s subject) needsEvidence() bool {
	mayEnd := func(cell *result.Cell) bool { return cell.Evidence() != nil && cell.Evidence().MayEnd }
	givesIt := func(other *result.Cell) bool {
		return other.Level == s.cell.Level && !other.Supplement && !other.OpenLoop && !mayEnd(other)
	}
	return !s.cell.Supplement && !s.cell.OpenLoop && (!mayEnd(s.cell) || !slices.ContainsFunc(s.result.Cells, givesIt))
}

// inPhase lists the subject at each level of its phase whose answers were compared.
func (s subject) inPhase() (levels []subject) {
	for _, cell := range s.result.Cells {
		if cell.Phase == s.cell.Phase && cell.Evidence() != nil {
			levels = append(levels, s.at(cell))
		}
	}
	return levels
}

// countTests counts each slice once: its two estimates share most of their KL, so they seldom err apart.
func countTests(views []*result.View) (tests int) {
	for _, view := range views {
		for _, slice := range view.Slices {
			if slice.All.Covered() {
				tests++
			}
		}
	}
	return tests
}

// amongCases is the number of tests that share an error rate, given those of this comparison.
func (s subject) amongCases(tests int) int { return tests * (1 + s.otherCases) }

// testsWith is amongCases for a test of one slice among so many. A periodic slice was picked as the worst of hundreds.
func (s subject) testsWith(slice *result.Slice, tests int) int {
	if slice.Kind == result.SlicePeriodic {
		tests += threshold.Remainders
	}
	return s.amongCases(tests)
}

// chanceOfExcess is the p of Fisher's test that more of the workload's prompts show something on the patched side.
func (s subject) chanceOfExcess(patched, stock int) float64 {
	return s.chanceOfEvents(patched, stock, 0)
}

// chanceOfEvents is chanceOfExcess for events at single positions. Stock's count is out of stockAnswers, unless
// that is 0, since stock may have had more or fewer chances of an event.
func (s subject) chanceOfEvents(patched, stock, stockAnswers int) float64 {
	prompts := s.evidence().Prompts
	return s.chanceOfMore(patched, prompts, stock, cmp.Or(stockAnswers, prompts))
}

// chanceOfMore is that test on any counts, each with its number of trials.
func (s subject) chanceOfMore(patched, patchedTrials, stock, stockTrials int) float64 {
	return stat.FisherGreater(patched, patchedTrials, stock, stockTrials) * float64(s.amongCases(1))
}
