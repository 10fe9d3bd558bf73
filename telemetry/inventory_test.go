package telemetry

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/sysfs"
)

func needLinux(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
}

func TestInventory(t *testing.T) {
	needLinux(t)
	t.Setenv("PCIDB_PATH", "")
	tree := sysfs.New(t, "display", "apu")
	tree.Write("sys/devices/platform/amdgpu_xcp_0/uevent", "MODALIAS=platform:amdgpu_xcp_0\n")
	tree.Link("sys/devices/platform/amdgpu_xcp_0/drm/card2/device", "sys/devices/platform/amdgpu_xcp_0")
	tree.Link("sys/class/drm/card2", "sys/devices/platform/amdgpu_xcp_0/drm/card2")
	tree.Write("sys/class/drm/card1-DP-1/status", "connected\n")
	tree.Write("sys/module/amdgpu/version", "6.12.12\n")
	tree.Write("proc/sys/kernel/osrelease", "6.14.0-test\n")
	tree.Write("proc/meminfo", "MemTotal:       1024 kB\n")
	tree.Write("proc/cpuinfo", "processor\t: 0\nmodel name\t: Test CPU\n\n")
	tree.Write("sys/devices/system/cpu/cpu0/topology/core_id", "0\n")
	tree.Write("sys/devices/system/cpu/cpu0/topology/physical_package_id", "0\n")
	tree.Set(second, "revision", "0xc1")
	want := record.Hardware{CPU: "Test CPU", Cores: 1, MemoryBytes: mebi, Kernel: "6.14.0-test", GPUs: []record.GPU{{
		Address: second, Vendor: "AMD", Name: "1002:1586", ID: "1002:1586 rev c1",
		Driver: "amdgpu 6.12.12", Source: "amdgpu",
		Labels: map[string]string{edgeTemp: "edge", coreClock: "sclk", powerAverage: "PPT", powerInput: "PPT",
			coreVoltage: "vddgfx"},
	}}}
	inventory := func() record.Hardware { return open(t, Options{SysfsRoot: tree.Root}).Inventory() }
	equal(t, "without pci.ids", inventory(), want)

	tree.Write("usr/share/misc/pci.ids", "1002  AMD\n\t15\n\t\tx\n")
	equal(t, "with a damaged pci.ids", inventory(), want)

	tree.Write("usr/share/misc/pci.ids", "1002  AMD\n\t1586  Strix Halo\n1a03  ASPEED\n")
	equal(t, "name with pci.ids", inventory().GPUs[0].Name, "Strix Halo")
	equal(t, "id with pci.ids", inventory().GPUs[0].ID, want.GPUs[0].ID)

	must(t, os.Remove(tree.Path(first, "modalias")))
	equal(t, "when another device has no modalias", inventory(), want)
}

func TestTreeCopiedWithoutLinks(t *testing.T) {
	tree := sysfs.New(t)
	tree.Write("sys/class/drm/card1/device/uevent", "DRIVER=amdgpu\nPCI_ID=1002:744C\nPCI_SLOT_NAME=0001:0a:00.0\n")
	tree.Write("sys/class/drm/card1/device/"+vramUsed, "4096\n")
	equal(t, "values", awaitReading(t, open(t, Options{SysfsRoot: tree.Root}), "0001:0a:00.0", nil).Values,
		values{vramUsed: 4096})
}

func TestChoosingGPUs(t *testing.T) {
	root := sysfs.New(t, "mi250", "mi250-second", "mi300").Root
	monitor := open(t, Options{SysfsRoot: root, GPUs: []string{"04:00.0", "00000000:03:00.0", first}})
	equal(t, "GPUs", addresses(monitor.Inventory()), []string{first, second})
	used, _ := totalVRAM(t, monitor)
	equal(t, "VRAM", used, 95*gibi)
}

func TestNoGPU(t *testing.T) {
	monitor := open(t, Options{SysfsRoot: sysfs.New(t, "display").Root})
	equal(t, "notes", monitor.Inventory().Notes, []string{"no GPU telemetry: no AMD or NVIDIA GPU was found"})
	if used, ok := totalVRAM(t, monitor); ok {
		t.Errorf("VRAM is %v", used)
	}
	if err := monitor.WaitCool(t.Context(), 50); err == nil || !strings.Contains(err.Error(), "no temperature") {
		t.Errorf("WaitCool: %v", err)
	}
}

func TestRemoteServerGetsNothingLocal(t *testing.T) {
	monitor := open(t, Options{SysfsRoot: sysfs.New(t, "rdna").Root, Remote: true})
	monitor.WatchProcess(os.Getpid())
	monitor.Sample(func(reading Reading) { t.Errorf("got %+v", reading) })()
	equal(t, "inventory", monitor.Inventory(), record.Hardware{Remote: true, GPUs: []record.GPU{}, Notes: []string{
		"no GPU telemetry: the server is on another machine; point --metrics-url at an exporter there",
	}})
}

func TestBadOptions(t *testing.T) {
	root := sysfs.New(t, "rdna").Root
	for want, options := range map[string]Options{
		`one of ["0000:03:00.0"]`: {SysfsRoot: root, GPUs: []string{"0"}},
		"leave out --gpu":         {SysfsRoot: root, GPUs: []string{first}, Remote: true},
		"not sys/ itself":         {SysfsRoot: filepath.Join(root, "sys")},
		"1ms or more":             {SysfsRoot: root, Interval: -time.Second},
	} {
		if _, err := Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", options, err, want)
		}
	}
}
