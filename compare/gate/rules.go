package gate

import (
	"fmt"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

// The rules of the verdict, each in the file named after it. The worst ruling decides, so the order of a table
// changes only the order of the sentences.
var (
	// sideRules look at the comparison as a whole. Each of their rulings is a check of its own.
	sideRules = []rule{patchedCrashed, nothingPatched, abilitiesLost, captureIncomplete}
	// capacityRules do too, and say nothing of the numerics.
	capacityRules = []rule{capacityLost}

	// numericsRules look at one cell. Their rulings together make its "numerics" check.
	numericsRules = []rule{
		noPositions,
		where(subject.hasEvidence,
			emptySupplement, faultyAnswers, where(subject.needsEvidence, loadNotMet),
			timedTextDiffers, textDiffers, logprobsHidden,
			inEachView(systematicKL), againstNoise(sizeRules...), missedByTwins, referenceMayShare, notExact,
			where(subject.needsEvidence, tooLittleEvidence, fewPositionsScored),
		),
	}

	// sizeRules are those of them that go by how large a difference is.
	sizeRules = []rule{inEachView(meanKL, repeatedJump, grossEvents, spikeRate, tokenBand), oddAnswers, race}

	// behaviourRules look at the behaviour stage, if both sides have it. Each of their rulings is a check of its own.
	behaviourRules = []rule{wrongAnswers, samplerWrong}

	// outcomeRules look at one cell's speed and task score. Each of their rulings is a check of its own, and they
	// also report what passes.
	outcomeRules = []rule{
		errorsInFile, accuracyKept, preemptsMore, hitsSaveLess,
		where(subject.isOwnPhase, provenLoss, requestsShed), where(subject.showsVRAM, limitsMet),
		where(subject.isOwnPhase, firstTokenLater), where(subject.showsVRAM, vramGrew),
	}
)

// A rule is a pure function from evidence and policy to rulings. It returns none if it has nothing to say.
type rule func(subject) []ruling

// ruling is what one rule holds about one subject.
type ruling struct {
	// topic groups rulings: of those on one topic, only the weightiest is put into words.
	// Outside numericsRules it is also the name of the check.
	topic  string
	weight float64
	status result.Status
	// why words the facts behind the ruling. No code looks into it. For a cell, the words follow "At concurrency 4, ".
	why fmt.Stringer

	// secondary marks a ruling that adds nothing to any other failure of the cell, and is then left out of the reasons.
	secondary bool
	// advisory marks an inconclusive ruling that does not hold back a pass.
	advisory bool
	// speedOpen says that it leaves a question of speed undecided, and wantsRuns that more runs could decide it.
	speedOpen, wantsRuns bool
	// needsRuns says that it also holds back a pass only for want of them, so that they are added unasked.
	needsRuns bool
	// advice is the design that would decide an advisory ruling, if it has an interval.
	advice *advice
	// unconfirmed marks a failure that twins of its answers might overturn, and byNoise one that more of stock's noise
	// might.
	unconfirmed, byNoise bool
	// doubts say what the servers could be asked to settle an inconclusive or unconfirmed ruling.
	doubts []record.Doubt
}

func (r ruling) fails() bool { return r.status == result.Fail }

// apply gathers the rulings of several rules.
func apply(rules []rule, s subject) (rulings []ruling) {
	for _, rule := range rules {
		rulings = append(rulings, rule(s)...)
	}
	return rulings
}

// where confines rules to the subjects that meet a condition.
func where(holds func(subject) bool, rules ...rule) rule {
	return func(s subject) []ruling {
		if !holds(s) {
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

// inEachView applies rules to every view of a cell.
func inEachView(rules ...rule) rule {
	return func(s subject) (rulings []ruling) {
		for _, s.view = range s.cell.Views() {
			rulings = append(rulings, apply(rules, s)...)
		}
		return rulings
	}
}

// remark is the wording of a ruling whose facts nothing else needs.
type remark string

func (r remark) String() string { return string(r) }

func say(format string, args ...any) remark { return remark(fmt.Sprintf(format, args...)) }

// fail and holdBack are all that most rules need to object. The second makes the verdict inconclusive.
func fail(topic, format string, args ...any) []ruling {
	return []ruling{{topic: topic, status: result.Fail, why: say(format, args...)}}
}

func holdBack(topic, format string, args ...any) []ruling {
	return []ruling{{topic: topic, status: result.Inconclusive, why: say(format, args...)}}
}

// orChance words something that is rare, and asks for more prompts unless it has failed the patch.
func orChance(status result.Status, format string, args ...any) remark {
	if status == result.Fail {
		return say(format, args...)
	}
	return say(format, args...) + " More prompts would show whether that is chance."
}
