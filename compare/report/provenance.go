package report

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

// tested lists the servers that a result rests on, its reference included.
func (v Variant) tested() []*result.Side {
	if v.Result.Reference != nil {
		return append(v.sides(), v.Result.Reference)
	}
	return v.sides()
}

// bySide is a table with a column per server. Each of a server's facts is a name and then the lines of its value, with
// the same names for every server. A fact that no server has is left out, and one that some lack reads as missing.
func bySide(sides []*result.Side, factsOf func(*result.Side) [][]string, missing cell) *table {
	grid := &table{Head: []string{""}, keys: 1}
	for _, side := range sides {
		grid.Head = append(grid.Head, side.Label)
	}
	columns := each(sides, factsOf)
	for i, heading := range factsOf(&result.Side{}) {
		cells, known := []cell{lines(heading[0])}, false
		for _, facts := range columns {
			if value := lines(facts[i][1:]...); value.measured() {
				cells, known = append(cells, value), true
			} else {
				cells = append(cells, missing)
			}
		}
		if known {
			grid.addCells(cells...)
		}
	}
	return grid
}

// provenance says exactly what was tested and when, for a report that is kept.
func provenance(rank rank, sides []*result.Side) section {
	whole := section{Title: "What was tested", rank: rank, verbatim: true}
	whole.Table = bySide(sides, identityFacts, toned(faint, "unknown"))
	whole.Table.splits = true
	for _, side := range sides {
		server := orZero(side.Server)
		if command := cmp.Or(server.Command, server.FoundCommand); command != "" {
			whole.Lines = append(append(whole.Lines, "# "+side.Label), strings.Split(command, "\n")...)
		}
		if orZero(server.ProgramDigest).Sampled || orZero(server.ModelDigest).Sampled {
			whole.Notes = []string{"A sampled digest covers the size and evenly spread blocks of each large file. " +
				"It is not what sha256sum prints, and it can miss a small change."}
		}
	}
	return whole
}

func identityFacts(side *result.Side) [][]string {
	drivers := each(orZero(side.Hardware).GPUs, func(gpu record.GPU) string { return gpu.Driver })
	return [][]string{
		{"captured", side.Captured, named("by inferpair", side.ToolVersion)},
		{"build", buildOf(side)},
		append([]string{"GPU driver"}, distinct(drivers)...),
		append([]string{"program digest"}, digestLines(orZero(side.Server).ProgramDigest)...),
		append([]string{"model digest"}, digestLines(orZero(side.Server).ModelDigest)...),
	}
}

func buildOf(side *result.Side) string {
	return joinKnown(" ", orZero(side.Server).Dialect, orZero(side.Server).Version)
}

// digestLines calls a sum SHA-256 only where sha256sum would print it.
func digestLines(digest *record.Digest) []string {
	if digest == nil || len(digest.Files) == 0 {
		return nil
	}
	var bytes int64
	for _, file := range digest.Files {
		bytes += file.Bytes
	}
	kind, files := "SHA-256", filepath.Base(digest.Files[0].Path)
	if len(digest.Files) > 1 {
		kind, files = "combined", files+" and "+prose.Plural(len(digest.Files)-1, "more file")
	}
	if digest.Sampled {
		kind = "sampled"
	}
	return []string{kind + " " + digest.Sum, files + ", " + humanize.IBytes(uint64(bytes))}
}

func (v Variant) servers(rank rank) section {
	return section{Title: "Server and machine", rank: rank, Table: bySide(v.sides(), serverFacts, cell{})}
}

func serverFacts(side *result.Side) [][]string {
	server, hardware, workload := orZero(side.Server), orZero(side.Hardware), orZero(side.Workload)
	positive := func(value int64) *float64 {
		if value <= 0 {
			return nil
		}
		return new(float64(value))
	}
	gpus := each(hardware.GPUs, func(gpu record.GPU) string {
		return joinKnown(", ", gpu.Name, gpu.Address, named("driver", gpu.Driver))
	})
	return [][]string{
		{"server", buildOf(side)},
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

func loadSpread(load *result.Distribution) string {
	if load.N < 2 {
		return ""
	}
	return joinKnown(" ", named("deviation", seconds.of(load.Stdev)), "over "+prose.Plural(load.N, "start"))
}
