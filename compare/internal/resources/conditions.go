package resources

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// condition is a quantity that both sides should share. They differ in it when their medians are
// further apart than both limits and the middle halves of their samples do not overlap.
type condition struct {
	name     string
	unit     string
	scale    float64 // raw units in one unit
	read     sensorReader
	across   func([]float64) float64
	relative float64
	absolute float64 // in unit
	samples  int     // the fewest that a side needs
	advice   string
}

var conditions = []condition{
	{
		"core clock", "MHz", 1e6, sensorNamed(sensorCoreClock), acrossMean,
		threshold.ClockGap, threshold.CoreClockGapMHz, threshold.SensorSamples,
		"that much of a change in speed may be the clock's, so fix the clocks to rule it out",
	},
	{
		"memory clock", "MHz", 1e6, sensorNamed(sensorMemoryClock), acrossMean,
		threshold.ClockGap, threshold.MemoryClockGapMHz, threshold.SensorSamples,
		"that much of a change in speed may be the clock's, so fix the clocks to rule it out",
	},
	{
		"temperature", "°C", 1e3, sensorCoreTemp, acrossMax,
		0, threshold.TemperatureGapC, threshold.SensorSamples,
		"a hotter GPU tends to run slower, so let it cool before each run",
	},
	{
		"power cap", "W", 1e6, sensorNamed(sensorPowerCap), acrossMean,
		threshold.PowerCapGap, threshold.PowerCapGapW, 1,
		"set the same cap for both",
	},
}

// Unfairness says in what the GPUs' conditions were unfair to one side of a cell.
func Unfairness(cellName string, stock, patched []Run) []string {
	var findings []string
	for _, c := range conditions {
		findings = append(findings, c.difference(stock, patched))
	}
	findings = append(findings, performanceLevelDifference(stock, patched))
	findings = append(findings, throttling(stock, patched)...)
	findings = append(findings, otherProcesses(stock, patched))
	var warnings []string
	for _, finding := range findings {
		if finding != "" {
			warnings = append(warnings, "At "+cellName+" "+finding+".")
		}
	}
	return warnings
}

func (c condition) difference(stock, patched []Run) string {
	stockValues, patchedValues := pooledValues(stock, c.read, c.across), pooledValues(patched, c.read, c.across)
	if min(len(stockValues), len(patchedValues)) < c.samples {
		return ""
	}
	a, b := stat.Percentiles(stockValues), stat.Percentiles(patchedValues)
	gap := math.Abs(b[50] - a[50])
	if gap <= c.relative*a[50] || gap < c.absolute*c.scale || a[25] <= b[75] && b[25] <= a[75] {
		return ""
	}
	var change string
	if c.relative > 0 && a[50] > 0 {
		change = fmt.Sprintf(" (%+.1f%%)", (b[50]/a[50]-1)*100)
	}
	return fmt.Sprintf("the GPU's median %s was %.0f %s for stock and %.0f %s for patched%s; %s",
		c.name, a[50]/c.scale, c.unit, b[50]/c.scale, c.unit, change, c.advice)
}

func performanceLevelDifference(stock, patched []Run) string {
	levels := func(runs []Run) string {
		quoted := map[string]bool{}
		for _, run := range runs {
			for _, sample := range run.Samples {
				if level, ok := sample.States[statePerformanceLevel]; ok {
					quoted[fmt.Sprintf("%.40q", level)] = true
				}
			}
		}
		return strings.Join(slices.Sorted(maps.Keys(quoted)), " or ")
	}
	a, b := levels(stock), levels(patched)
	if a == "" || b == "" || a == b {
		return ""
	}
	return "the GPU's performance level was " + a + " for stock and " + b + " for patched; set the same level for both"
}

// otherProcesses goes by a high percentile, so that a server that is just exiting does not count.
func otherProcesses(stock, patched []Run) string {
	var during []string
	for i, runs := range [][]Run{stock, patched} {
		held := stat.Percentiles(pooledValues(runs, sensorNamed(sensorOtherVRAM), stat.Sum))
		if held != nil && held[85] >= threshold.OtherVRAMBytes {
			side := []string{"stock", "patched"}[i]
			during = append(during, fmt.Sprintf("up to %s during %s's runs", memoryInWords(held[100]), side))
		}
	}
	if len(during) == 0 {
		return ""
	}
	return "another process was on the GPU, holding " + strings.Join(during, " and ") +
		"; peak VRAM includes it, as do speed and energy unless it was idle"
}
