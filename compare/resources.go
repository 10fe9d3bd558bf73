package compare

import "github.com/inferpair/inferpair/compare/internal/resources"

// Resources is what the sensors showed during a setting's timed runs.
type Resources struct {
	PeakVRAMBytes         *float64 `json:"peak_sampled_vram_bytes"` // all GPUs together
	PeakGTTBytes          *float64 `json:"peak_sampled_gtt_bytes"`
	PeakProcessVRAMBytes  *float64 `json:"peak_process_vram_bytes"`
	PeakHostMemoryBytes   *float64 `json:"peak_host_memory_bytes"` // resident, the server's process tree
	HostCPUS              *float64 `json:"host_cpu_s"`
	EnergyJ               *float64 `json:"energy_j"`
	EnergyJPerOutputToken *float64 `json:"energy_j_per_output_token"`
	TelemetrySamples      int      `json:"telemetry_samples"`
	// Telemetry is keyed by amdgpu's file names, in its raw units, over all GPUs.
	Telemetry map[string]*Distribution `json:"telemetry"`
	GPUs      map[string]*GPUUse       `json:"gpus,omitempty"` // by address

	// Timeline has at most a few hundred points a series, with the runs laid end to end.
	Timeline []Series `json:"-"`
}

// GPUUse is one card's share of Resources.
type GPUUse struct {
	PeakVRAMBytes *float64                 `json:"peak_sampled_vram_bytes"`
	EnergyJ       *float64                 `json:"energy_j"`
	Telemetry     map[string]*Distribution `json:"telemetry"`
}

// Series is one quantity over time, in units fit to show.
type Series struct {
	Name   string // "VRAM", "Power", "Core clock", "Temperature" or "Host memory"
	Unit   string // "GiB", "W", "MHz" or "°C"
	AtS    []float64
	Values []float64
}

// Memory is a side's VRAM over the whole capture.
type Memory struct {
	IdleVRAMBytes   *float64 `json:"idle_vram_bytes"`
	LoadedVRAMBytes *float64 `json:"loaded_vram_bytes"`
	PeakVRAMBytes   *float64 `json:"peak_vram_bytes"`
}

func newResources(runs []resources.Run) Resources {
	use := resources.Measure(runs)
	out := Resources{
		PeakVRAMBytes: use.PeakVRAMBytes, PeakGTTBytes: use.PeakGTTBytes,
		PeakProcessVRAMBytes: use.PeakProcessVRAMBytes,
		PeakHostMemoryBytes:  use.PeakHostMemoryBytes, HostCPUS: use.HostCPUS,
		EnergyJ: use.EnergyJ, EnergyJPerOutputToken: use.EnergyJPerOutputToken,
		TelemetrySamples: use.TelemetrySamples, Telemetry: use.Telemetry,
	}
	for address, gpu := range use.GPUs {
		if out.GPUs == nil {
			out.GPUs = map[string]*GPUUse{}
		}
		out.GPUs[address] = (*GPUUse)(gpu)
	}
	for _, series := range use.Timeline {
		out.Timeline = append(out.Timeline, Series(series))
	}
	return out
}
