package resources

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

// sensorCycles is MI300's running count of its firmware's control cycles.
const sensorCycles = "accumulation_counter"

// throttleCause is one reason for which a card lowers its clocks. Most cards say whether it holds at the moment,
// in the throttle state. MI300 counts the control cycles in which it held.
type throttleCause struct {
	state    string
	counters []string
	words    string
	normal   bool // under load, so that only a gap between the sides is worth a warning
}

var throttleCauses = []throttleCause{
	{"power", []string{"ppt_residency_acc"}, "its power limit", true},
	{"current", nil, "its current limit", true},
	{"policy", nil, "its board or reliability limit", true},
	{"thermal", []string{"socket_thm_residency_acc", "vr_thm_residency_acc", "hbm_thm_residency_acc"}, "heat", false},
	{"hardware", []string{"prochot_residency_acc"}, "a hardware slowdown", false},
}

// sensor is the name under which withThrottleShares stores the cause's share of the time.
func (c throttleCause) sensor() string { return "throttle_" + c.state + "_percent" }

func isRunningTotal(sensor string) bool {
	return sensor == sensorEnergy || sensor == sensorCycles || sensor == sensorHostCPU || sensor == sensorOtherCPU ||
		strings.HasSuffix(sensor, "_residency_acc")
}

// withThrottleShares adds to each sample of a card that counts its throttling the share of the time since its last
// sample for which each cause held.
func withThrottleShares(samples []record.Sample) []record.Sample {
	samples = slices.Clone(samples)
	last := map[string]record.Sample{}
	for i, sample := range samples {
		before := last[sample.Device]
		last[sample.Device] = sample
		growth := func(counter string) (float64, bool) {
			from, had := sensorNamed(counter)(before)
			to, has := sensorNamed(counter)(sample)
			return to - from, had && has && to >= from // a counter falls when it wraps or is reset
		}
		cycles, ok := growth(sensorCycles)
		if !ok || cycles == 0 {
			continue
		}
		values := maps.Clone(sample.Values)
		for _, cause := range throttleCauses {
			for _, counter := range cause.counters {
				if held, ok := growth(counter); ok {
					values[cause.sensor()] = max(values[cause.sensor()], 100*min(held/cycles, 1))
				}
			}
		}
		samples[i].Values = values
	}
	return samples
}

// share is the part of the time for which the cause held, over the samples that tell, and in how many it held at all.
func (c throttleCause) share(runs []Run) (share float64, samples, throttled int) {
	for _, run := range runs {
		for _, sample := range run.Samples {
			percent, counted := sensorNamed(c.sensor())(sample)
			state, stated := sample.States[stateThrottle]
			if slices.Contains(strings.Split(state, ","), c.state) {
				percent = 100
			}
			if counted || stated {
				share, samples = share+percent/100, samples+1
			}
			if percent > 0 {
				throttled++
			}
		}
	}
	return share / float64(max(samples, 1)), samples, throttled
}

func throttling(stock, patched []Run) (findings []string) {
	for _, cause := range throttleCauses {
		a, stockSamples, stockThrottled := cause.share(stock)
		b, patchedSamples, patchedThrottled := cause.share(patched)
		// A card is often throttled for a moment as a run begins or ends, so two samples show nothing.
		recurs := max(stockThrottled, patchedThrottled) > 2
		unequal := math.Abs(a-b) >= threshold.ThrottleShareGap
		abnormal := !cause.normal && max(a, b) >= threshold.SlowdownShare
		if min(stockSamples, patchedSamples) >= threshold.SensorSamples && recurs && (unequal || abnormal) {
			findings = append(findings, fmt.Sprintf("the GPU was slowed down by %s %.0f%% of the time for stock and "+
				"%.0f%% for patched, so the speeds may not carry over to a GPU that is not", cause.words, a*100, b*100))
		}
	}
	return findings
}
