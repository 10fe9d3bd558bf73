package telemetry

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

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

func nodeGPU(chip string) record.GPU {
	if parts := chipAddress.FindStringSubmatch(chip); parts != nil {
		chip = parts[1] + "." + parts[2]
	}
	return record.GPU{
		Address: chip, Vendor: "AMD", Driver: "amdgpu", Source: "node_exporter", Labels: map[string]string{},
	}
}

func translateNode(metrics page) *scrape {
	has := func(name string) bool { return len(metrics[name]) > 0 }
	if !has("node_exporter_build_info") && !has("node_hwmon_chip_names") && !has("node_drm_card_info") {
		return nil
	}
	s := newScrape()
	chips := map[string]record.GPU{}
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
func (s *scrape) addNodeCards(metrics page, chips map[string]record.GPU) {
	cards := map[string]record.GPU{}
	// A card of another driver is listed too, with zeros.
	hasMemory := map[string]bool{}
	for _, row := range metrics["node_drm_memory_vram_used_bytes"] {
		hasMemory[row.labels["card"]] = row.value > 0
	}
	var infos []series
	for _, row := range metrics["node_drm_card_info"] {
		if hasMemory[row.labels["card"]] || row.labels["power_performance_level"] != "" {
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
