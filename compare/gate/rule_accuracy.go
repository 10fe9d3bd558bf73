package gate

import (
	"fmt"
	"math"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// accuracyKept fails a proven drop of the task score, over all tasks or in one category. With a limit, the drop over
// all tasks is a claim to prove instead, and a category must be proven to lose more than the limit.
func accuracyKept(s subject) (rulings []ruling) {
	tasks := tasksOf(s.cell)
	if tasks == nil {
		return nil
	}
	tests, limit := 0, Limit{gate: accuracyGate}
	for _, cell := range s.result.Cells {
		if tasksOf(cell) != nil {
			tests += s.amongCases(threshold.TaskTests)
		}
	}
	for _, given := range s.policy.limitsAt(s.cell) {
		if given.gate == MaxAccuracyDrop && (limit.gate == accuracyGate || given.bound > limit.bound) {
			limit = given
		}
	}
	whole := taskChange{score: &tasks.TaskScore, limit: limit, status: Pass}
	switch {
	case limit.gate == accuracyGate && tasks.Corrected(tests)[1] < 0:
		whole.status = Fail
	// Without a limit only a proven drop counts. Nor is there a drop to bound if the results are identical.
	case limit.gate == accuracyGate, !s.result.TextOnly && identical(s.cell) && len(tasks.Flipped) == 0:
	case hasNothingToLose(&tasks.TaskScore) && tasks.StockPercent <= -limit.bound:
		whole.status = Inconclusive
	default:
		interval := tasks.Corrected(s.amongCases(1))
		whole.status, _ = limit.weigh(tasks.DifferencePoints, interval, interval)
	}
	rulings = append(rulings, ruling{topic: limit.gate, status: whole.status, why: whole})
	for i := range tasks.Categories {
		score := &tasks.Categories[i]
		if whole.status != Fail && score.Corrected(tests * len(tasks.Categories))[1] < limit.bound {
			rulings = append(rulings, ruling{topic: limit.gate, status: Fail, why: taskChange{score, limit, Fail}})
		}
	}
	return rulings
}

const tooFewRight = "Stock gets too few right for a drop in the task score to show. See whether --max-tokens cuts " +
	"the answers short, whether the model needs --api chat, and whether the check fits the answers."

func hasNothingToLose(score *compare.TaskScore) bool {
	return score.StockPercent <= threshold.LeastScorePercent
}

// tasksOf is nil for a cell without tasks.
func tasksOf(cell *compare.Cell) *compare.Tasks {
	if cell.Comparison == nil {
		return nil
	}
	return cell.Comparison.Tasks
}

type taskChange struct {
	score  *compare.TaskScore
	limit  Limit
	status Status
}

func (t taskChange) String() string {
	score, what := t.score, "the task score"
	if score.Category != "" {
		what = fmt.Sprintf("the score in %q", score.Category)
	}
	text := fmt.Sprintf("%s went from %.1f%% to %.1f%% on %s, with %d lost and %d gained: %+.1f points "+
		"(95%% interval %+.1f to %+.1f)", what, score.StockPercent, score.PatchedPercent,
		prose.Plural(score.Items, "item"),
		score.Lost, score.Gained, score.DifferencePoints, score.DifferenceCI95[0], score.DifferenceCI95[1])
	flag := "--" + t.limit.gate + " " + t.limit.text
	switch {
	case t.limit.gate == accuracyGate && t.status == Fail:
		return text + ", a proven drop. --max-accuracy-drop sets what you accept."
	case t.status == Inconclusive && hasNothingToLose(score):
		return text + ". " + tooFewRight
	case t.limit.gate == accuracyGate:
		return text + "."
	case t.status == Pass:
		return text + ", which meets " + flag + "."
	case t.status == Fail:
		return text + ", which does not meet " + flag + "."
	}
	return text + ", which neither proves nor disproves " + flag + ". " + t.advice()
}

// advice takes further items to flip as often as these.
func (t taskChange) advice() string {
	const mostItems = 100_000
	score := t.score
	flips := float64(score.Lost+score.Gained) / float64(score.Items)
	room := math.Abs(score.DifferencePoints-t.limit.bound) / 100
	for items := 2 * score.Items; items <= mostItems; items += items / 2 {
		if n := float64(items); 2*math.Sqrt(flips*n+2)/n < room {
			return fmt.Sprintf("About %d items would settle it; more runs would not.", items)
		}
	}
	return "It is too close to the limit for more items to settle."
}
