package behaviour

import (
	"maps"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// attempts are a side's answers to a task, by run.
type attempts map[int]attempt

type attempt struct {
	right   bool
	content string
}

// scoreTask takes in an answer of a timed run, which is what a user would have got.
func (in *Inspection) scoreTask(side *source.Source, request *source.Request, response *record.Response) {
	if request.Task == nil || request.FromLevel > 0 || response.View != record.Timed || response.Error != nil {
		return
	}
	key, content := sideRequest{side, request}, response.Divided().Content
	if in.attempts[key] == nil {
		in.attempts[key] = attempts{}
	}
	in.attempts[key][response.Run] = attempt{solves(request.Task, content), excerpt(content)}
}

// answeredTasks lists the tasks that both sides answered, flipped or not. One that the workload repeats counts once.
func (in *Inspection) answeredTasks() (items []result.FlippedTask) {
	type task struct {
		prompt int
		record.Task
	}
	seen := map[task]bool{}
	for _, request := range in.stock.Sent.All {
		stock, patched := in.attempts[sideRequest{in.stock, request}], in.attempts[sideRequest{in.patched, request}]
		if len(stock) == 0 || len(patched) == 0 || seen[task{request.PromptIndex, *request.Task}] {
			continue
		}
		seen[task{request.PromptIndex, *request.Task}] = true
		// The answers that are shown are a right one of the better side, and a wrong one of the other.
		items = append(items, result.FlippedTask{
			Request: request.ID, Category: request.Task.Category, Expected: request.Task.Expected,
			Stock: stock.share(), StockAnswer: stock.first(stock.share() > patched.share()),
			Patched: patched.share(), PatchedAnswer: patched.first(patched.share() > stock.share()),
		})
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

// compareTasks is nil if there are no items.
func compareTasks(items []result.FlippedTask) *result.Tasks {
	if len(items) == 0 {
		return nil
	}
	tasks, byCategory := &result.Tasks{TaskScore: newTaskScore("", items)}, map[string][]result.FlippedTask{}
	var lost, gained []result.FlippedTask
	for _, item := range items {
		byCategory[item.Category] = append(byCategory[item.Category], item)
		if item.Patched < item.Stock {
			lost = append(lost, item)
		} else if item.Patched > item.Stock {
			gained = append(gained, item)
		}
	}
	tasks.Flipped = append(append([]result.FlippedTask{}, lost...), gained...)
	for _, category := range slices.Sorted(maps.Keys(byCategory)) {
		if category != "" && len(byCategory) > 1 {
			tasks.Categories = append(tasks.Categories, newTaskScore(category, byCategory[category]))
		}
	}
	return tasks
}

func newTaskScore(category string, items []result.FlippedTask) result.TaskScore {
	score := result.TaskScore{Category: category, Items: len(items)}
	differences := make([]float64, len(items))
	for i, item := range items {
		score.StockPercent, score.PatchedPercent = score.StockPercent+item.Stock, score.PatchedPercent+item.Patched
		if differences[i] = item.Patched - item.Stock; differences[i] < 0 {
			score.Lost++
		} else if differences[i] > 0 {
			score.Gained++
		}
	}
	percent := func(right float64) float64 { return 100 * right / float64(len(items)) }
	score.StockPercent, score.PatchedPercent = percent(score.StockPercent), percent(score.PatchedPercent)
	score.DifferencePoints, score.Spread = score.PatchedPercent-score.StockPercent, stat.PairedShares(differences)
	score.DifferenceCI95 = score.Corrected(1)
	return score
}
