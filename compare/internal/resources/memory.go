package resources

import (
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
	"github.com/inferpair/inferpair/compare/result"
)

// MeasureMemory takes all of a side's timed runs in time order. It warns of memory that keeps growing.
func MeasureMemory(starts []record.Start, runs []Run) (result.Memory, []string) {
	memory := result.Memory{PeakVRAMBytes: peakTotal(runs, sensorVRAM)}
	// The least of the starts, because an earlier server may still have been releasing its memory,
	// and before the first start it is not known which GPUs the server will use.
	for _, start := range starts {
		memory.IdleVRAMBytes = lesserBytes(memory.IdleVRAMBytes, start.IdleVRAMBytes)
		memory.LoadedVRAMBytes = lesserBytes(memory.LoadedVRAMBytes, start.LoadedVRAMBytes)
	}
	idle, loaded := memory.IdleVRAMBytes, memory.LoadedVRAMBytes
	if idle != nil && loaded != nil && *idle > *loaded+threshold.VRAMGrowthBytes {
		memory.IdleVRAMBytes = nil // it was not the idle state of these GPUs
	}
	if slices.ContainsFunc(runs, Run.slowToRenew) { // either figure may then be of the server that ran before
		memory.IdleVRAMBytes, memory.LoadedVRAMBytes = nil, nil
	}

	// The server's own VRAM, where it is known, is free of other processes' growth.
	subject, sensor := "VRAM in use", sensorVRAM
	if peakTotal(runs, sensorProcessVRAM) != nil {
		subject, sensor = "the server's VRAM", sensorProcessVRAM
	}
	warnings := growthWarning(subject, runs, sensor, threshold.VRAMGrowthBytes)
	warnings = append(warnings, growthWarning("GTT memory in use", runs, sensorGTT, threshold.HostGrowthBytes)...)
	host := growthWarning("the server's host memory", runs, sensorHostMemory, threshold.HostGrowthBytes)
	return memory, append(warnings, host...)
}

func lesserBytes(a, b *float64) *float64 {
	if a == nil || b != nil && *b < *a {
		return b
	}
	return a
}

// growthWarning describes the largest steady growth, if any. Only repeats of one cell within one
// start are compared: other work rightly needs other memory.
func growthWarning(subject string, runs []Run, sensor string, floor float64) []string {
	type repeats struct {
		start, level int
		phase        string
	}
	var order []repeats
	peaks := map[repeats][]float64{}
	for _, run := range runs {
		// An open loop's runs, which alone have a MostOpen, are left out: each has other arrivals.
		key := repeats{run.Pass.Start, run.Pass.Level, run.Pass.Phase}
		if peak := peakTotal([]Run{run}, sensor); peak != nil && !run.Pass.Cut && run.Pass.MostOpen == 0 {
			if peaks[key] == nil {
				order = append(order, key)
			}
			peaks[key] = append(peaks[key], *peak)
		}
	}
	var warning []string
	var largest float64
	for _, key := range order {
		series := peaks[key]
		first, last := series[0], series[len(series)-1]
		if growsSteadily(series, floor) && last-first > largest {
			largest = last - first
			warning = []string{fmt.Sprintf("%s grew from %s to %s over %d runs of the same work at concurrency %d "+
				"and had not levelled off: a possible leak, or a cache that is still filling.",
				subject, memoryInWords(first), memoryInWords(last), len(series), key.level)}
		}
	}
	return warning
}

// growsSteadily tells a leak from memory that is taken on first use, which rises in one step or in shrinking steps.
// In a leak the peaks never fall, and the later half of them rises at least half as fast as the earlier half.
func growsSteadily(peaks []float64, floor float64) bool {
	if len(peaks) > 3 {
		peaks = peaks[1:] // the step after the first run holds the first use of everything else
	}
	if len(peaks) < 3 {
		return false
	}
	steps := make([]float64, len(peaks)-1)
	for i := range steps {
		steps[i] = peaks[i+1] - peaks[i]
	}
	early, late := acrossMean(steps[:len(steps)/2]), acrossMean(steps[len(steps)/2:])
	return early >= floor && late >= max(floor, early/2) && slices.Min(steps) > -floor
}
