package numerics

import (
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// Some contexts sit on an edge, such as a tie between two experts, where any rounding tips the result far one way or
// the other. This file finds the candidate's spikes that the teacher is seen to have too.

// context is a hash of a prompt and the tokens after it.
type context uint64

func contextOf(request *source.Request, tokens []int32) context {
	hash := context(0).then(int32(request.PromptIndex))
	for _, id := range tokens {
		hash = hash.then(id)
	}
	return hash
}

func (c context) then(id int32) context {
	const oddMixer = 0x9e3779b97f4a7c15
	c = (c + context(uint32(id)) + 1) * oddMixer
	return c ^ c>>32
}

// place is a position of an answer.
type place struct {
	position int
	context  context
}

// spike is a position whose KL is large on its own.
type spike struct {
	place
	kl, gross float32
}

func (s spike) size() float64 { return float64(max(s.kl, s.gross)) }

// sensitivity has the largest spike of the teacher against itself in each context.
type sensitivity map[context]float64

func (s sensitivity) learn(alignments []*Alignment) {
	for _, a := range slices.DeleteFunc(slices.Clone(alignments), isNil) {
		for _, spike := range a.spikes {
			s[spike.context] = max(s[spike.context], spike.size())
		}
	}
}

// Doubt is a spike that the teacher's own noise does not explain.
type Doubt struct {
	Position      int
	KL, GrossNats float64
	Outcome       Outcome
	// Answer is the teacher's tokens up to and including the position; nil if they are not known.
	Answer []int32
}

// keepContexts holds on to the teacher's tokens if a spike may have to be scored again, which takes real ids.
func (a *Alignment) keepContexts(teacher *record.Response) {
	if len(a.spikes) > 0 && teacher.Aligned > 0 && slices.Min(teacher.IDs[:teacher.Aligned]) >= 0 {
		a.teacherIDs = teacher.IDs[:teacher.Aligned]
	}
}

// explainSpikes caps the candidate's spikes that the teacher has in the same context, and a few that are like those
// which it has elsewhere. Only their rate can tell these from a fault's, so the tally still counts them.
func (p *Phase) explainSpikes(a *Alignment, level int) {
	if a == nil {
		return
	}
	var worst *spike
	alike := 0
	for i, spike := range a.spikes {
		if spike.size() <= threshold.SpikeKL {
			continue
		}
		outcome := p.suspicions.outcome(spike, a.Request.PromptIndex, level)
		switch {
		case outcome != Stayed && spike.size() <= threshold.NoiseFactor*p.sensitive[spike.context]:
			a.excuse(spike.position)
		case alike < threshold.ExcusedSpikes && p.TeacherWorst.resemble(spike, outcome):
			a.excuse(spike.position)
			alike++
		case worst == nil || spike.size() > worst.size():
			worst = &a.spikes[i]
			a.Doubtful = &Doubt{spike.position, float64(spike.kl), float64(spike.gross), outcome, nil}
		}
	}
	if worst != nil && worst.position < len(a.teacherIDs) {
		a.Doubtful.Answer = a.teacherIDs[:worst.position+1]
	}
	a.spikes, a.teacherIDs = nil, nil
}

// resemble says that a spike is of a size that the teacher's own extremes make likely. One that is gross, or larger
// than the teacher's worst, qualifies only if it did not stay when it was scored again.
func (e *Extremes) resemble(spike spike, outcome Outcome) bool {
	switch kl := float64(spike.kl); {
	case e == nil || e.PositionKL <= threshold.SpikeKL || outcome == Stayed || kl == 0:
		return false
	case outcome == NotRescored:
		return spike.gross == 0 && kl <= e.PositionKL
	default:
		return kl <= threshold.SpikeOverStock*e.PositionKL && spike.gross <= threshold.GrossBeyondDoubt
	}
}

func (a *Alignment) excuse(position int) {
	if position >= len(a.KL) || !(a.KL[position] > threshold.SpikeKL) {
		return // a flip with little KL, or with none that is known
	}
	if &a.Judged[0] == &a.KL[0] {
		a.Judged = slices.Clone(a.KL)
	}
	a.Judged[position] = threshold.SpikeKL
}
