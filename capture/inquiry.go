package capture

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// mostSuspects is for one inquiry. A patch that has more is judged by their rate.
const mostSuspects = 24

// mayInquire says that the session can ask its sides more than the workload. That takes a live stock.
func (s *session) mayInquire() bool {
	return s.plan.Doubts != nil && s.plan.ExtraPrompts > 0 && s.plan.Follow && s.sides[0].isTeacher() &&
		len(s.sides) > 1
}

// inquire asks the sides what would settle the numerics, until nothing is in doubt or the budget is spent.
// An inquiry that an earlier attempt began is finished first.
func (s *session) inquire(ctx context.Context) error {
	followed := func(side *side) bool { return slices.Contains(side.writer.Schedule.Forced, record.Followed) }
	if !s.mayInquire() || slices.ContainsFunc(s.sides, func(side *side) bool { return !followed(side) }) {
		return nil
	}
	inquiries := s.teacher.Inquiries
	for look := 1; look <= record.MaxInquiries; look++ {
		var inquiry record.Inquiry
		isNew := look > len(inquiries)
		if isNew {
			doubts, err := s.plan.Doubts()
			if err != nil {
				return err
			}
			inquiry, err = s.newInquiry(doubts, inquiries)
			if err != nil || len(inquiry.Suspects)+len(inquiry.Branches) == 0 {
				return err
			}
			inquiries = append(slices.Clip(inquiries), inquiry)
		}
		var turns []turn
		for _, side := range s.sides {
			side.writer.Inquiries = inquiries
			turns = append(turns, turn{side: side, passes: s.inquiryPasses(side, look), staysUp: s.staysUp(0)})
		}
		if isNew && !s.affords(turns) {
			for _, side := range s.sides {
				side.writer.Inquiries = inquiries[:look-1]
			}
			s.warnOnce("the numerics are in doubt, and --budget leaves no time to settle that; " +
				"--resume with more time would")
			return nil
		} else if isNew {
			s.sides[0].activity(fmt.Sprintf(
				"the numerics are in doubt (prompts to add: %d; positions to score again: %d)",
				len(inquiry.Branches), len(inquiry.Suspects)))
		}
		if err := s.store(true); err != nil {
			return err
		}
		if err := s.takeTurns(ctx, turns); err != nil {
			return err
		}
	}
	return nil
}

// forgetInquiries drops what stock was asked about a patched capture that is no longer there.
func (s *session) forgetInquiries() error {
	stock := s.sides[0].writer
	if len(s.sides) == 1 || len(stock.Inquiries) == 0 || s.sides[1].begun() {
		return nil
	}
	stock.Inquiries = nil
	err := stock.DropPasses(func(pass record.Pass) bool { return ofInquiry(pass.View) })
	return storageError(cmp.Or(err, stock.Save()))
}

func ofInquiry(view record.View) bool {
	return view == record.Added || view == record.AddedAgain || view == record.Confirm
}

// lookOf is the inquiry, counted from 1, that a pass belongs to.
func lookOf(key record.PassKey) int {
	if key.View == record.Confirm {
		return (key.Run-1)/record.Rescorings + 1
	}
	return key.Run
}

func (s *session) inquiryPasses(side *side, look int) []record.PassKey {
	passes := s.passes(record.Added, look, look)
	if side.isTeacher() {
		passes = append(passes, s.passes(record.AddedAgain, look, look)...)
	}
	passes = append(passes, s.passes(record.Confirm, (look-1)*record.Rescorings+1, look*record.Rescorings)...)
	return slices.DeleteFunc(passes, func(key record.PassKey) bool { return len(s.askedIn(key)) == 0 })
}

// asked is a request of an inquiry: one of the workload, with the tokens of a branch after it if it is one.
type asked struct {
	id      string
	parent  *record.Request
	branch  *record.Branch
	suspect *record.Suspect
}

func (s *session) requestsByID() map[string]*record.Request {
	byID := make(map[string]*record.Request, len(s.requests))
	for i := range s.requests {
		byID[s.requests[i].ID] = &s.requests[i]
	}
	return byID
}

// askedIn lists what a pass of an inquiry holds.
func (s *session) askedIn(key record.PassKey) (all []asked) {
	inquiry, requests, branches := s.teacher.Inquiries[lookOf(key)-1], s.requestsByID(), map[string]*record.Branch{}
	for _, earlier := range s.teacher.Inquiries {
		for i, branch := range earlier.Branches {
			branches[branch.ID] = &earlier.Branches[i]
		}
	}
	add := func(id string, level int, suspect *record.Suspect) {
		one := asked{id: id, parent: requests[id], branch: branches[id], suspect: suspect}
		if one.branch != nil {
			one.parent = requests[one.branch.Parent]
		}
		if one.parent != nil && one.parent.Phase == key.Phase && level == key.Level {
			all = append(all, one)
		}
	}
	if key.View == record.Confirm {
		for i, suspect := range inquiry.Suspects {
			add(suspect.Request, suspect.Level, &inquiry.Suspects[i])
		}
		return all
	}
	for _, branch := range inquiry.Branches {
		add(branch.ID, branch.Level, nil)
	}
	return all
}

// newInquiry spends what the earlier ones have left of the budget, and keeps a quarter back for a later one.
func (s *session) newInquiry(doubts []record.Doubt, earlier []record.Inquiry) (inquiry record.Inquiry, err error) {
	left, taken := s.plan.ExtraPrompts, map[string]bool{}
	for _, before := range earlier {
		left -= len(before.Branches)
		for _, branch := range before.Branches {
			taken[forkKey(branch.Parent, branch.Tokens)] = true
		}
	}
	budget := left
	if look := len(earlier) + 1; look < record.InquiriesWithPrompts {
		budget -= left / 4
	} else if look > record.InquiriesWithPrompts {
		budget = 0
	}
	requests, byCell := s.requestsByID(), map[record.PassKey][]record.Doubt{}
	for _, doubt := range doubts {
		again := func(other record.Suspect) bool {
			return other.Request == doubt.Suspect.Request && other.Level == doubt.Level
		}
		if doubt.Suspect != nil && len(inquiry.Suspects) < mostSuspects &&
			!slices.ContainsFunc(inquiry.Suspects, again) {
			inquiry.Suspects = append(inquiry.Suspects, *doubt.Suspect)
		}
		// A doubt that would take far more than is left would only use it up.
		if like := slices.Collect(maps.Keys(doubt.Like)); len(like) > 0 && requests[like[0]] != nil &&
			doubt.Prompts <= 2*left {
			cell := record.PassKey{View: record.Added, Phase: requests[like[0]].Phase, Level: doubt.Level,
				Run: len(earlier) + 1}
			byCell[cell] = append(byCell[cell], doubt)
		}
	}
	for _, cell := range s.passes(record.Added, len(earlier)+1, len(earlier)+1) {
		if doubts := byCell[cell]; len(doubts) > 0 {
			share := (budget - len(inquiry.Branches)) / len(byCell)
			delete(byCell, cell)
			branches, err := s.branchesFor(cell, doubts, taken, share)
			if err != nil {
				return inquiry, err
			}
			inquiry.Branches = append(inquiry.Branches, branches...)
		}
	}
	for i := range inquiry.Branches {
		branch := &inquiry.Branches[i]
		branch.ID = fmt.Sprintf("%s+%d.%d", branch.Parent, len(earlier)+1, i+1)
		for requests[branch.ID] != nil {
			branch.ID += "+"
		}
	}
	return inquiry, nil
}

// branchesFor serves the narrowest doubts first, since their branches count for the wider ones too.
func (s *session) branchesFor(
	cell record.PassKey, doubts []record.Doubt, taken map[string]bool, most int,
) ([]record.Branch, error) {
	words, err := s.teacher.ReadVocabulary()
	if err != nil {
		return nil, err
	}
	tree := branching{answers: map[string]*record.Response{}, words: words, taken: taken}
	requests := s.requestsByID()
	err = s.teacher.EachResponse(s.teacher.Pass(s.sides[0].firstAnswers(s.teacher, cell)),
		func(r *record.Response) error {
			if request := requests[r.Request]; r.Error == nil && request != nil && s.sides[0].resumable(request) {
				tree.answers[r.Request] = r
			}
			return nil
		})
	slices.SortStableFunc(doubts, func(a, b record.Doubt) int { return len(a.Like) - len(b.Like) })
	for _, doubt := range doubts {
		tree.serve(doubt, requests, most)
	}
	return tree.made, err
}
