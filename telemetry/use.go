package telemetry

import "context"

// Use is how much of the machine is taken at one moment.
type Use struct {
	Cards map[string]CardUse // those that give their VRAM, by address
	// CPUS and ResidentBytes are of the server's processes. They and AvailableBytes, the memory that the machine has
	// left, are 0 unless SeesProcesses.
	CPUS, ResidentBytes, AvailableBytes float64
	SeesProcesses                       bool
}

// CardUse is one GPU's part of that.
type CardUse struct {
	UsedBytes, FreeBytes float64
	BusyPercent          float64 // 0 if the card does not tell
	TellsOwners          bool    // the server's share of UsedBytes is known
}

// Use takes a new reading, waiting a few seconds at most.
func (m *Monitor) Use(ctx context.Context) Use {
	use := Use{Cards: map[string]CardUse{}}
	readings, _ := m.readNow(ctx)
	for _, reading := range readings {
		m.watcher.latest().addUse(reading)
		if used, read := reading.Values[vramUsed]; read {
			use.Cards[reading.Device] = CardUse{
				UsedBytes: used, FreeBytes: max(reading.Values[vramTotal]-used, 0),
				BusyPercent: reading.Values[coreBusy], TellsOwners: reading.Values[processVRAM] > 0,
			}
		}
	}
	if m.watcher == nil {
		return use
	}
	memory, err := m.watcher.proc.Meminfo()
	if host := m.watcher.read(ctx); len(host) > 0 && err == nil && memory.MemAvailableBytes != nil {
		use.CPUS, use.ResidentBytes = host[0].Values[hostCPU], host[0].Values[hostMemory]
		use.AvailableBytes, use.SeesProcesses = float64(*memory.MemAvailableBytes), true
	}
	return use
}
