package report

import (
	"slices"

	"github.com/inferpair/inferpair/compare/result"
)

// service gives the slowest latencies that users see, and how many of their requests met the service level.
// Without a service level it is of the open loops alone.
func (v Variant) service() section {
	measures := []measure{
		{name: "load", value: v.loadCell},
		v.valueRow("completed", requestRate, func(s *result.Setting) *float64 { return s.CompletedRequestsS }),
		v.valueRow(goodput.name, goodput.unit, goodput.value),
		v.valueRow("met the service level", fraction, attained),
		v.valueRow("median time to first token", seconds,
			func(s *result.Setting) *float64 { return orZero(s.TTFTS).P50 }),
	}
	for _, metric := range append(slices.Clone(latencies[1:]), longestGap) {
		measures = append(measures, v.valueRow("p99 "+metric.name, seconds, func(s *result.Setting) *float64 {
			return latencyOf(s, metric.key).P99
		}))
	}
	corner := "stock → patched"
	if v.alone() {
		corner = ""
	}
	service, hasSLO := section{Title: "Service level", rank: caveat}, v.Result.SLO != (result.SLO{})
	if hasSLO {
		service.Notes = append(service.Notes, "Goodput counts only the requests that met "+v.Result.SLO.String()+".")
	}
	if slices.ContainsFunc(v.Result.Cells, isOpenLoop) {
		service.Notes = append(service.Notes, "At a rate or under a trace, times count from when a request was due.")
	}
	served := v.levelsWhere(func(level *result.Cell) bool { return !level.Supplement && (level.OpenLoop || hasSLO) })
	return service.byLevel(corner, served, measures)
}

func attained(setting *result.Setting) *float64 {
	if setting.Attainment == nil {
		return nil
	}
	return new(setting.Attainment.Percent / 100)
}

func (v Variant) loadCell(level *result.Cell) cell {
	if !slices.ContainsFunc(v.Result.Cells, isOpenLoop) {
		return cell{}
	} else if !level.OpenLoop {
		return blank()
	}
	state := func(setting *result.Setting) string {
		switch traffic := orZero(setting).Traffic; {
		case traffic == nil:
			return notMeasured
		case traffic.Overloaded:
			return "overloaded"
		}
		return "kept up"
	}
	text, last := state(level.Stock), level.Stock
	if !v.alone() {
		text, last = text+" → "+state(level.Patched), level.Patched
	}
	if orZero(orZero(last).Traffic).Overloaded {
		return toned(bad, text)
	}
	return lines(text)
}
