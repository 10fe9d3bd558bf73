package telemetry

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/jaypipes/ghw"
	"github.com/jaypipes/ghw/pkg/util"
	"github.com/jaypipes/pcidb"

	"github.com/inferpair/inferpair/capture/record"
)

func ghwOptions(root string, more ...any) []any {
	quiet := ghw.WithLogger(slog.New(slog.DiscardHandler))
	return append([]any{ghw.WithChroot(root), quiet, ghw.WithDisableTools(), ghw.WithDisableTopology()}, more...)
}

// describeHost leaves out whatever ghw cannot find.
func describeHost(root string) record.Hardware {
	inventory := record.Hardware{Kernel: readText(filepath.Join(root, "proc/sys/kernel/osrelease"))}
	cpu, err := recovering(func() (*ghw.CPUInfo, error) { return ghw.CPU(ghwOptions(root)...) })
	if err == nil && len(cpu.Processors) > 0 {
		inventory.CPU, inventory.Cores = cpu.Processors[0].Model, int(cpu.TotalHardwareThreads)
	}
	memory, err := recovering(func() (*ghw.MemoryInfo, error) { return ghw.Memory(ghwOptions(root)...) })
	if err == nil {
		inventory.MemoryBytes = memory.TotalUsableBytes
	}
	return inventory
}

// recovering guards against ghw's and pcidb's parsers, which index past the end of a short line.
func recovering[T any](load func() (T, error)) (result T, err error) {
	defer func() {
		if recover() != nil {
			err = os.ErrInvalid
		}
	}()
	return load()
}

// pciNames loads pci.ids. It is empty where there is none, as in most containers: ghw would fail on that.
func pciNames(root string) *pcidb.DB {
	paths := []string{os.Getenv("PCIDB_PATH")}
	for _, name := range []string{"hwdata/pci.ids", "misc/pci.ids", "hwdata/pci.ids.gz", "misc/pci.ids.gz"} {
		paths = append(paths, filepath.Join(root, "usr/share", name))
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		names, err := recovering(func() (*pcidb.DB, error) { return pcidb.New(pcidb.WithPath(path)) })
		if err == nil {
			return names
		}
	}
	return &pcidb.DB{}
}

type pciCard struct {
	address string
	id      string // vendor:device
	name    string // from pci.ids, if that has it
	dir     string // its device folder
}

// modelID is the same for one model of card on any machine. Models that share a device id differ in their revision,
// or in the name that the card itself carries.
func (c pciCard) modelID(product string) string {
	id := c.id
	if id == "" {
		return ""
	}
	if revision := readText(filepath.Join(c.dir, "revision")); revision != "" {
		id += " rev " + strings.TrimPrefix(revision, "0x")
	}
	return strings.TrimSpace(id + " " + product)
}

var cardName = regexp.MustCompile(`^card\d+$`)

// findAMDCards lists amdgpu's cards. A card's uevent stands in where ghw knows nothing of it,
// as when any PCI device lacks a modalias or the tree was copied without its links.
func findAMDCards(root string) []pciCard {
	drm := filepath.Join(root, "sys/class/drm")
	entries := listDir(drm)
	if len(entries) == 0 {
		return nil
	}
	byName := map[string]*ghw.GraphicsCard{}
	options := ghwOptions(root, ghw.WithPCIDB(pciNames(root)))
	if info, err := recovering(func() (*ghw.GPUInfo, error) { return ghw.GPU(options...) }); err == nil {
		for _, card := range info.GraphicsCards {
			byName["card"+strconv.Itoa(card.Index)] = card
		}
	}
	var cards []pciCard
	for _, entry := range entries {
		if !cardName.MatchString(entry) {
			continue
		}
		dir := filepath.Join(drm, entry, "device")
		uevent := properties(readText(filepath.Join(dir, "uevent")), "=")
		card := pciCard{address: uevent["PCI_SLOT_NAME"], id: strings.ToLower(uevent["PCI_ID"]), dir: dir}
		driver, vendor := uevent["DRIVER"], strings.TrimPrefix(readText(filepath.Join(dir, "vendor")), "0x")
		if found := byName[entry]; found != nil {
			card.address = found.Address
			if device := found.DeviceInfo; device != nil {
				driver, vendor = cmp.Or(driver, device.Driver), device.Vendor.ID
				card.id = device.Vendor.ID + ":" + device.Product.ID
				if device.Product.Name != util.UNKNOWN {
					card.name = device.Product.Name
				}
			}
		}
		// Partitions (amdgpu_xcp) have no address, and a board's display chip has another driver.
		var onPCI bool
		card.address, onPCI = canonicalAddress(card.address)
		if onPCI && (driver == "amdgpu" || driver == "" && vendor == "1002") {
			cards = append(cards, card)
		}
	}
	return cards
}
