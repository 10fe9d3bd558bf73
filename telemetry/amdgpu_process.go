package telemetry

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// amdAccount finds who holds memory on AMD cards. KFD lists every ROCm process;
// fdinfo covers Vulkan too, and works inside a container.
type amdAccount struct {
	kfdDir  string
	procDir string
	cards   map[string]string // KFD's gpu_id to PCI address; the partitions of a card share one
}

func newAMDAccount(root, procDir string, known map[string]source) *amdAccount {
	a := &amdAccount{kfdDir: filepath.Join(root, "sys/class/kfd/kfd"), procDir: procDir, cards: map[string]string{}}
	nodes := filepath.Join(a.kfdDir, "topology/nodes")
	for _, node := range listDir(nodes) {
		id := readText(filepath.Join(nodes, node, "gpu_id"))
		facts := properties(readText(filepath.Join(nodes, node, "properties")), " ")
		location, err := strconv.Atoi(facts["location_id"])
		if err != nil || id == "" || id == "0" { // 0 is a CPU
			continue
		}
		domain, _ := strconv.Atoi(facts["domain"]) // old kernels have none, and mean 0
		slot := fmt.Sprintf("%04x:%02x:%02x.", domain, location>>8&0xff, location>>3&0x1f)
		address := slot + strconv.Itoa(location&7)
		if known[address] == nil { // a partition has its number in place of the function
			address = slot + "0"
		}
		if known[address] != nil {
			a.cards[id] = address
		}
	}
	return a
}

func (a *amdAccount) account(tree *processTree) {
	if len(a.cards) > 0 && isDir(filepath.Join(a.kfdDir, "proc")) {
		tree.credit(slices.Collect(maps.Values(a.cards)), a.kfdHoldings())
	}
	// ROCm's memory shows in both places, so the two are not added.
	for address, held := range a.drmClients(tree.members) {
		use := tree.use(address)
		use[processVRAM] = max(use[processVRAM], held.vram)
		use[processGTT] = held.gtt
	}
}

func (a *amdAccount) kfdHoldings() map[holder]float64 {
	holdings := map[holder]float64{}
	for _, name := range listDir(filepath.Join(a.kfdDir, "proc")) {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		for id, address := range a.cards {
			bytes, err := strconv.ParseUint(readText(filepath.Join(a.kfdDir, "proc", name, "vram_"+id)), 10, 64)
			if err == nil {
				holdings[holder{address, pid}] += float64(bytes)
			}
		}
	}
	return holdings
}

type drmMemory struct{ vram, gtt float64 }

func (a *amdAccount) drmClients(members map[int]bool) map[string]drmMemory {
	byCard := map[string]drmMemory{}
	counted := map[[2]string]bool{} // a client shows once for each descriptor and process that has it
	for pid := range members {
		process := filepath.Join(a.procDir, strconv.Itoa(pid))
		for _, fd := range listDir(process + "/fdinfo") {
			target, err := os.Readlink(process + "/fd/" + fd)
			if err == nil && !strings.HasPrefix(target, "/dev/dri/") {
				continue
			}
			info := properties(readText(process+"/fdinfo/"+fd), ":")
			address := info["drm-pdev"]
			client := [2]string{address, info["drm-client-id"]}
			vram, hasVRAM := drmBytes(info, "vram")
			if info["drm-driver"] != "amdgpu" || !hasVRAM || counted[client] {
				continue
			}
			counted[client] = true
			gtt, _ := drmBytes(info, "gtt")
			byCard[address] = drmMemory{byCard[address].vram + vram, byCard[address].gtt + gtt}
		}
	}
	return byCard
}

// drmBytes reads a region's resident size, under its older or newer key.
func drmBytes(info map[string]string, region string) (float64, bool) {
	for _, key := range []string{"drm-memory-", "drm-resident-"} {
		number, unit, _ := strings.Cut(info[key+region], " ")
		scale, known := map[string]float64{"": 1, "KiB": 1 << 10, "MiB": mebi}[unit]
		if size, err := strconv.ParseUint(number, 10, 64); err == nil && known {
			return float64(size) * scale, true
		}
	}
	return 0, false
}

// listDir names a folder's entries, unsorted. It is empty if the folder is gone or forbidden.
func listDir(path string) []string {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }() // nothing was written
	names, _ := dir.Readdirnames(-1)
	return names
}
