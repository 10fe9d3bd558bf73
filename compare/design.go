package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/threshold"
)

func designOf(stock, patched *record.Capture) Design {
	a, b := stock.Schedule, patched.Schedule
	design := Design{Paired: a.Pairing != "" && a.Pairing == b.Pairing, Unit: "run", Looks: max(a.Looks, b.Looks, 1)}
	design.NotJudged = cmp.Or(a.IgnoreSpeed, b.IgnoreSpeed)
	if a.Managed || b.Managed {
		design.Unit = "start"
	}
	design.Allowance = hasFewUnits(stock) || hasFewUnits(patched)
	design.addCost(stock)
	design.addCost(patched)
	stockHas, patchedHas := machine(stock.Hardware), machine(namedAsIn(stock.Hardware, patched.Hardware))
	if stockHas != patchedHas && !shareCards(stock.Hardware, patched.Hardware) {
		design.NotJudged = fmt.Sprintf("the sides ran on different hardware (%s against %s)", stockHas, patchedHas)
	}
	return design
}

// hasFewUnits says that a capture's own sampling units are too few to give an interval that is of any use.
func hasFewUnits(capture *record.Capture) bool {
	if !capture.Schedule.Managed {
		return capture.Schedule.Runs == 1
	}
	starts := map[int]bool{}
	for _, pass := range capture.Passes {
		if pass.View == record.Timed {
			starts[pass.Start] = true
		}
	}
	return len(starts) < threshold.LeastStarts
}

// addCost adds what one side took.
func (d *Design) addCost(capture *record.Capture) {
	for _, start := range capture.Starts {
		if start.LoadS != nil {
			d.UnitS += *start.LoadS / float64(len(capture.Starts))
		}
	}
	for _, pass := range capture.Passes {
		if pass.View == record.Timed && !capture.Workload.OnlyForNumerics(pass.Phase) {
			d.UnitS += pass.WallS / float64(capture.Schedule.Runs)
		} else {
			d.UntimedS += pass.WallS
		}
	}
}

// shareCards says that two sides were on one kind of machine, with the same card at hand. A server that used no GPU
// lists every card of its machine, so the lists differ when a patch falls back to the CPU. Its speed must still be
// judged, as must that of a server whose machine has lost its only card, as it does with a broken driver.
func shareCards(stock, patched record.Hardware) bool {
	if stock.Remote || patched.Remote || stock.CPU != patched.CPU || stock.Cores != patched.Cores {
		return false
	}
	within := func(some, all []record.GPU) bool {
		return !slices.ContainsFunc(some, func(ours record.GPU) bool {
			return !slices.ContainsFunc(all, func(theirs record.GPU) bool {
				return ours.Address == theirs.Address && sameModel(ours, theirs)
			})
		})
	}
	return within(patched.GPUs, stock.GPUs) || len(stock.GPUs) > 0 && within(stock.GPUs, patched.GPUs)
}

// machine names what decides a server's speed.
func machine(hardware record.Hardware) string {
	var parts []string
	if hardware.Remote {
		parts = append(parts, "another machine")
	}
	if hardware.CPU != "" {
		parts = append(parts, fmt.Sprintf("%s with %d cores", hardware.CPU, hardware.Cores))
	}
	if cards := eachGPU(hardware, func(gpu record.GPU) string { return gpu.Name }); cards != "" {
		parts = append(parts, cards)
	}
	return strings.Join(parts, ", ")
}

// namedAsIn renames the patched side's cards so that they have the names of stock's if, and only if, they are the same
// model. A card's own name depends on whether the machine had a pci.ids file, and on its version.
func namedAsIn(stock, patched record.Hardware) record.Hardware {
	patched.GPUs = slices.Clone(patched.GPUs)
	for i, gpu := range patched.GPUs {
		if at := slices.IndexFunc(stock.GPUs, func(other record.GPU) bool { return sameModel(gpu, other) }); at >= 0 {
			patched.GPUs[i].Name = stock.GPUs[at].Name
		} else if slices.ContainsFunc(stock.GPUs, func(other record.GPU) bool { return gpu.Name == other.Name }) {
			patched.GPUs[i].Name += " (" + gpu.ID + ")"
		}
	}
	return patched
}

func sameModel(a, b record.GPU) bool {
	if a.ID != "" && b.ID != "" {
		return a.ID == b.ID
	}
	// Earlier captures have no ID. One that was taken without pci.ids has the PCI id as the card's name.
	pciID, _, _ := strings.Cut(cmp.Or(a.ID, b.ID), " ")
	return a.Name == b.Name || pciID != "" && (a.ID == "" && a.Name == pciID || b.ID == "" && b.Name == pciID)
}

func eachGPU(hardware record.Hardware, fact func(record.GPU) string) string {
	var facts []string
	for _, gpu := range hardware.GPUs {
		facts = append(facts, fact(gpu))
	}
	slices.Sort(facts)
	return strings.Join(slices.Compact(facts), ", ")
}

// facts lists what a manifest says of its server and machine, by name.
func facts(manifest *record.Manifest) map[string]string {
	count := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	server, hardware := manifest.Server, manifest.Hardware
	facts := map[string]string{
		"server": server.Dialect, "version": server.Version, "model": server.Model,
		"command": cmp.Or(server.Command, server.FoundCommand), "extra body": server.ExtraBody,
		"context limit": count(server.ContextLimit), "slots": count(server.Slots),
		"hardware": machine(hardware), "GPU count": count(len(hardware.GPUs)), "kernel": hardware.Kernel,
		"GPU driver": eachGPU(hardware, func(gpu record.GPU) string { return gpu.Driver }),
	}
	for name, value := range server.Settings {
		facts["setting "+name] = value
	}
	return facts
}

func differences(stock, patched *record.Manifest) (found []Difference) {
	stockFacts, patchedFacts := facts(stock), facts(patched)
	patchedFacts["hardware"] = machine(namedAsIn(stock.Hardware, patched.Hardware))
	names := slices.AppendSeq(slices.Collect(maps.Keys(stockFacts)), maps.Keys(patchedFacts))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		a, b := stockFacts[name], patchedFacts[name]
		// A setting that only one server reports says that the servers differ, which is listed already.
		if a != b && (a != "" && b != "" || !strings.HasPrefix(name, "setting ")) {
			found = append(found, Difference{name, a, b})
		}
	}
	return append(found, digestDifferences(stock.Server, patched.Server)...)
}
