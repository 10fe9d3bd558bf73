package behaviour

import (
	"maps"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
)

// Item is how the sides fared on one task, as the shares of their runs that got it right.
type Item struct {
	Request        *source.Request
	Stock, Patched float64
	// StockAnswer and PatchedAnswer show the difference: a right answer of the better side, and a wrong one of the
	// other.
	StockAnswer, PatchedAnswer string
}

type attemptKey struct {
	side    *source.Source
	level   int
	request *source.Request
}

// attempts are a side's answers to a task, by run.
type attempts map[int]attempt

type attempt struct {
	right   bool
	content string
}

// scoreTask takes in an answer of a timed run, which is what a user would have got.
func (in *Inspection) scoreTask(side *source.Source, request *source.Request, response *record.Response) {
	if request.Task == nil || request.FromLevel > 0 || response.View != record.Timed {
		return
	}
	key, content := attemptKey{side, response.Level, request}, response.Divided().Content
	if in.attempts[key] == nil {
		in.attempts[key] = attempts{}
	}
	in.attempts[key][response.Run] = attempt{solves(request.Task, content), excerpt(content)}
}

// Items lists the tasks that both sides answered at a level. A task that the workload repeats counts once.
func (in *Inspection) Items(level int) (items []Item) {
	type task struct {
		prompt int
		record.Task
	}
	seen := map[task]bool{}
	for _, request := range in.stock.Sent.All {
		stock := in.attempts[attemptKey{in.stock, level, request}]
		patched := in.attempts[attemptKey{in.patched, level, request}]
		if len(stock) == 0 || len(patched) == 0 || seen[task{request.PromptIndex, *request.Task}] {
			continue
		}
		seen[task{request.PromptIndex, *request.Task}] = true
		item := Item{Request: request, Stock: stock.share(), Patched: patched.share()}
		item.StockAnswer = stock.first(item.Stock > item.Patched)
		item.PatchedAnswer = patched.first(item.Patched > item.Stock)
		items = append(items, item)
	}
	return items
}

func (a attempts) share() (share float64) {
	for _, one := range a {
		share += indicator(one.right)
	}
	return share / float64(len(a))
}

func (a attempts) first(right bool) string {
	for _, run := range slices.Sorted(maps.Keys(a)) {
		if a[run].right == right {
			return a[run].content
		}
	}
	return ""
}
