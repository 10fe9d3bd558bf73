package resources

import (
	"maps"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
)

// This file keeps the other server out of the figures of one that took turns with it, round by round.

// withoutPauses takes out of each running total what it grew by between two rounds.
func withoutPauses(samples []record.Sample) []record.Sample {
	type total struct{ device, sensor string }
	type reading struct {
		round         int
		value, paused float64
	}
	samples, last := slices.Clone(samples), map[total]reading{}
	for i, sample := range samples {
		if sample.Round == 0 {
			continue
		}
		samples[i].Values = maps.Clone(sample.Values)
		for sensor, value := range sample.Values {
			if key := (total{sample.Device, sensor}); isRunningTotal(sensor) {
				before := last[key]
				if before.round != 0 && before.round != sample.Round {
					before.paused += value - before.value
				}
				last[key], samples[i].Values[sensor] = reading{sample.Round, value, before.paused}, value-before.paused
			}
		}
	}
	return samples
}

// OwnMemory puts the server's own memory in place of the cards', in the samples that have both. It is for a comparison
// in which inferpair had both servers loaded at once.
func OwnMemory(samples []record.Sample) []record.Sample {
	samples = slices.Clone(samples)
	for i, sample := range samples {
		if own, known := sample.Values[sensorProcessVRAM]; known {
			values := maps.Clone(sample.Values)
			if values[sensorVRAM] = own; sample.Values[sensorGTT] > 0 {
				values[sensorGTT] = sample.Values[sensorProcessGTT]
			}
			delete(values, sensorOtherVRAM)
			samples[i].Values = values
		}
	}
	return samples
}
