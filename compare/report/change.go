package report

import (
	"fmt"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

const changedFilesTitle = "Changed files"

// change is what the user says of the patch, and what it was built from.
func (s subject) change() (facts []fact, files section) {
	facts = []fact{{"Title", s.options.Title}, {"Note", s.options.Note}}
	files = section{Title: changedFilesTitle, rank: detail}
	judged := where(s.entries, Entry.judged)
	if len(judged) == 0 || s.kind != runKind && s.kind != matrixKind {
		return facts, files
	}
	stock, patched := sourceOf(judged[0].Result.Stock), sourceOf(judged[0].Result.Patched)
	if patched == nil {
		return facts, files
	} else if stock == nil { // a baseline that was built in another way, so the files were compared with something else
		return append(facts, fact{"Commits", "Patched is " + patched.String() + "."}), files
	}
	const mostNamed = 3
	changed := prose.Plural(len(patched.Changed), "changed file")
	if len(patched.Changed) > mostNamed {
		files.Items = patched.Changed
	} else {
		changed = joinKnown(": ", changed, prose.List(patched.Changed))
	}
	return append(facts, fact{"Commits", fmt.Sprintf("%s → %s; %s.", stock, patched, changed)}), files
}

func sourceOf(side *result.Side) *record.Source { return orZero(orZero(side).Server).Source }
