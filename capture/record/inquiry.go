package record

import (
	"fmt"
	"slices"
)

const (
	// InquiriesWithPrompts is the most that add prompts to a run. One more can confirm what those bring up.
	InquiriesWithPrompts = 2
	MaxInquiries         = InquiriesWithPrompts + 1
	// Rescorings is how often each side scores a suspect position again.
	Rescorings = 3
)

// Inquiry is what both sides were asked after their runs, because the numerics were in doubt. It is no part of the
// workload, so the captures still compare with others. Look n, counted from 1, has run n of the views Added and
// AddedAgain, and the nth group of Rescorings runs of the view Confirm.
type Inquiry struct {
	Suspects []Suspect `json:"suspects,omitempty"`
	Branches []Branch  `json:"branches,omitempty"`
}

// Suspect is one position to be scored again. An inquiry has at most one for a request at a level.
type Suspect struct {
	Request string      `json:"request"` // of the workload, or a branch
	Level   int         `json:"level"`
	Answer  Ints[int32] `json:"answer"` // stock's tokens, of which the last stands at the position
}

// Branch is a further prompt like one of the workload: that prompt, the start of stock's answer, and then a token
// that stock found likely and did not choose.
type Branch struct {
	ID        string      `json:"id"`
	Parent    string      `json:"parent"`
	Level     int         `json:"level"`
	Tokens    Ints[int32] `json:"tokens"` // that follow the parent's prompt
	MaxTokens int         `json:"max_tokens"`
}

// Equal reports whether two inquiries ask the same.
func (i Inquiry) Equal(other Inquiry) bool {
	sameSuspect := func(a, b Suspect) bool {
		return a.Request == b.Request && a.Level == b.Level && slices.Equal(a.Answer, b.Answer)
	}
	sameBranch := func(a, b Branch) bool {
		return a.ID == b.ID && a.Parent == b.Parent && a.Level == b.Level && a.MaxTokens == b.MaxTokens &&
			slices.Equal(a.Tokens, b.Tokens)
	}
	return slices.EqualFunc(i.Suspects, other.Suspects, sameSuspect) &&
		slices.EqualFunc(i.Branches, other.Branches, sameBranch)
}

func (i Inquiry) validate() error {
	if slices.ContainsFunc(i.Suspects, func(s Suspect) bool { return len(s.Answer) == 0 }) {
		return fmt.Errorf("%s has a suspect without a position", manifestName)
	}
	return nil
}

// Doubt is what a judge of two captures would like to have asked next: a suspect, or else more prompts.
type Doubt struct {
	Level   int
	Suspect *Suspect
	Prompts int
	// Like has the ids of the requests that the prompts should resemble, each with the last token of its answer
	// that matters, counted from 1.
	Like map[string]int
}
