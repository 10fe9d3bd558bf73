package numerics

import (
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// compareInquiries adds the further prompts to the followed view and the free one, either of which may have been in
// doubt. It also reads what the suspect positions gave when they were scored again.
func (c *Cell) compareInquiries(view *View) error {
	p := c.pair
	for i := range p.inquiries {
		look := i + 1
		answers, err := c.read(p.teacher, record.Added, look)
		if err != nil {
			return err
		}
		added, err := c.alignForced(view, answers, record.Added, look)
		if err != nil {
			return err
		}
		view.added = append(view.added, slices.DeleteFunc(added, isNil)...)
		again, err := c.alignMoved(record.AddedAgain, look, answers)
		if err != nil {
			return err
		}
		if view.addedAgain = append(view.addedAgain, again...); c.phase.hasProbe {
			c.phase.probed = append(c.phase.probed, again...)
		}
		for run := i*record.Rescorings + 1; run <= look*record.Rescorings; run++ {
			if err := c.readRescorings(look, run); err != nil {
				return err
			}
		}
	}
	c.Views[0].added, c.Views[0].addedAgain = view.added, view.addedAgain
	return nil
}

func (c *Cell) readRescorings(look, run int) error {
	keep := func(into func(*suspicion) *[]source.Entry) source.Visitor {
		return func(request *source.Request, response *record.Response) error {
			for _, s := range c.phase.suspicions[request.PromptIndex] {
				at := len(s.Answer) - 1 - response.Border
				if s.look == look && s.Level == c.key.Level && s.Request == request.ID && at >= 0 &&
					at < response.Aligned {
					*into(s) = append(*into(s), source.EntryAt(&response.Tokens, at))
				}
			}
			return nil
		}
	}
	teachers := keep(func(s *suspicion) *[]source.Entry { return &s.teacher })
	if err := c.each(c.pair.teacher, record.Confirm, run, teachers); err != nil {
		return err
	}
	return c.each(c.pair.candidate, record.Confirm, run,
		keep(func(s *suspicion) *[]source.Entry { return &s.candidate }))
}

// Outcome is what became of a spike when it was scored again.
type Outcome string

// The outcomes.
const (
	NotRescored Outcome = ""
	Moved       Outcome = "moved"    // at least once, the candidate gave what the teacher gives
	Stayed      Outcome = "stayed"   // it never did, although each side was rounded differently each time
	Repeated    Outcome = "repeated" // it never did, but the rounding did not change, so nothing was learnt
)

// suspicion is all that the two sides gave in one context that was scored again.
type suspicion struct {
	record.Suspect
	look               int
	context            context
	teacher, candidate []source.Entry

	nearest float64 // the least distance of one of the candidate's entries from one of the teacher's
}

// suspicions are by prompt.
type suspicions map[int][]*suspicion

func (p *Pair) suspicionsIn(phase string) suspicions {
	all := suspicions{}
	for i, inquiry := range p.inquiries {
		for _, suspect := range inquiry.Suspects {
			if request := p.requests.ByID[suspect.Request]; request != nil && request.Phase == phase {
				context := contextOf(request, suspect.Answer[:len(suspect.Answer)-1])
				all[request.PromptIndex] = append(all[request.PromptIndex],
					&suspicion{Suspect: suspect, look: i + 1, context: context})
			}
		}
	}
	return all
}

// seeTeacher keeps what an ordinary response of the teacher has in a suspect context.
func (all suspicions) seeTeacher(request *source.Request, response *record.Response) {
	for _, s := range all[request.PromptIndex] {
		at := len(s.Answer) - 1
		if response.Border == 0 && at < response.Aligned && slices.Equal(response.IDs[:at], s.Answer[:at]) {
			s.teacher = append(s.teacher, source.EntryAt(&response.Tokens, at))
		}
	}
}

// measure finds how far the teacher moves in each suspect context, and how near the candidate comes to it.
func (all suspicions) measure(scorer *scorer, sensitive sensitivity) {
	for _, ofPrompt := range all {
		for _, s := range ofPrompt {
			s.teacher, s.nearest = distinctEntries(s.teacher), math.Inf(1)
			for _, ours := range s.teacher {
				for _, other := range s.teacher {
					if size, known := scorer.distance(ours, other); known {
						sensitive[s.context] = max(sensitive[s.context], size)
					}
				}
				for _, theirs := range s.candidate {
					if size, known := scorer.distance(ours, theirs); known {
						s.nearest = min(s.nearest, size)
					}
				}
			}
		}
	}
}

func distinctEntries(entries []source.Entry) (distinct []source.Entry) {
	for _, entry := range entries {
		if !slices.ContainsFunc(distinct, func(other source.Entry) bool { return sameEntry(entry, other) }) {
			distinct = append(distinct, entry)
		}
	}
	return distinct
}

// distance is the size that a spike between two entries would have.
func (s *scorer) distance(a, b source.Entry) (size float64, known bool) {
	p, q := &s.p, &s.q
	if !p.load(a, s.k, s.ambiguous) || !q.load(b, s.k, s.ambiguous) {
		return 0, false
	}
	kl, _ := observedKL(p, q, &ScaleFit{})
	_, flip := flipMargin(p, q, p.favourite(), q.favourite())
	return max(kl, grossness(kl, flip)), true
}

func (all suspicions) outcome(spike spike, prompt, level int) Outcome {
	for _, s := range all[prompt] {
		switch {
		case s.context != spike.context || s.Level != level || math.IsInf(s.nearest, 1):
		case s.nearest <= spike.size()/threshold.NoiseFactor:
			return Moved
		case min(len(s.teacher), len(distinctEntries(s.candidate))) >= record.Rescorings:
			return Stayed
		default:
			return Repeated
		}
	}
	return NotRescored
}
