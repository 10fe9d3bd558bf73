package report

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/inferpair/inferpair/compare/result"
)

// benchmarkUnits are the measurements of a line, in order.
var benchmarkUnits = []struct {
	symbol, better string
	metric         comparedMetric
}{
	{"tokens/s", "higher", throughput},
	{"e2e-sec", "lower", latencies[0]},
	{"ttft-sec", "lower", latencies[1]},
	{"tpot-sec", "lower", latencies[2]},
	{"J/token", "lower", energy},
}

// renderBenchfmt writes Go's benchmark format with one line a run, for `benchstat -col side`.
// The name of a case is a configuration key, so benchstat makes a table of each.
func renderBenchfmt(doc document) ([]byte, error) {
	if doc.kind == rankingKind || doc.kind == historyKind {
		return nil, fmt.Errorf("a %s has no benchfmt form: compare one patched capture at a time, "+
			"or choose another format", doc.kind)
	}
	var out bytes.Buffer
	for _, unit := range benchmarkUnits {
		fmt.Fprintf(&out, "Unit %s better=%s\n", unit.symbol, unit.better)
	}
	for _, line := range []fact{{"title", doc.options.Title}, {"note", doc.options.Note}} {
		if line.Text != "" {
			fmt.Fprintf(&out, "# %s: %s\n", line.Topic, Plain(line.Text)) // as a key it would set two files apart
		}
	}
	measured := false
	for _, entry := range doc.entries {
		if doc.kind == matrixKind {
			fmt.Fprintf(&out, "\ncase: %s\n", Plain(entry.Name))
		}
		if entry.Result != nil && writeBenchmarks(&out, entry.Variant) {
			measured = true
		}
	}
	if !measured {
		return nil, errors.New("there is no throughput or latency to write as benchfmt: " +
			"choose another format to see what the result holds")
	}
	return out.Bytes(), nil
}

func writeBenchmarks(out *bytes.Buffer, v Variant) (measured bool) {
	for role, side := range v.sides() {
		// One server's file has no side, so that benchstat sets two such files against each other.
		if !v.alone() {
			fmt.Fprintf(out, "\nside: %s\n", Plain(side.Label))
		}
		for _, level := range v.Result.Cells {
			name := "BenchmarkServe/concurrency=" + strconv.Itoa(level.Level)
			if level.OpenLoop {
				name = "BenchmarkServe/traffic=" + benchmarkWord(level.Key())
			} else if level.Phase != "" {
				name += "/phase=" + benchmarkWord(level.Phase)
			}
			for _, run := range benchmarkRuns(orZero(settingsOf(level)[role])) {
				fmt.Fprintf(out, "%s 1%s\n", name, run)
				measured = true
			}
		}
	}
	return measured
}

// benchmarkRuns gives each run's measurements. A figure known only over all runs is one sample.
func benchmarkRuns(setting *result.Setting) []string {
	var runs []string
	for _, unit := range benchmarkUnits {
		values := setting.PerRun[unit.metric.key]
		if unit.metric.key == result.MetricThroughput {
			values = setting.RunOutputTokensS
		}
		if overall := unit.metric.value(setting); len(values) == 0 && overall != nil {
			values = []float64{*overall}
		}
		run := 0
		for _, value := range values {
			if !finite(value) {
				continue
			}
			if run == len(runs) {
				runs = append(runs, "")
			}
			runs[run] += " " + strconv.FormatFloat(value, 'g', 7, 64) + " " + unit.symbol
			run++
		}
	}
	return runs
}

// benchmarkWord keeps a name from holding a separator, or a "-8" that would be read as GOMAXPROCS.
func benchmarkWord(text string) string {
	return strings.Map(func(char rune) rune {
		if unicode.IsLetter(char) || unicode.IsDigit(char) {
			return char
		}
		return '_'
	}, text)
}
