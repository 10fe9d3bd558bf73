package record

// Hardware is the machine that the server ran on, as far as it is known.
type Hardware struct {
	Remote      bool     `json:"remote,omitempty"` // the server is elsewhere, so only an exporter can describe it
	CPU         string   `json:"cpu,omitempty"`
	Cores       int      `json:"cores,omitempty"` // hardware threads
	MemoryBytes int64    `json:"memory_bytes,omitempty"`
	Kernel      string   `json:"kernel,omitempty"`
	GPUs        []GPU    `json:"gpus"`
	Notes       []string `json:"notes,omitempty"` // why something was not sampled
}

// GPU is one sampled card.
type GPU struct {
	Address string            `json:"address"` // PCI address, or the exporter's name for it
	Vendor  string            `json:"vendor,omitempty"`
	Name    string            `json:"name,omitempty"`
	ID      string            `json:"id,omitempty"` // of the model, whatever its name: "1002:744c rev c8"; amdgpu only
	Driver  string            `json:"driver,omitempty"`
	Source  string            `json:"source"`           // what read it: amdgpu, nvidia-smi or an exporter
	Labels  map[string]string `json:"labels,omitempty"` // sensor name to its label, such as temp2_input: junction
}

// HostDevice is the Sample.Device of the server's process tree.
const HostDevice = "host"

// Sample is one reading of one device. A sensor that could not be read is absent.
type Sample struct {
	AtS    float64            `json:"at_s"` // since the pass began
	Round  int                `json:"round,omitempty"`
	Device string             `json:"device"`
	Values map[string]float64 `json:"values"`           // amdgpu's file names and raw units, whatever the source
	States map[string]string  `json:"states,omitempty"` // readings that are words, such as the performance level
}
