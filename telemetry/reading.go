package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Reading is what one device showed at one time. A sensor that could not be read is absent.
type Reading struct {
	Time   time.Time
	Device string             // a GPU's address, or "host" for the server's process tree
	Values map[string]float64 // docs/telemetry.md lists the names and units
	States map[string]string
}

// Names in Reading.Values that are amdgpu's file names. Every source uses them, in these units.
const (
	edgeTemp     = "temp1_input" // m°C
	junctionTemp = "temp2_input"
	memoryTemp   = "temp3_input"
	coreClock    = "freq1_input" // Hz
	memoryClock  = "freq2_input"
	powerAverage = "power1_average" // µW
	powerInput   = "power1_input"
	powerCap     = "power1_cap"
	fanSpeed     = "fan1_input"         // RPM
	coreVoltage  = "in0_input"          // mV
	vramUsed     = "mem_info_vram_used" // bytes
	vramTotal    = "mem_info_vram_total"
	gttUsed      = "mem_info_gtt_used"
	gttTotal     = "mem_info_gtt_total"
	coreBusy     = "gpu_busy_percent"
	memoryBusy   = "mem_busy_percent"
)

// Names in Reading.Values for which amdgpu has no file. Memory is in bytes.
const (
	fanPercent     = "fan_percent"
	processVRAM    = "process_vram_used"
	processGTT     = "process_gtt_used"
	otherVRAM      = "other_process_vram_used"
	otherProcesses = "other_processes"
	hostMemory     = "host_rss_bytes"
	hostCPU        = "host_cpu_s"  // since the processes began
	otherCPU       = "other_cpu_s" // the machine's, less theirs and inferpair's; only its growth means anything
)

// Names in Reading.Values of running totals, of which only the growth between two readings means anything.
const (
	energyUsed = "energy1_input" // µJ
	// MI300's firmware counts the cycles of its control loop, and those in which each limit held the clocks back.
	controlCycles    = "accumulation_counter"
	processorHot     = "prochot_residency_acc"
	powerLimited     = "ppt_residency_acc"
	socketTooHot     = "socket_thm_residency_acc"
	regulatorsTooHot = "vr_thm_residency_acc"
	memoryTooHot     = "hbm_thm_residency_acc"
)

// Names in Reading.States.
const (
	performanceLevel = "power_dpm_force_performance_level"
	throttle         = "throttle"
)

const (
	kilo = 1e3
	mega = 1e6
	mebi = 1 << 20
)

// A source reads one or more devices. It may block, so it is never called on a caller's goroutine.
// A reading without a time is given that of the call.
type source interface {
	read(ctx context.Context) []Reading
}

func newReading(device string) Reading {
	return Reading{Device: device, Values: map[string]float64{}, States: map[string]string{}}
}

func (r Reading) empty() bool { return len(r.Values)+len(r.States) == 0 }

// set stores a value, unless it is one that drivers and exporters give for a sensor they lack.
func (r Reading) set(name string, value float64) {
	var plausible bool
	switch name {
	case edgeTemp, junctionTemp, memoryTemp:
		plausible = value != 0 && value > -100*kilo && value < 200*kilo
	case powerAverage, powerInput, powerCap:
		plausible = value > 0 && value < 20_000*mega
	case coreClock, memoryClock: // an idle clock really is 0
		plausible = value >= 0 && value < 60_000*mega
	case coreBusy, memoryBusy:
		plausible = value >= 0 && value <= 100
	case vramTotal, gttTotal:
		plausible = value > 0 && value < 1<<50
	case energyUsed: // a card at 1 kW would take 30 years to reach the upper bound
		plausible = value > 0 && value < 1e18
	case controlCycles, processorHot, powerLimited, socketTooHot, regulatorsTooHot, memoryTooHot:
		plausible = value >= 0 && value < 1<<50 && value != math.MaxUint32
	default:
		plausible = value >= 0 && value < 1<<50
	}
	if plausible {
		r.Values[name] = value
	}
}

// throttleMasks says which bits of a driver's status word stand for each cause of a lowered clock.
type throttleMasks []struct {
	cause string
	bits  uint64
}

func (m throttleMasks) describe(status uint64) string {
	var causes []string
	for _, mask := range m {
		if status&mask.bits != 0 {
			causes = append(causes, mask.cause)
		}
	}
	return cmp.Or(strings.Join(causes, ","), "none")
}

var pciAddress = regexp.MustCompile(`^(?:([0-9a-f]{1,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])$`)

// canonicalAddress spells a PCI address as the kernel does, from lspci's or NVIDIA's spelling.
// Other text comes back as it is.
func canonicalAddress(text string) (address string, ok bool) {
	parts := pciAddress.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return text, false
	}
	domain, _ := strconv.ParseUint(parts[1], 16, 32) // 0 when left out
	return fmt.Sprintf("%04x:%s", domain, parts[2]), true
}
