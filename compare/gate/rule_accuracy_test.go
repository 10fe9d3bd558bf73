package gate_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

func scoreOf(category string, items, lost, gained int) result.TaskScore {
	differences := slices.Concat(slices.Repeat([]float64{-1}, lost), slices.Repeat([]float64{1}, gained),
		make([]float64, items-lost-gained))
	score := result.TaskScore{
		Category: category, Items: items, Lost: lost, Gained: gained, StockPercent: 50,
		DifferencePoints: 100 * float64(gained-lost) / float64(items), Spread: stat.PairedShares(differences),
	}
	score.DifferenceCI95 = score.Corrected(1)
	return score
}

func TestTaskScores(t *testing.T) {
	t.Parallel()
	measured := compared(t, spec{}, diverging(1e-4, nil))
	limit := []string{"max-accuracy-drop=2"}
	allWrong := scoreOf("", 1000, 0, 0)
	allWrong.StockPercent = 0
	for name, test := range map[string]struct {
		whole      result.TaskScore
		categories []result.TaskScore
		flags      []string
		want       result.Status
		reason     string
	}{
		"flips both ways": {scoreOf("", 1000, 30, 20), nil, nil, result.Pass, "30 lost and 20 gained: -1.0 points"},
		"a proven drop":   {scoreOf("", 1000, 50, 10), nil, nil, result.Fail, "a proven drop"},
		"an accepted drop": {scoreOf("", 1000, 50, 10), nil, []string{"max-accuracy-drop=8"}, result.Pass,
			"which meets"},
		"over the limit": {scoreOf("", 1000, 60, 10), nil, limit, result.Fail, "does not meet"},
		"too few to prove it": {scoreOf("", 72, 0, 0), nil, limit, result.Inconclusive,
			"About 144 items would settle it"},
		"as advised":      {scoreOf("", 144, 0, 0), nil, limit, result.Pass, "which meets"},
		"nothing to lose": {allWrong, nil, limit, result.Inconclusive, "too few right"},
		"one category": {
			scoreOf("", 1000, 40, 40), []result.TaskScore{scoreOf("long", 50, 25, 0), scoreOf("short", 950, 15, 40)},
			limit, result.Fail, `the score in "long"`,
		},
	} {
		measured.Cells[0].Comparison.Tasks = &result.Tasks{TaskScore: test.whole, Categories: test.categories}
		verdict := verdictOn(t, measured, test.flags...)
		if verdict.Status != test.want || !strings.Contains(strings.Join(verdict.Reasons, " "), test.reason) {
			t.Errorf("%s: got %s: %q", name, verdict.Status, verdict.Reasons)
		}
	}
}

func TestATaskScoreThatCannotFallIsPointedOutOnce(t *testing.T) {
	t.Parallel()
	measured := compared(t, spec{}, diverging(1e-4, nil))
	for _, test := range []struct {
		stockPercent      float64
		flags             []string
		reasons, warnings int
	}{
		{stockPercent: 0, warnings: 1},
		{stockPercent: 0, flags: []string{"max-accuracy-drop=2"}, reasons: 1},
		{stockPercent: 50},
	} {
		score := scoreOf("", 1000, 0, 0)
		score.StockPercent = test.stockPercent
		measured.Cells[0].Comparison.Tasks = &result.Tasks{TaskScore: score}
		verdict := verdictOn(t, measured, test.flags...)
		count := func(lines []string) int { return strings.Count(strings.Join(lines, " "), "too few right") }
		if count(verdict.Reasons) != test.reasons || count(verdict.Warnings) != test.warnings {
			t.Errorf("%+v: reasons %q, warnings %q", test, verdict.Reasons, verdict.Warnings)
		}
	}
}

func TestATaskDifferenceLiesInsideItsInterval(t *testing.T) {
	t.Parallel()
	for items := 1; items <= 30; items++ {
		for lost := range items + 1 {
			for gained := range items - lost + 1 {
				score := scoreOf("", items, lost, gained)
				if score.DifferencePoints < score.DifferenceCI95[0] ||
					score.DifferencePoints > score.DifferenceCI95[1] {
					t.Errorf("%+v", score)
				}
			}
		}
	}
}
