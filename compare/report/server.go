package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/compare/result"
)

// serverDocument describes one server alone.
func serverDocument(about subject) document {
	v := about.entries[0].Variant
	return document{
		Title:   v.Result.Stock.Label + ": one server, nothing judged",
		Summary: append(factsOn("Server", describe(v.Result.Stock)), factsOn("Speed", v.scaling()...)...),
		Sections: slices.Concat([]section{v.sweep(), v.service(), v.prefill(), v.failures()}, v.crashes(), []section{
			v.servers(background), provenance(background, v.tested()),
			v.distributions(background), v.sensors(background), v.counters(background),
			v.waves(), v.requests(),
			{Title: "Notes", rank: caveat, Items: v.notes()},
			{Title: "Warnings", rank: caveat, Items: distinct(v.warnings())},
		}),
		pictures: func() ([]gallery, []tokenDiff) { return v.galleries(), nil },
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
	measures := v.metricRows(throughput)
	add := func(name string, expected bool, value func(*result.Setting) string) {
		measures = append(measures, measure{name: name, expected: expected,
			value: func(level *result.Cell) cell { return lines(value(orZero(level.Stock))) }})
	}
	add("decode, per stream", true, func(s *result.Setting) string { return typical(tokenRate, s.DecodeTokensS) })
	add("decode, summed", false, func(s *result.Setting) string { return tokenRate.of(s.SummedDecodeTokensS) })
	add("prefill", false, func(s *result.Setting) string { return tokenRate.of(s.PrefillTokensS) })
	add("completed requests", false, func(s *result.Setting) string { return requestRate.of(s.CompletedRequestsS) })
	for _, metric := range latencies {
		add(metric.name, true, func(s *result.Setting) string { return typical(seconds, latencyOf(s, metric.key)) })
	}
	measures = append(measures, v.metricRows(extras...)...)
	for _, nth := range v.milestones() {
		add("time to token "+nth, false, func(s *result.Setting) string {
			return typical(seconds, s.TimeToTokenS[nth])
		})
	}
	add("requests", false, func(s *result.Setting) string { return count(s.Requests) })
	add("failed requests", true, func(s *result.Setting) string { return count(s.Errors) })
	add("error rate", false, func(s *result.Setting) string { return share(s.ErrorRate) })
	add("most at once", false, func(s *result.Setting) string { return count(s.PeakConcurrency) })
	add("prompt tokens", false, func(s *result.Setting) string { return count(s.InputTokens) })
	add("cached tokens", false, func(s *result.Setting) string { return count(s.CachedTokens) })
	add("output tokens", false, func(s *result.Setting) string { return count(s.OutputTokens) })
	add("wall time", false, func(s *result.Setting) string { return seconds.of(s.WallS) })
	add("different texts for one prompt", false, func(s *result.Setting) string {
		return number(meanOf(s.DistinctOutputs))
	})
	measures = append(measures, v.metricRows(resources...)...)
	add("energy", false, func(s *result.Setting) string { return joules.of(s.EnergyJ) })
	add("host CPU time", false, func(s *result.Setting) string { return seconds.of(s.HostCPUS) })

	notes := []string{"Latencies and per-stream rates are means. Throughput is output tokens over wall time; " +
		"the summed decode rate leaves out prefill and waiting, so it overstates that."}
	return section{Title: "By " + v.levelHeading(), rank: figures, Notes: notes}.byLevel("", v.Result.Cells, measures)
}

// typical is the mean, or the median where a file has no mean.
func typical(in unit, values *result.Distribution) string {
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

func listSection(title string, grid *table, hidden int, noun string) section {
	list := section{Title: title, rank: background, Table: grid.withoutEmptyColumns()}
	if hidden > 0 {
		list.Notes = []string{leftOut(hidden, noun)}
	}
	return list
}

func (v Variant) waves() section {
	grid := &table{keys: 1, Head: []string{"wave", "wall time", "tokens", "throughput", "failed",
		"decode per stream, tok/s"}}
	hidden := 0
	for _, side := range v.settings() {
		hidden += max(0, len(side.setting.Waves)-rowsPerLevel)
		for i, wave := range firstOf(side.setting.Waves, rowsPerLevel) {
			streams := each(wave.StreamDecodeTokensS, func(rate float64) string { return tokenRate.bare(&rate) })
			grid.under(side.level.Name())
			grid.add(strconv.Itoa(i+1), seconds.of(&wave.WallS), strconv.Itoa(wave.OutputTokens),
				tokenRate.of(&wave.OutputTokensS), strconv.Itoa(wave.Errors), strings.Join(streams, " "))
		}
	}
	return listSection("Waves", grid, hidden, "wave")
}

func (v Variant) requests() section {
	grid := &table{keys: 1, Head: []string{"request", "run", "in", "out", "end to end", "first token", "decode"}}
	milestones := v.milestones()
	for _, nth := range milestones {
		grid.Head = append(grid.Head, "token "+nth)
	}
	var failures []string
	hidden := 0
	for _, side := range v.settings() {
		hidden += max(0, len(side.setting.PerRequest)-rowsPerLevel)
		for _, request := range firstOf(side.setting.PerRequest, rowsPerLevel) {
			texts := []string{request.Request, strconv.Itoa(request.Run), count(request.PromptTokens),
				count(request.OutputTokens),
				seconds.of(request.E2ES), seconds.of(request.TTFTS), tokenRate.of(request.DecodeTokensS)}
			for _, nth := range milestones {
				texts = append(texts, seconds.of(lookUp(request.TimeToTokenS, nth)))
			}
			grid.under(side.level.Name())
			cells := cellsOf(texts)
			if request.Error != "" {
				// The times of a failed request mean nothing, and its message is too long for a column.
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
