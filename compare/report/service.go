package report

import (
	"slices"

	"github.com/inferpair/inferpair/compare"
)

// served are the levels that a service level is read at: all if one was given, and otherwise the open loops.
func (v Variant) served() []*compare.Cell {
	return slices.DeleteFunc(slices.Clone(v.Result.Cells), func(level *compare.Cell) bool {
		return level.Supplement || !level.OpenLoop && v.Result.SLO == (compare.SLO{})
	})
}

// service gives the tails that users feel, and how many of their requests met the service level.
func (v Variant) service() section {
	both := func(name string, in unit, value func(*compare.Setting) *float64) measure {
		return measure{name: name, value: func(level *compare.Cell) cell {
			if v.Result.Patched == nil {
				return lines(in.of(value(orZero(level.Stock))))
			}
			return lines(in.pair(value(orZero(level.Stock)), value(orZero(level.Patched))))
		}}
	}
	measures := []measure{
		{name: "load", value: v.loadCell},
		both("completed", requestRate, func(s *compare.Setting) *float64 { return s.CompletedRequestsS }),
		both("goodput", requestRate, func(s *compare.Setting) *float64 { return s.GoodputRequestsS }),
		both("met the service level", fraction, attained),
		both("median time to first token", seconds, func(s *compare.Setting) *float64 { return orZero(s.TTFTS).P50 }),
	}
	for _, metric := range append(slices.Clone(latencies[1:]), longestGap) {
		measures = append(measures, both("p99 "+metric.name, seconds, func(s *compare.Setting) *float64 {
			return latencyOf(s, metric.key).P99
		}))
	}
	corner := "stock → patched"
	if v.Result.Patched == nil {
		corner = ""
	}
	service := levelSection("Service level", corner, v.served(), measures)
	if service.Rank = caveat; v.Result.SLO != (compare.SLO{}) {
		service.Notes = append(service.Notes, "Goodput counts only the requests that met "+v.Result.SLO.String()+".")
	}
	if slices.ContainsFunc(v.Result.Cells, isOpenLoop) {
		service.Notes = append(service.Notes, "At a rate or under a trace, times count from when a request was due.")
	}
	return service
}

func attained(setting *compare.Setting) *float64 {
	if setting.Attainment == nil {
		return nil
	}
	return new(setting.Attainment.Percent / 100)
}

func (v Variant) loadCell(level *compare.Cell) cell {
	if !slices.ContainsFunc(v.Result.Cells, isOpenLoop) {
		return cell{}
	} else if !level.OpenLoop {
		return blank()
	}
	state := func(setting *compare.Setting) string {
		switch traffic := orZero(setting).Traffic; {
		case traffic == nil:
			return notMeasured
		case traffic.Overloaded:
			return "overloaded"
		}
		return "kept up"
	}
	text, last := state(level.Stock), level.Stock
	if v.Result.Patched != nil {
		text, last = text+" → "+state(level.Patched), level.Patched
	}
	if orZero(orZero(last).Traffic).Overloaded {
		return toned(bad, text)
	}
	return lines(text)
}
