package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/result"
)

// sensor gives one of amdgpu's file names, which every source uses, a name and an ordinary unit.
type sensor struct {
	file     string
	name     string
	unit     unit
	headline bool // it has a row in the main table
}

var (
	celsius   = unit{symbol: "°C", per: 1e3, digits: 3}
	watts     = unit{symbol: "W", per: 1e6, digits: 3}
	megahertz = unit{symbol: "MHz", per: 1e6, digits: 3}
	percent   = unit{symbol: "%", per: 1}
)

var knownSensors = []sensor{
	{"power1_average", "power", watts, true},
	{"power1_input", "power, instant", watts, true},
	{"power1_cap", "power cap", watts, false},
	{"freq1_input", "core clock", megahertz, true},
	{"freq2_input", "memory clock", megahertz, true},
	{"temp1_input", "edge temperature", celsius, true},
	{"temp2_input", "junction temperature", celsius, true},
	{"temp3_input", "memory temperature", celsius, true},
	{"throttle_power_percent", "time held back by the power limit", percent, false},
	{"throttle_thermal_percent", "time held back by heat", percent, false},
	{"throttle_hardware_percent", "time in a hardware slowdown", percent, false},
	{"gpu_busy_percent", "GPU busy", percent, false},
	{"mem_busy_percent", "memory busy", percent, false},
	{"fan1_input", "fan", unit{symbol: "RPM", per: 1}, false},
	{"in0_input", "voltage", unit{symbol: "mV", per: 1}, false},
	{"mem_info_vram_used", "VRAM used", gibibytes, false},
	{"mem_info_vram_total", "VRAM total", gibibytes, false},
	{"mem_info_gtt_used", "GTT used", gibibytes, false},
	{"mem_info_gtt_total", "GTT total", gibibytes, false},
}

// sampledSensors lists the sensors that any setting has, the known ones first.
func (v Variant) sampledSensors() []sensor {
	files := map[string]*result.Distribution{}
	for _, side := range v.settings() {
		maps.Copy(files, side.setting.Telemetry)
	}
	var sampled []sensor
	for _, known := range knownSensors {
		if _, has := files[known.file]; has {
			if label := v.temperatureLabel(known.file); label != "" {
				known.name = label + " temperature"
			}
			sampled = append(sampled, known)
			delete(files, known.file)
		}
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		other := sensor{file: file, name: words(file), unit: counted}
		if strings.HasSuffix(file, "_bytes") {
			other.name, other.unit = words(strings.TrimSuffix(file, "_bytes")), gibibytes
		}
		sampled = append(sampled, other)
	}
	return sampled
}

// temperatureLabel is the driver's own name for a temperature sensor, if it has one.
func (v Variant) temperatureLabel(file string) string {
	for _, side := range v.sides() {
		for _, gpu := range orZero(side.Hardware).GPUs {
			if label := gpu.Labels[file]; label != "" && label != "mem" && strings.HasPrefix(file, "temp") {
				return label
			}
		}
	}
	return ""
}

func (v Variant) sensors(rank rank) section {
	grid := distributionTable("sensor")
	sampled := v.sampledSensors()
	for _, side := range v.settings() {
		add := func(prefix string, readings map[string]*result.Distribution) {
			for _, sensor := range sampled {
				v.addDistribution(grid, side, prefix+sensor.name, sensor.unit, readings[sensor.file])
			}
		}
		add("", side.setting.Telemetry)
		if len(side.setting.GPUs) > 1 {
			for _, address := range slices.Sorted(maps.Keys(side.setting.GPUs)) {
				add(address+" ", orZero(side.setting.GPUs[address]).Telemetry)
			}
		}
	}
	return distributionSection("Sensors", rank, grid)
}

func (v Variant) counters(rank rank) section {
	var names []string
	for _, side := range v.settings() {
		names = slices.AppendSeq(names, maps.Keys(side.setting.Counters))
	}
	slices.Sort(names)
	measures := each(slices.Compact(names), func(name string) measure {
		return v.valueRow(words(name), counted, func(s *result.Setting) *float64 { return lookUp(s.Counters, name) })
	})
	return section{Title: "Server counters", rank: rank}.byLevel("", v.Result.Cells, measures)
}

func lookUp(values map[string]float64, key string) *float64 {
	if value, ok := values[key]; ok {
		return &value
	}
	return nil
}
