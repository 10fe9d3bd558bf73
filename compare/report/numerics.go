package report

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

var numericsTones = map[result.Numerics]tone{
	result.Identical: good, result.SameText: good, result.WithinNoise: good, result.WithinTolerance: good,
	result.NumericsUndecided: unsure, result.Different: bad,
}

func numericsWords(label result.Numerics) string {
	if label == result.SameText {
		return "same text only"
	}
	return words(label)
}

func numericsCell(label result.Numerics) cell {
	return toned(numericsTones[label], numericsWords(label))
}

// resultsCell has no label for another tool's files, which do not show what the servers computed.
func (v Variant) resultsCell(level *result.Cell) cell {
	if !v.hasResults() {
		return cell{}
	}
	return numericsCell(v.labels(level).Numerics)
}

// hasResults says that the report can tell whether the servers compute the same. Another tool's files can do so only if
// they count identical answers, and that count fails the patch.
func (v Variant) hasResults() bool {
	return v.Result.Stock.Source == "inferpair" || orZero(v.Verdict).Numerics == result.Different &&
		slices.ContainsFunc(v.Result.Cells, func(level *result.Cell) bool {
			return orZero(level.Comparison).IdenticalRequests != nil
		})
}

// numericsMeasures are the rows of the full table that say what the servers computed.
func (v Variant) numericsMeasures() []measure {
	return []measure{
		{name: "results", heading: true, value: v.resultsCell},
		{name: "KL", expected: true, value: func(c *result.Cell) cell {
			return klCell(orZero(c.Comparison).ObservedKL)
		}},
		{name: "stock's own noise", expected: true,
			value: func(c *result.Cell) cell { return lines(number(noiseOf(c))) }},
		{name: "margin", value: func(c *result.Cell) cell { return lines(number(v.labels(c).Margin)) }},
		{name: "KL that repeats in twins", value: func(c *result.Cell) cell {
			part := orZero(c.Comparison).SystematicKL
			if part == nil {
				return cell{}
			}
			return lines(number(&part.Mean), bracket(part.CI95, short), named("limit", number(v.labels(c).SystematicLimit)))
		}},
		{name: "KL from the reference", value: referenceCell},
		{name: "likeliest token changes", expected: true, value: func(c *result.Cell) cell {
			return lines(share(bestTokenChanges(orZero(c.MainView()))))
		}},
		{name: "tokens compared", value: func(c *result.Cell) cell {
			if c.MainView() == nil {
				return cell{}
			}
			return lines(share(new(c.DecodeCoverage())))
		}},
		{name: "answers with the same text", value: func(c *result.Cell) cell {
			if evidence := evidenceOf(c); evidence.UsablePairs > 0 {
				return lines(fmt.Sprintf("%d of %d", evidence.SameTextPairs, evidence.UsablePairs))
			}
			return cell{}
		}},
		{name: "answers equal to the last bit", expected: true, value: identicalRequests},
		{name: "tokens until answers part", expected: true, value: func(c *result.Cell) cell {
			prefix := orZero(orZero(c.Comparison).CommonPrefixTokens)
			return lines(joinKnown(", ", named("mean", number(prefix.Mean)), named("min", number(prefix.Min))))
		}},
		{name: "logprob difference until then", expected: true, value: func(c *result.Cell) cell {
			difference := orZero(orZero(c.Comparison).CommonPrefixLogprobAbsDif)
			if known(difference.Max) && *difference.Max == 0 {
				return lines("0")
			}
			return lines(named("mean", number(difference.Mean)), named("max", number(difference.Max)))
		}},
		{name: "same text in every run", value: func(c *result.Cell) cell {
			stock, patched := repeatsItself(c.Stock), repeatsItself(c.Patched)
			if stock == "" || patched == "" || len(orZero(c.Patched).RunOutputTokensS) == 1 {
				return cell{}
			}
			return lines(stock + " → " + patched)
		}},
	}
}

func referenceCell(level *result.Cell) cell {
	reference := orZero(level.Comparison).Reference
	if reference == nil {
		return cell{}
	}
	return lines(number(&reference.StockKL)+" → "+number(&reference.PatchedKL),
		named("further by", number(&reference.ExcessKL)), bracket(reference.ExcessKLCI95, short))
}

func repeatsItself(setting *result.Setting) string {
	switch texts := meanOf(orZero(setting).DistinctOutputs); {
	case !known(texts):
		return ""
	case *texts > 1:
		return "no"
	}
	return "yes"
}

func klText(kl *float64) string {
	if !known(kl) {
		return ""
	}
	return prose.Nats(*kl)
}

func klCell(observed *result.ObservedKL) cell {
	switch {
	case observed == nil || observed.Positions == 0:
		return cell{}
	case observed.Mean == 0:
		return lines("0")
	}
	return lines(number(&observed.Mean), bracket(observed.CI95, short))
}

func identicalRequests(level *result.Cell) cell {
	comparison := orZero(level.Comparison)
	pairs := orZero(comparison.CommonPrefixTokens).N
	if comparison.Evidence != nil {
		pairs = comparison.Evidence.UsablePairs
	}
	if comparison.IdenticalRequests == nil || pairs == 0 {
		return lines(count(comparison.IdenticalRequests))
	}
	return lines(fmt.Sprintf("%d of %d", *comparison.IdenticalRequests, pairs))
}
