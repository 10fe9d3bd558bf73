package gate

import (
	"fmt"
	"math"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// accuracyKept fails a proven drop of the task score, over all tasks or in one category. With a limit, the drop over
// all tasks is a claim to prove instead, and a category must be proven to lose more than the limit.
func accuracyKept(s subject) (rulings []ruling) {
	tasks := s.cell.Tasks()
	if tasks == nil {
		return nil
	}
	tests, limit := 0, Limit{gate: accuracyGate}
	for _, cell := range s.result.Cells {
		if cell.Tasks() != nil {
			tests += s.amongCases(threshold.TaskTests)
		}
	}
	for _, given := range s.policy.limitsAt(s.cell) {
		if given.gate == maxAccuracyDrop && (limit.gate == accuracyGate || given.bound > limit.bound) {
			limit = given
		}
	}
	status := result.Pass
	switch {
	case limit.gate == accuracyGate && tasks.Corrected(tests)[1] < 0:
		status = result.Fail
	// Without a limit only a proven drop counts. Nor is there a drop to bound if the results are identical.
	case limit.gate == accuracyGate, !s.result.TextOnly && s.cell.Identical() && len(tasks.Flipped) == 0:
	case hasNothingToLose(&tasks.TaskScore) && tasks.StockPercent <= -limit.bound:
		status = result.Inconclusive
	default:
		interval := tasks.Corrected(s.amongCases(1))
		status, _ = limit.weigh(tasks.DifferencePoints, interval, interval)
	}
	rulings = append(rulings, taskRuling(&tasks.TaskScore, limit, status))
	for i := range tasks.Categories {
		score := &tasks.Categories[i]
		if status != result.Fail && score.Corrected(tests * len(tasks.Categories))[1] < limit.bound {
			rulings = append(rulings, taskRuling(score, limit, result.Fail))
		}
	}
	return rulings
}

const tooFewRight = "Stock gets too few right for a drop in the task score to show. See whether --max-tokens cuts " +
	"the answers short, whether the model needs --api chat, and whether the check fits the answers."

func hasNothingToLose(score *result.TaskScore) bool {
	return score.StockPercent <= threshold.LeastScorePercent
}

func taskRuling(score *result.TaskScore, limit Limit, status result.Status) ruling {
	what := "the task score"
	if score.Category != "" {
		what = fmt.Sprintf("the score in %q", score.Category)
	}
	text := fmt.Sprintf("%s went from %.1f%% to %.1f%% on %s, with %d lost and %d gained: %+.1f points "+
		"(95%% interval %+.1f to %+.1f)", what, score.StockPercent, score.PatchedPercent,
		prose.Plural(score.Items, "item"),
		score.Lost, score.Gained, score.DifferencePoints, score.DifferenceCI95[0], score.DifferenceCI95[1])
	why := remark(text + ".")
	switch {
	case limit.gate == accuracyGate && status == result.Fail:
		why = say("%s, a proven drop. --max-accuracy-drop sets what you accept.", text)
	case status == result.Inconclusive && hasNothingToLose(score):
		why += " " + tooFewRight
	case limit.gate != accuracyGate:
		why = limit.outcome(text, status, "", adviseOnItems(score, limit))
	}
	return ruling{topic: limit.gate, status: status, why: why}
}

// adviseOnItems takes further items to flip as often as these.
func adviseOnItems(score *result.TaskScore, limit Limit) remark {
	const mostItems = 100_000
	flips := float64(score.Lost+score.Gained) / float64(score.Items)
	room := math.Abs(score.DifferencePoints-limit.bound) / 100
	for items := 2 * score.Items; items <= mostItems; items += items / 2 {
		if n := float64(items); 2*math.Sqrt(flips*n+2)/n < room {
			return say("About %d items would settle it; more runs would not.", items)
		}
	}
	return "It is too close to the limit for more items to settle."
}
