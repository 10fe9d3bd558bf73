package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/compare"
)

// serverDocument describes one server alone.
func (v Variant) serverDocument(options Options) document {
	return document{
		Banner:  options.Banner,
		Title:   v.Result.Stock.Label + ": one server, nothing judged",
		Summary: append(factsOn("Server", describe(v.Result.Stock)), factsOn("Speed", v.scaling()...)...),
		Footer:  footer(options),
		Sections: slices.Concat([]section{v.sweep(), v.service(), v.prefill(), v.failures()}, v.crashes(), []section{
			v.servers(background), provenance(background, v.tested()),
			v.distributions(background), v.sensors(background), v.counters(background),
			v.waves(), v.requests(),
			{Title: "Notes", Rank: caveat, Items: v.notes()},
			{Title: "Warnings", Rank: caveat, Items: distinct(v.warnings())},
			reproduce(options),
		}),
	}
}

func (v Variant) scaling() []string {
	var sentences []string
	flattens := v.Result.Stock.ScalingFlattensAt
	for _, phase := range slices.Sorted(maps.Keys(flattens)) {
		subject := "Scaling"
		if len(flattens) > 1 {
			subject += " of " + phase
		}
		sentences = append(sentences, fmt.Sprintf(
			"%s flattens after concurrency %d: no higher level adds a tenth to throughput.", subject, flattens[phase]))
	}
	return sentences
}

func (v Variant) sweep() section {
	var measures []measure
	add := func(name string, expected bool, value func(*compare.Setting) string) {
		measures = append(measures, measure{name: name, expected: expected,
			value: func(level *compare.Cell) cell { return lines(value(orZero(level.Stock))) }})
	}
	addMetrics := func(metrics ...comparedMetric) {
		for _, metric := range metrics {
			add(metric.name, metric.expected, func(s *compare.Setting) string {
				return metric.unit.of(metric.value(s))
			})
		}
	}
	addMetrics(throughput)
	add("decode, per stream", true, func(s *compare.Setting) string { return typical(tokenRate, s.DecodeTokensS) })
	add("decode, summed", false, func(s *compare.Setting) string { return tokenRate.of(s.SummedDecodeTokensS) })
	add("prefill", false, func(s *compare.Setting) string { return tokenRate.of(s.PrefillTokensS) })
	add("completed requests", false, func(s *compare.Setting) string { return requestRate.of(s.CompletedRequestsS) })
	for _, metric := range latencies {
		add(metric.name, true, func(s *compare.Setting) string { return typical(seconds, latencyOf(s, metric.key)) })
	}
	addMetrics(extras...)
	for _, nth := range v.milestones() {
		add("time to token "+nth, false, func(s *compare.Setting) string {
			return typical(seconds, s.TimeToTokenS[nth])
		})
	}
	add("requests", false, func(s *compare.Setting) string { return count(s.Requests) })
	add("failed requests", true, func(s *compare.Setting) string { return count(s.Errors) })
	add("error rate", false, func(s *compare.Setting) string { return share(s.ErrorRate) })
	add("most at once", false, func(s *compare.Setting) string { return count(s.PeakConcurrency) })
	add("prompt tokens", false, func(s *compare.Setting) string { return count(s.InputTokens) })
	add("cached tokens", false, func(s *compare.Setting) string { return count(s.CachedTokens) })
	add("output tokens", false, func(s *compare.Setting) string { return count(s.OutputTokens) })
	add("wall time", false, func(s *compare.Setting) string { return seconds.of(s.WallS) })
	add("different texts for one prompt", false, func(s *compare.Setting) string {
		return number(meanOf(s.DistinctOutputs))
	})
	addMetrics(resources...)
	add("energy", false, func(s *compare.Setting) string { return joules.of(s.EnergyJ) })
	add("host CPU time", false, func(s *compare.Setting) string { return seconds.of(s.HostCPUS) })

	sweep := levelSection("By "+v.levelHeading(), "", v.Result.Cells, measures)
	sweep.Notes = append([]string{"Latencies and per-stream rates are means. Throughput is output tokens over wall " +
		"time; the summed decode rate leaves out prefill and waiting, so it overstates that."}, sweep.Notes...)
	return sweep
}

// typical is the mean, or the median where a file has no mean.
func typical(in unit, values *compare.Distribution) string {
	return cmp.Or(in.of(meanOf(values)), named("median", in.of(orZero(values).P50)))
}

// milestones are the N for which some time to the Nth token is known, rising.
func (v Variant) milestones() []string {
	found := map[string]bool{}
	for _, side := range v.settings() {
		for nth := range side.setting.TimeToTokenS {
			found[nth] = true
		}
		for _, request := range side.setting.PerRequest {
			for nth := range request.TimeToTokenS {
				found[nth] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b string) int {
		return cmp.Or(len(a)-len(b), strings.Compare(a, b))
	})
}

// rowsPerLevel bounds the lists of waves and requests, which grow with the workload.
const rowsPerLevel = 32

// firstRows is the start of a level's list, and the number left out.
func firstRows[T any](all []T) ([]T, int) {
	shown := min(len(all), rowsPerLevel)
	return all[:shown], len(all) - shown
}

func listSection(title string, grid *table, hidden int, noun string) section {
	list := section{Title: title, Rank: background, Table: grid.withoutEmptyColumns()}
	if hidden > 0 {
		list.Notes = []string{leftOut(hidden, noun)}
	}
	return list
}

func (v Variant) waves() section {
	grid := &table{Keys: 1, Head: []string{"wave", "wall time", "tokens", "throughput", "failed",
		"decode per stream, tok/s"}}
	hidden := 0
	for _, side := range v.settings() {
		waves, more := firstRows(side.setting.Waves)
		hidden += more
		for i, wave := range waves {
			var streams []string
			for _, rate := range wave.StreamDecodeTokensS {
				streams = append(streams, tokenRate.bare(&rate))
			}
			grid.under(side.level.Name())
			grid.add(strconv.Itoa(i+1), seconds.of(&wave.WallS), strconv.Itoa(wave.OutputTokens),
				tokenRate.of(&wave.OutputTokensS), strconv.Itoa(wave.Errors), strings.Join(streams, " "))
		}
	}
	return listSection("Waves", grid, hidden, "wave")
}

func (v Variant) requests() section {
	grid := &table{Keys: 1, Head: []string{"request", "run", "in", "out", "end to end", "first token", "decode"}}
	milestones := v.milestones()
	for _, nth := range milestones {
		grid.Head = append(grid.Head, "token "+nth)
	}
	var failures []string
	hidden := 0
	for _, side := range v.settings() {
		requests, more := firstRows(side.setting.PerRequest)
		hidden += more
		for _, request := range requests {
			texts := []string{request.Request, strconv.Itoa(request.Run), count(request.PromptTokens),
				count(request.OutputTokens),
				seconds.of(request.E2ES), seconds.of(request.TTFTS), tokenRate.of(request.DecodeTokensS)}
			for _, nth := range milestones {
				texts = append(texts, seconds.of(lookUp(request.TimeToTokenS, nth)))
			}
			grid.under(side.level.Name())
			cells := cellsOf(texts)
			if request.Error != "" {
				// Its times are not a request's times, and the message is too long for a column.
				cells = append(cells[:2], slices.Repeat([]cell{blank()}, len(cells)-2)...)
				cells[2] = toned(bad, "failed")
				failures = append(failures, fmt.Sprintf("%s, run %d at %s: %s", request.Request, request.Run,
					side.level.Name(), request.Error))
			}
			grid.addCells(cells...)
		}
	}
	list := listSection("Requests", grid, hidden, "request")
	list.Notes = append(failures, list.Notes...)
	return list
}
