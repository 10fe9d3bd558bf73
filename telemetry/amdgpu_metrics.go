package telemetry

import (
	"encoding/binary"
	"math"
)

// gpuMetrics is a binary table from the card's firmware. Bytes 2 and 3 are its version, and the driver's
// kgd_pp_interface.h has the layout of each. A field that the card does not fill in has all its bits set.
const gpuMetrics = "gpu_metrics"

// amdThrottle decodes version 1.3 of gpu_metrics, whose status word has the same bits on every chip.
func amdThrottle(table []byte) (causes string, ok bool) {
	const (
		hotspotOffset = 6 // °C
		statusOffset  = 112
		hotspotBit    = 1 << 36
		hotspotHot    = 95 // the limits are 100 °C and up
	)
	if len(table) < statusOffset+8 || table[2] != 1 || table[3] != 3 {
		return "", false
	}
	status := binary.LittleEndian.Uint64(table[statusOffset:])
	if status == math.MaxUint64 { // not filled in
		return "", false
	}
	// RDNA 3 and 4 often set this bit on a cold card.
	if hotspot := binary.LittleEndian.Uint16(table[hotspotOffset:]); hotspot < hotspotHot || hotspot == math.MaxUint16 {
		status &^= hotspotBit
	}
	return throttleMasks{{"power", 0xffff}, {"current", 0xffff << 16}, {"thermal", 0xffff << 32}}.describe(status), true
}

// counterOffsets says where the running totals are in MI300's tables, by their minor version.
// Versions 1.4 and 1.5 do not count throttling.
var counterOffsets = map[byte]struct{ energy, cycles int }{
	4: {energy: 24}, 5: {energy: 88}, 6: {16, 32}, 7: {24, 40}, 8: {24, 40},
}

func (r Reading) setAMDCounters(table []byte) {
	const microjoulesPerUnit = mega / (1 << 16)
	if len(table) < 4 || table[2] != 1 {
		return
	}
	at, known := counterOffsets[table[3]]
	if !known || len(table) < at.energy+8 {
		return
	}
	r.set(energyUsed, math.Round(float64(binary.LittleEndian.Uint64(table[at.energy:]))*microjoulesPerUnit))
	inOrder := []string{controlCycles, processorHot, powerLimited, socketTooHot, regulatorsTooHot, memoryTooHot}
	if at.cycles == 0 || len(table) < at.cycles+4*len(inOrder) {
		return
	}
	for i, name := range inOrder {
		r.set(name, float64(binary.LittleEndian.Uint32(table[at.cycles+4*i:])))
	}
}
