package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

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

// machineOf names what decides a server's speed.
func machineOf(hardware record.Hardware) string {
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
