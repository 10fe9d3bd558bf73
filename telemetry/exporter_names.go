package telemetry

import (
	"cmp"
	"math"
	"regexp"
	"strings"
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
}

// amdPrefix finds what the exporter was configured to put before its names, such as "amd_".
func amdPrefix(metrics page) (prefix string, ok bool) {
	for name, rows := range metrics {
		for known := range amdMetrics {
			if before, found := strings.CutSuffix(name, known); found && rows[0].labels["gpu_id"] != "" && (!ok || len(before) < len(prefix)) {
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
		return s.reading(GPU{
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
}

func translateDCGM(metrics page) *scrape {
	s := newScrape()
	readingOf := func(row series) Reading {
		s.hosts[cmp.Or(row.labels["Hostname"], row.labels["hostname"])] = true
		address, ok := canonicalAddress(row.labels["pci_bus_id"])
		if !ok {
			address = "gpu" + row.labels["gpu"]
		}
		return s.reading(GPU{
			Address: address, Vendor: "NVIDIA", Name: row.labels["modelName"],
			Driver: strings.TrimSpace("nvidia " + row.labels["DCGM_FI_DRIVER_VERSION"]), Source: "DCGM exporter", Labels: nvidiaLabels(),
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
	for _, row := range append(metrics["DCGM_FI_DEV_CLOCK_THROTTLE_REASONS"], metrics["DCGM_FI_DEV_CLOCKS_EVENT_REASONS"]...) {
		if row.value >= 0 && row.value < 1<<32 {
			readingOf(row).States[throttle] = nvidiaThrottle.describe(uint64(row.value))
		}
	}
	if len(s.gpus) == 0 {
		return nil
	}
	s.machine.Notes = []string{"DCGM exporter renews its figures every 30 s unless started with a shorter " +
		"--collect-interval; energy and peaks of runs shorter than that interval are not reliable"}
	return s
}

// nodeHwmon is keyed by metric and sensor. Clocks go by their label, the rest by their number.
var nodeHwmon = map[[2]string]conversion{
	{"node_hwmon_temp_celsius", "temp1"}:        {edgeTemp, kilo},
	{"node_hwmon_temp_celsius", "temp2"}:        {junctionTemp, kilo},
	{"node_hwmon_temp_celsius", "temp3"}:        {memoryTemp, kilo},
	{"node_hwmon_freq_freq_mhz", "sclk"}:        {coreClock, mega},
	{"node_hwmon_freq_freq_mhz", "mclk"}:        {memoryClock, mega},
	{"node_hwmon_power_average_watt", "power1"}: {powerAverage, mega},
	{"node_hwmon_power_watt", "power1"}:         {powerInput, mega},
	{"node_hwmon_power_cap_watt", "power1"}:     {powerCap, mega},
	{"node_hwmon_fan_rpm", "fan1"}:              {fanSpeed, 1},
	{"node_hwmon_in_volts", "in0"}:              {coreVoltage, kilo},
}

var nodeDRM = map[string]conversion{
	"node_drm_gpu_busy_percent":       {coreBusy, 1},
	"node_drm_memory_vram_used_bytes": {vramUsed, 1},
	"node_drm_memory_vram_size_bytes": {vramTotal, 1},
	"node_drm_memory_gtt_used_bytes":  {gttUsed, 1},
	"node_drm_memory_gtt_size_bytes":  {gttTotal, 1},
}

// chipAddress ends a chip's name, which is its parent's and its own with _ for each dot.
var chipAddress = regexp.MustCompile(`([0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2})_([0-7])$`)

func nodeGPU(chip string) GPU {
	if parts := chipAddress.FindStringSubmatch(chip); parts != nil {
		chip = parts[1] + "." + parts[2]
	}
	return GPU{Address: chip, Vendor: "AMD", Driver: "amdgpu", Source: "node_exporter", Labels: map[string]string{}}
}

func translateNode(metrics page) *scrape {
	if len(metrics["node_exporter_build_info"])+len(metrics["node_hwmon_chip_names"])+len(metrics["node_drm_card_info"]) == 0 {
		return nil
	}
	s := newScrape()
	chips := map[string]GPU{}
	for _, row := range metrics["node_hwmon_chip_names"] {
		if row.labels["chip_name"] == "amdgpu" {
			chips[row.labels["chip"]] = nodeGPU(row.labels["chip"])
		}
	}
	for key, convert := range nodeHwmon {
		for _, row := range metrics[key[0]] {
			if gpu, ok := chips[row.labels["chip"]]; ok && row.labels["sensor"] == key[1] {
				convert.apply(s.reading(gpu), row)
			}
		}
	}
	for _, row := range metrics["node_hwmon_sensor_label"] {
		if gpu, ok := chips[row.labels["chip"]]; ok && strings.HasPrefix(row.labels["sensor"], "temp") {
			gpu.Labels[row.labels["sensor"]+"_input"] = row.labels["label"]
		}
	}
	s.addNodeCards(metrics, chips)
	s.describeNode(metrics)
	return s
}

// addNodeCards adds the drm collector's figures. Older versions do not say which chip a card is.
func (s *scrape) addNodeCards(metrics page, chips map[string]GPU) {
	cards := map[string]GPU{}
	var infos []series
	for _, row := range metrics["node_drm_card_info"] {
		if row.labels["card"] != "" { // a card of another driver has a row of blanks
			infos = append(infos, row)
		}
	}
	var unmatched bool
	for _, row := range infos {
		gpu := nodeGPU(cmp.Or(row.labels["chip"], row.labels["card"]))
		if row.labels["chip"] == "" && len(infos) == 1 && len(chips) == 1 {
			for _, only := range chips {
				gpu = only
			}
		} else if row.labels["chip"] == "" {
			unmatched = len(chips) > 0
		}
		cards[row.labels["card"]] = gpu
		if level := trim(row.labels["power_performance_level"]); level != "" {
			s.reading(gpu).States[performanceLevel] = level
		}
	}
	for name, convert := range nodeDRM {
		for _, row := range metrics[name] {
			if gpu, ok := cards[row.labels["card"]]; ok {
				convert.apply(s.reading(gpu), row)
			}
		}
	}
	s.dropUnsizedMemory()
	if unmatched {
		s.machine.Notes = append(s.machine.Notes, "this node_exporter does not say which card has which address, "+
			"so each GPU is listed twice: by address for its sensors, and by card for its memory")
	} else if len(cards) == 0 && len(chips) > 0 {
		s.machine.Notes = append(s.machine.Notes, "no VRAM figures: start node_exporter with --collector.drm")
	}
}

func (s *scrape) describeNode(metrics page) {
	for _, row := range metrics["node_uname_info"] {
		s.machine.Kernel = row.labels["release"]
		s.hosts[row.labels["nodename"]] = true
	}
	for _, row := range metrics["node_memory_MemTotal_bytes"] {
		if row.value > 0 && row.value < 1<<60 {
			s.machine.MemoryBytes = int64(row.value)
		}
	}
	for _, row := range metrics["node_cpu_seconds_total"] {
		if row.labels["mode"] == "idle" {
			s.machine.Cores++
		}
	}
}
