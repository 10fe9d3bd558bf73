package gate

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/lookup"
)

// The rules of the verdict, each in the file named after it. The worst ruling decides, so the order of a table
// changes only the order of the sentences.
var (
	// sideRules look at the comparison as a whole. Each of their rulings is a check of its own.
	sideRules = []rule{patchedCrashed, nothingPatched, abilitiesLost, captureIncomplete}

	// numericsRules look at one cell. Their rulings together make its "numerics" check.
	numericsRules = []rule{
		noPositions,
		withEvidence(emptySupplement, faultyAnswers, whereEvidenceIsDue(loadNotMet), timedTextDiffers, textDiffers,
			logprobsHidden),
		inEachView(systematicKL),
		withEvidence(againstNoise(sizeRules...)),
		withEvidence(missedByTwins, referenceMayShare, notExact,
			whereEvidenceIsDue(tooLittleEvidence, fewPositionsScored)),
	}

	// sizeRules are those of them that go by how large a difference is.
	sizeRules = []rule{inEachView(meanKL, repeatedJump, grossEvents, spikeRate, tokenBand), oddAnswers, race}

	// behaviourRules look at the behaviour stage, if both sides have it. Each of their rulings is a check of its own.
	behaviourRules = []rule{lapses, samplerWrong}

	// outcomeRules look at one cell's speed and task score. Each of their rulings is a check of its own, and they
	// also report what passes.
	outcomeRules = []rule{
		errorsInFile, accuracyKept, outsideSupplements(provenLoss, requestsShed, limitsMet, firstTokenLater, vramGrew),
	}
)

// A rule is a pure function from evidence and policy to rulings. It returns none if it has nothing to say.
type rule func(subject) []ruling

// subject is all that a rule may look at. Rules must not change it.
type subject struct {
	result *compare.Result
	policy Policy
	cell   *compare.Cell // nil for sideRules and behaviourRules
	view   *compare.View // set by inEachView
	// otherCases is the number of a matrix's other cases, among which the chance of a false alarm is shared. It is 0
	// except while applyAmongCases judges a failure a second time.
	otherCases int
	// unvouched says why a reference may not excuse the patch; it is empty if it may, or if there is none.
	unvouched string
}

// amongCases is the number of tests that share an error rate, given those of this comparison.
func (s subject) amongCases(tests int) int { return tests * (1 + s.otherCases) }

func (s subject) evidence() *compare.Evidence { return lookup.Evidence(s.cell) }

// at is the same comparison seen from another cell.
func (s subject) at(cell *compare.Cell) subject {
	s.cell, s.view = cell, nil
	return s
}

// ruling is what one rule holds about one subject.
type ruling struct {
	// topic groups rulings: of those on one topic, only the weightiest is put into words.
	// Outside numericsRules it is also the name of the check.
	topic  string
	weight float64
	status Status
	// why holds the facts behind the ruling, and words them. For a cell, the words follow "At concurrency 4, ".
	why fmt.Stringer

	// echo marks a ruling that only repeats what any other failure of the cell says, and is then not worded.
	echo bool
	// advisory marks an inconclusive ruling that does not hold back a pass.
	advisory bool
	// speedOpen says that it leaves a question of speed undecided, and wantsRuns that more runs could decide it.
	speedOpen, wantsRuns bool
	// needsRuns says that it also holds back a pass only for want of them, so that they are added unasked.
	needsRuns bool
	// unconfirmed marks a failure that twins of its answers might overturn, and byNoise one that more of stock's noise
	// might.
	unconfirmed, byNoise bool
	// doubts say what the servers could be asked to settle an inconclusive or unconfirmed ruling.
	doubts []Doubt
}

// apply gathers the rulings of several rules.
func apply(rules []rule, s subject) (rulings []ruling) {
	for _, rule := range rules {
		rulings = append(rulings, rule(s)...)
	}
	return rulings
}

// withEvidence confines rules to cells whose answers were compared.
func withEvidence(rules ...rule) rule {
	return func(s subject) []ruling {
		if s.evidence() == nil {
			return nil
		}
		return apply(rules, s)
	}
}

// againstNoise marks the rulings of rules that weigh a difference against stock's own.
func againstNoise(rules ...rule) rule {
	return func(s subject) []ruling {
		rulings := apply(rules, s)
		for i := range rulings {
			rulings[i].byNoise = true
		}
		return rulings
	}
}

// outsideSupplements confines rules to the workload's own phases.
func outsideSupplements(rules ...rule) rule {
	return func(s subject) []ruling {
		if s.cell.Supplement {
			return nil
		}
		return apply(rules, s)
	}
}

// whereEvidenceIsDue confines rules to the cells that need a set amount of it. What the others lack is listed as
// not covered.
func whereEvidenceIsDue(rules ...rule) rule {
	return func(s subject) []ruling {
		if !s.needsEvidence() {
			return nil
		}
		return apply(rules, s)
	}
}

// needsEvidence is false for a supplement, and for traffic, which may be meant to overload the servers. It is also
// false for answers that end by themselves, which can be a few tokens long, if a phase of a fixed length gives the
// evidence at that level.
func (s subject) needsEvidence() bool {
	mayEnd := func(cell *compare.Cell) bool { return lookup.Evidence(cell) != nil && lookup.Evidence(cell).MayEnd }
	givesIt := func(other *compare.Cell) bool {
		return other.Level == s.cell.Level && !other.Supplement && !other.OpenLoop && !mayEnd(other)
	}
	return !s.cell.Supplement && !s.cell.OpenLoop && (!mayEnd(s.cell) || !slices.ContainsFunc(s.result.Cells, givesIt))
}

// inEachView applies rules to every view of a cell.
func inEachView(rules ...rule) rule {
	return func(s subject) (rulings []ruling) {
		for _, s.view = range lookup.Views(s.cell) {
			rulings = append(rulings, apply(rules, s)...)
		}
		return rulings
	}
}

// remark is the wording of a ruling that has no figures.
type remark string

func (r remark) String() string { return string(r) }
