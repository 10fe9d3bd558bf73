package report

import (
	"strconv"

	"github.com/inferpair/inferpair/compare/result"
)

func distributionTable(subject string) *table {
	return &table{keys: 1, Head: []string{subject, "n", "mean", "deviation", "min", "median", "p90", "p95", "p99",
		"max"}}
}

// distributionSection marks gaps with a dash, since the words would double the table's width.
func distributionSection(title string, rank rank, grid *table) section {
	dense := section{Title: title, rank: rank, Table: grid.withoutEmptyColumns()}
	for _, current := range dense.Table.Rows {
		for i, value := range current.Cells {
			if !value.measured() {
				current.Cells[i], dense.Notes = toned(faint, "–"), []string{"A dash is a value that was not measured."}
			}
		}
	}
	return dense
}

// addDistribution adds a row, under a heading for its level and side.
func (v Variant) addDistribution(grid *table, side sideSetting, name string, in unit, values *result.Distribution) {
	if values == nil {
		return
	}
	heading := side.level.Name()
	if !v.alone() {
		heading += ", " + roles[side.role]
	}
	grid.under(heading)
	in = in.fitting(values.Mean, values.P50)
	texts := []string{joinKnown(", ", name, in.symbol), ""}
	if values.N > 0 {
		texts[1] = strconv.Itoa(values.N)
	}
	for _, value := range []*float64{values.Mean, values.Stdev, values.Min, values.P50, values.P90, values.P95,
		values.P99, values.Max} {
		texts = append(texts, in.bare(value))
	}
	grid.add(texts...)
}

func (v Variant) distributions(rank rank) section {
	grid := distributionTable("")
	milestones := v.milestones()
	for _, side := range v.settings() {
		add := func(name string, in unit, values *result.Distribution) {
			v.addDistribution(grid, side, name, in, values)
		}
		add("end to end", seconds, side.setting.E2ES)
		add("first token (prefill)", seconds, side.setting.TTFTS)
		add("first visible token", seconds, side.setting.VisibleS)
		add("decode", seconds, side.setting.DecodeS)
		add("per output token", seconds, side.setting.TPOTS)
		add("between tokens", seconds, side.setting.ITLS)
		add("longest gap in an answer", seconds, side.setting.LongestGapS)
		add("sent late by", seconds, orZero(side.setting.Traffic).LatenessS)
		for _, nth := range milestones {
			add("to token "+nth, seconds, side.setting.TimeToTokenS[nth])
		}
		add("stream rate", tokenRate, side.setting.OutputTokensS)
		add("stream decode rate", tokenRate, side.setting.DecodeTokensS)
		add("wave rate", tokenRate, side.setting.WaveTokensS)
	}
	return distributionSection("Distributions", rank, grid)
}
