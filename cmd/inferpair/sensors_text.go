package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

// sensorsCell is one figure in a row of the text output.
type sensorsCell struct {
	sensor string
	format string
	scale  float64 // raw units in one shown
	label  string  // shown before the figure, unless the device has its own for a temperature
}

var sensorsRows = []struct {
	title string
	cells []sensorsCell
}{
	{"Temperature", []sensorsCell{
		{"temp1_input", "%.0f °C", 1e3, "edge"}, {"temp2_input", "%.0f °C", 1e3, "junction"},
		{"temp3_input", "%.0f °C", 1e3, "mem"},
	}},
	{"Clock", []sensorsCell{{"freq1_input", "%.0f MHz", 1e6, "core"}, {"freq2_input", "%.0f MHz", 1e6, "memory"}}},
	{"Power", []sensorsCell{
		{"power1_average", "%.1f W", 1e6, "average"}, {"power1_input", "%.1f W", 1e6, "now"},
		{"power1_cap", "%.0f W", 1e6, "cap"},
	}},
	{"Energy counter", []sensorsCell{{"energy1_input", "%.1f kJ", 1e9, ""}}},
	{"VRAM", []sensorsCell{
		{"mem_info_vram_used", "%.2f GiB", 1 << 30, "used"}, {"mem_info_vram_total", "%.2f GiB", 1 << 30, "total"},
	}},
	{"GTT", []sensorsCell{
		{"mem_info_gtt_used", "%.2f GiB", 1 << 30, "used"}, {"mem_info_gtt_total", "%.2f GiB", 1 << 30, "total"},
	}},
	{"Busy", []sensorsCell{{"gpu_busy_percent", "%.0f%%", 1, "core"}, {"mem_busy_percent", "%.0f%%", 1, "memory"}}},
	{"Fan", []sensorsCell{{"fan1_input", "%.0f RPM", 1, ""}, {"fan_percent", "%.0f%%", 1, ""}}},
	{"Voltage", []sensorsCell{{"in0_input", "%.3f V", 1e3, ""}}},
}

func (v sensorsView) text() string {
	var lines []string
	if machine := v.machine(); machine != "" {
		lines = append(lines, "Machine: "+machine)
	}
	for _, gpu := range v.GPUs {
		if len(lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, fmt.Sprintf("GPU %s: %s (%s)", gpu.Address,
			joinFilled(" ", gpu.Vendor, strings.TrimPrefix(gpu.Name, gpu.Vendor+" ")),
			joinFilled(", ", "driver "+gpu.Driver, "read from "+gpu.Source)))
		if at := slices.IndexFunc(v.Readings, func(r sensorsReading) bool { return r.Device == gpu.Address }); at >= 0 {
			lines = append(lines, v.Readings[at].rows(gpu)...)
		} else {
			lines = append(lines, "  no sensor answered")
		}
	}
	for _, note := range v.Notes {
		lines = append(lines, "Note: "+note)
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(escapeControls(line) + "\n")
	}
	return text.String()
}

func (v sensorsView) machine() string {
	parts := []string{v.CPU}
	if v.Cores > 0 {
		parts = append(parts, fmt.Sprintf("%d CPU threads", v.Cores))
	}
	if v.MemoryBytes > 0 {
		parts = append(parts, fmt.Sprintf("%.1f GiB of memory", float64(v.MemoryBytes)/(1<<30)))
	}
	if v.Kernel != "" {
		parts = append(parts, "kernel "+v.Kernel)
	}
	return joinFilled(", ", parts...)
}

func (r sensorsReading) rows(gpu record.GPU) []string {
	var lines []string
	add := func(title, content string) {
		if content != "" {
			lines = append(lines, fmt.Sprintf("  %-18s %s", title, content))
		}
	}
	for _, row := range sensorsRows {
		var figures []string
		for _, cell := range row.cells {
			if value, ok := r.Values[cell.sensor]; ok {
				if strings.HasPrefix(cell.sensor, "temp") {
					cell.label = cmp.Or(gpu.Labels[cell.sensor], cell.label)
				}
				figures = append(figures, joinFilled(" ", cell.label, fmt.Sprintf(cell.format, value/cell.scale)))
			}
		}
		add(row.title, strings.Join(figures, ", "))
	}
	add("Performance level", r.States["power_dpm_force_performance_level"])
	add("Throttled by", r.States["throttle"])
	return lines
}

func joinFilled(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// escapeControls keeps a device's or exporter's text from moving the cursor or forging a line.
func escapeControls(line string) string {
	var escaped strings.Builder
	for _, char := range line {
		if strconv.IsPrint(char) {
			escaped.WriteRune(char)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(char), "'"))
		}
	}
	return escaped.String()
}
