package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/prose"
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
	files := map[string]bool{}
	for _, side := range v.settings() {
		for file := range side.setting.Telemetry {
			files[file] = true
		}
	}
	var sampled []sensor
	for _, known := range knownSensors {
		if files[known.file] {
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
		add := func(prefix string, readings map[string]*compare.Distribution) {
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
	var measures []measure
	for _, name := range slices.Compact(names) {
		measures = append(measures, measure{name: words(name), value: func(level *compare.Cell) cell {
			stock, patched := lookUp(orZero(level.Stock).Counters, name), lookUp(orZero(level.Patched).Counters, name)
			if v.Result.Patched == nil {
				return lines(counted.of(stock))
			}
			return lines(counted.pair(stock, patched))
		}})
	}
	counters := levelSection("Server counters", "", v.Result.Cells, measures)
	counters.Rank = rank
	return counters
}

func lookUp(values map[string]float64, key string) *float64 {
	if value, ok := values[key]; ok {
		return &value
	}
	return nil
}

func (v Variant) servers(rank rank) section {
	grid := &table{Head: []string{""}, Keys: 1}
	for _, side := range v.sides() {
		grid.Head = append(grid.Head, side.Label)
	}
	for i, first := range serverFacts(v.Result.Stock) {
		values := []string{first[1]}
		if v.Result.Patched != nil {
			values = append(values, serverFacts(v.Result.Patched)[i][1])
		}
		if cmp.Or(values...) != "" {
			grid.add(append([]string{first[0]}, values...)...)
		}
	}
	return section{Title: "Server and machine", Rank: rank, Table: grid}
}

// serverFacts are names with their values, the same names for every side.
func serverFacts(side *compare.Side) [][2]string {
	server, hardware, workload := orZero(side.Server), orZero(side.Hardware), orZero(side.Workload)
	positive := func(value int64) *float64 {
		if value <= 0 {
			return nil
		}
		return new(float64(value))
	}
	var gpus []string
	for _, gpu := range hardware.GPUs {
		gpus = append(gpus, joinKnown(", ", gpu.Name, gpu.Address, named("driver", gpu.Driver)))
	}
	return [][2]string{
		{"server", joinKnown(" ", server.Dialect, server.Version)},
		{"model", server.Model},
		{"URL", server.URL},
		{"context limit", tokens.of(positive(int64(server.ContextLimit)))},
		{"slots", counted.of(positive(int64(server.Slots)))},
		{"load time", joinKnown(", ", seconds.of(meanOf(side.LoadS)), loadSpread(orZero(side.LoadS)))},
		{"VRAM before the start", gibibytes.of(side.Memory.IdleVRAMBytes)},
		{"VRAM when loaded", gibibytes.of(side.Memory.LoadedVRAMBytes)},
		{"VRAM at its peak", gibibytes.of(side.Memory.PeakVRAMBytes)},
		{"GPUs", strings.Join(gpus, "; ")},
		{"CPU", joinKnown(", ", hardware.CPU, unit{symbol: "cores", per: 1}.of(positive(int64(hardware.Cores))))},
		{"memory", gibibytes.of(positive(hardware.MemoryBytes))},
		{"kernel", hardware.Kernel},
		{"API", string(workload.API)},
		{"runs", counted.of(positive(int64(orZero(side.Schedule).Runs)))},
		{"workload fingerprint", clip(workload.Fingerprint, 16)},
	}
}

func loadSpread(load *compare.Distribution) string {
	if load.N < 2 {
		return ""
	}
	return joinKnown(" ", named("deviation", seconds.of(load.Stdev)), "over "+prose.Plural(load.N, "start"))
}
