package telemetry

import (
	"cmp"
	"math"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

// conversion gives an exporter's metric its name and unit in a Reading.
type conversion struct {
	name  string
	scale float64
}

func (c conversion) apply(reading Reading, row series) {
	reading.set(c.name, math.Round(row.value*c.scale))
}

// AMD Device Metrics Exporter documents memory in MB, and means MiB: a 192 GiB card shows 196592.
var amdMetrics = map[string]conversion{
	"gpu_edge_temperature":      {edgeTemp, kilo},
	"gpu_junction_temperature":  {junctionTemp, kilo},
	"gpu_memory_temperature":    {memoryTemp, kilo},
	"gpu_average_package_power": {powerAverage, mega},
	"gpu_package_power":         {powerInput, mega},
	"gpu_gfx_activity":          {coreBusy, 1},
	"gpu_umc_activity":          {memoryBusy, 1},
	"gpu_used_vram":             {vramUsed, mebi},
	"gpu_total_vram":            {vramTotal, mebi},
	"gpu_used_gtt":              {gttUsed, mebi},
	"gpu_total_gtt":             {gttTotal, mebi},
	"gpu_energy_consumed":       {energyUsed, 1},

	"gpu_violation_current_accumulated_counter":          {controlCycles, 1},
	"gpu_violation_processor_hot_residency_accumulated":  {processorHot, 1},
	"gpu_violation_ppt_residency_accumulated":            {powerLimited, 1},
	"gpu_violation_socket_thermal_residency_accumulated": {socketTooHot, 1},
	"gpu_violation_vr_thermal_residency_accumulated":     {regulatorsTooHot, 1},
	"gpu_violation_hbm_thermal_residency_accumulated":    {memoryTooHot, 1},
}

// amdPrefix finds what the exporter was configured to put before its names, such as "amd_".
func amdPrefix(metrics page) (prefix string, ok bool) {
	for name, rows := range metrics {
		for known := range amdMetrics {
			before, found := strings.CutSuffix(name, known)
			if found && rows[0].labels["gpu_id"] != "" && (!ok || len(before) < len(prefix)) {
				prefix, ok = before, true
			}
		}
	}
	return prefix, ok
}

func translateAMD(metrics page) *scrape {
	prefix, ok := amdPrefix(metrics)
	if !ok {
		return nil
	}
	s := newScrape()
	readingOf := func(row series) Reading {
		s.hosts[row.labels["hostname"]] = true
		return s.reading(record.GPU{
			Address: "gpu" + row.labels["gpu_id"], Vendor: "AMD", Name: row.labels["card_model"],
			Driver: strings.TrimSpace("amdgpu " + row.labels["driver_version"]), Source: "AMD Device Metrics Exporter",
			Labels: map[string]string{edgeTemp: "edge", junctionTemp: "junction", memoryTemp: "mem"},
		})
	}
	for name, convert := range amdMetrics {
		for _, row := range metrics[prefix+name] {
			convert.apply(readingOf(row), row)
		}
	}
	clocks := map[string]string{"system": coreClock, "memory": memoryClock}
	for _, row := range metrics[prefix+"gpu_clock"] {
		// There is a row for each die, and 0 for one that is absent.
		name := clocks[strings.TrimPrefix(strings.ToLower(row.labels["clock_type"]), "gpu_clock_type_")]
		if reading := readingOf(row); name != "" && row.value*mega > reading.Values[name] {
			conversion{name, mega}.apply(reading, row)
		}
	}
	for _, row := range metrics[prefix+"gpu_power_usage"] {
		reading := readingOf(row)
		if reading.Values[powerAverage]+reading.Values[powerInput] == 0 { // a virtual machine has only this one
			conversion{powerInput, mega}.apply(reading, row)
		}
	}
	s.dropUnsizedMemory()
	s.caches = true
	s.machine.Notes = []string{"AMD Device Metrics Exporter repeats a reading for 15 s unless it is started with " +
		"AMD_GPU_GET_CACHE_TTL=0s, which older versions lack; only readings that it takes during a run are counted"}
	return s
}

// dropUnsizedMemory removes a use of 0 that has no size beside it: exporters write 0 for a file they cannot read.
func (s *scrape) dropUnsizedMemory() {
	for _, reading := range s.readings {
		for used, total := range map[string]string{vramUsed: vramTotal, gttUsed: gttTotal} {
			if reading.Values[used]+reading.Values[total] == 0 {
				delete(reading.Values, used)
			}
		}
	}
}

var dcgmMetrics = map[string]conversion{
	"DCGM_FI_DEV_GPU_TEMP":             {edgeTemp, kilo},
	"DCGM_FI_DEV_MEMORY_TEMP":          {memoryTemp, kilo},
	"DCGM_FI_DEV_SM_CLOCK":             {coreClock, mega},
	"DCGM_FI_DEV_MEM_CLOCK":            {memoryClock, mega},
	"DCGM_FI_DEV_POWER_USAGE":          {powerAverage, mega},
	"DCGM_FI_DEV_ENFORCED_POWER_LIMIT": {powerCap, mega},
	"DCGM_FI_DEV_GPU_UTIL":             {coreBusy, 1},
	"DCGM_FI_DEV_MEM_COPY_UTIL":        {memoryBusy, 1},
	"DCGM_FI_DEV_FAN_SPEED":            {fanPercent, 1},

	"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION": {energyUsed, kilo}, // mJ
}

func translateDCGM(metrics page) *scrape {
	s := newScrape()
	readingOf := func(row series) Reading {
		s.hosts[cmp.Or(row.labels["Hostname"], row.labels["hostname"])] = true
		address, ok := canonicalAddress(row.labels["pci_bus_id"])
		if !ok {
			address = "gpu" + row.labels["gpu"]
		}
		return s.reading(record.GPU{
			Address: address, Vendor: "NVIDIA", Name: row.labels["modelName"],
			Driver: strings.TrimSpace("nvidia " + row.labels["DCGM_FI_DRIVER_VERSION"]),
			Source: "DCGM exporter", Labels: nvidiaLabels(),
		})
	}
	for name, convert := range dcgmMetrics {
		for _, row := range metrics[name] {
			convert.apply(readingOf(row), row)
		}
	}
	// Each MIG instance has its own memory, while a card that pods share repeats one figure for each pod.
	addMemory := func(name, metric string) {
		counted := map[[2]string]bool{}
		for _, row := range metrics[metric] {
			reading := readingOf(row)
			if instance := [2]string{reading.Device, row.labels["GPU_I_ID"]}; !counted[instance] {
				counted[instance] = true
				reading.set(name, reading.Values[name]+row.value*mebi)
			}
		}
	}
	addMemory(vramUsed, "DCGM_FI_DEV_FB_USED")
	if len(metrics["DCGM_FI_DEV_FB_FREE"]) > 0 {
		for _, part := range []string{"USED", "FREE", "RESERVED"} {
			addMemory(vramTotal, "DCGM_FI_DEV_FB_"+part)
		}
	}
	reasons := append(metrics["DCGM_FI_DEV_CLOCK_THROTTLE_REASONS"], metrics["DCGM_FI_DEV_CLOCKS_EVENT_REASONS"]...)
	for _, row := range reasons {
		if row.value >= 0 && row.value < 1<<32 {
			readingOf(row).States[throttle] = nvidiaThrottle.describe(uint64(row.value))
		}
	}
	if len(s.gpus) == 0 {
		return nil
	}
	s.caches = true
	s.machine.Notes = []string{"DCGM exporter repeats a reading for 30 s unless it is started with a shorter " +
		"--collect-interval, such as 200 (ms); only readings that it takes during a run are counted"}
	return s
}
