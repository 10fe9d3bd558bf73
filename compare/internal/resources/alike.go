package resources

import (
	"cmp"
	"fmt"
	"math"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// OtherLoad sets against each other what else the machine did during two sides' runs, and how fast its cards ran.
// Doubt is empty if those were measured to be alike, and unlike says that they were measured not to be.
func OtherLoad(stock, patched []Run, machine record.Hardware) (doubt string, unlike bool) {
	quiet := max(threshold.QuietCores, threshold.QuietShare*float64(machine.Cores))
	before, after := otherCores(stock), otherCores(patched)
	if before != nil && after != nil && max(*before, *after) > quiet {
		doubt = fmt.Sprintf("other work used %.1f cores during stock's runs and %.1f during the patched server's",
			*before, *after)
		if math.Abs(*before-*after) > quiet {
			return doubt, true
		}
	}
	for _, c := range conditions {
		if c.relative > 0 && c.difference(stock, patched) != "" { // a temperature counts only by the clocks
			return "the GPU's " + c.name + " differed between them", true
		}
	}
	// A processor has no clock that shows its speed: one build ran 17% faster a minute later on a quiet virtual machine.
	clocked := func(runs []Run) bool {
		busy := pooledValues(runs, sensorNamed(sensorBusy), acrossMax)
		return len(pooledValues(runs, sensorNamed(sensorCoreClock), acrossMean)) >= threshold.SensorSamples &&
			(len(busy) == 0 || acrossMean(busy) >= threshold.BusyPercent)
	}
	switch {
	case before == nil || after == nil:
		return "other load on the machine was not measured for both", false
	case !clocked(stock) || !clocked(patched):
		doubt = cmp.Or(doubt, "no GPU's clocks show that the machine ran as fast for both")
	case otherProcesses(stock, patched) != "":
		doubt = cmp.Or(doubt, "another process was on the GPU")
	}
	return doubt, false
}

// otherCores is the mean number that other processes kept busy, or nil.
func otherCores(runs []Run) *float64 {
	seconds, wallS := cpuSeconds(runs, sensorOtherCPU), 0.0
	if seconds == nil {
		return nil
	}
	for _, run := range runs {
		wallS += run.Pass.WallS
	}
	return new(max(*seconds/wallS, 0))
}
