package telemetry

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/inferpair/inferpair/fixtures/sysfs"
)

func TestFamilies(t *testing.T) {
	for family, want := range map[string]struct {
		name, throttle string
		values         values
	}{
		"rdna": {"1002:7551", "power", values{
			edgeTemp: 58e3, junctionTemp: 84e3, memoryTemp: 74e3, coreClock: 3190e6, memoryClock: 1258e6,
			powerAverage: 299e6, powerCap: 300e6, fanSpeed: 2100, coreVoltage: 1050, coreBusy: 99, memoryBusy: 61,
			vramUsed: 20 * gibi, vramTotal: 32 * gibi, gttUsed: 64 * mebi, gttTotal: 16 * gibi,
		}},
		"mi250": {"AMD Instinct MI250X", "none", values{
			edgeTemp: 51e3, junctionTemp: 66e3, memoryTemp: 70e3, coreClock: 1700e6, memoryClock: 1600e6,
			powerAverage: 480e6, powerCap: 560e6, coreVoltage: 862, coreBusy: 100, memoryBusy: 72,
			vramUsed: 48 * gibi, vramTotal: 64 * gibi, gttUsed: 128 * mebi, gttTotal: 256 * gibi,
		}},
		"mi250-second": {"AMD Instinct MI250X", "none", values{
			edgeTemp: 49e3, junctionTemp: 63e3, memoryTemp: 68e3, coreClock: 1700e6, memoryClock: 1600e6,
			coreVoltage: 856, coreBusy: 100, memoryBusy: 70,
			vramUsed: 47 * gibi, vramTotal: 64 * gibi, gttUsed: 128 * mebi, gttTotal: 256 * gibi,
		}},
		"mi300": {"AMD Instinct MI300X OAM", "", values{
			junctionTemp: 76e3, memoryTemp: 59e3, coreClock: 2100e6, memoryClock: 1300e6,
			powerInput: 702e6, powerCap: 750e6, coreBusy: 97, memoryBusy: 55,
			vramUsed: 170 * gibi, vramTotal: 196592 * mebi, gttUsed: 256 * mebi, gttTotal: 1024 * gibi,
		}},
		"apu": {"1002:1586", "", values{
			edgeTemp: 71e3, coreClock: 2900e6, powerAverage: 98e6, powerInput: 101e6, coreVoltage: 0, coreBusy: 95,
			vramUsed: 256 * mebi, vramTotal: 512 * mebi, gttUsed: 40 * gibi, gttTotal: 96 * gibi,
		}},
	} {
		t.Run(family, func(t *testing.T) {
			t.Setenv("PCIDB_PATH", "")
			monitor := open(t, Options{SysfsRoot: sysfs.New(t, family).Root})
			reading := awaitReading(t, monitor, first, nil)
			equal(t, "values", reading.Values, want.values)
			equal(t, "throttle", reading.States[throttle], want.throttle)
			equal(t, "level", reading.States[performanceLevel], "auto")
			equal(t, "name", monitor.Inventory().GPUs[0].Name, want.name)
		})
	}
}

func TestRealDumps(t *testing.T) {
	for dump, want := range map[string]struct {
		address, throttle string
		values            values
	}{
		"rx6900xt": {"0000:0c:00.0", "none", values{
			edgeTemp: 56e3, junctionTemp: 59e3, memoryTemp: 54e3, coreClock: 500e6, memoryClock: 1000e6,
			powerAverage: 36e6, powerCap: 289e6, fanSpeed: 0, coreVoltage: 775, coreBusy: 3, memoryBusy: 0,
			vramUsed: 668274688, vramTotal: 17163091968, gttUsed: 62369792, gttTotal: 16786171904,
		}},
		"rx7900xtx": {"0000:03:00.0", "", values{
			edgeTemp: 53e3, junctionTemp: 61e3, memoryTemp: 68e3, coreClock: 31e6, memoryClock: 1249e6,
			powerAverage: 68e6, powerCap: 290e6, fanSpeed: 0, coreVoltage: 686, coreBusy: 3,
		}},
		"rx9070xt": {"0000:0f:00.0", "", values{
			edgeTemp: 42e3, junctionTemp: 45e3, memoryTemp: 68e3, coreClock: 167e6, memoryClock: 1258e6,
			powerAverage: 55e6, powerCap: 120e6, fanSpeed: 896, coreVoltage: 552, coreBusy: 3,
		}},
		"strixpoint": {"0000:c1:00.0", "", values{
			edgeTemp: 38e3, coreClock: 848e6, powerAverage: 9087e3, powerInput: 9087e3, coreVoltage: 0, coreBusy: 3,
			vramUsed: 514580480, vramTotal: 536870912, gttUsed: 3946811392, gttTotal: 16441004032,
		}},
	} {
		t.Run(dump, func(t *testing.T) {
			dir := filepath.Join("../../shared/sysfs", dump)
			if !isDir(dir) {
				t.Skipf("%s is absent", dir)
			}
			tree := sysfs.New(t)
			tree.AddDump(dir, want.address)
			monitor := open(t, Options{SysfsRoot: tree.Root})
			reading := awaitReading(t, monitor, want.address, nil)
			equal(t, "values", reading.Values, want.values)
			equal(t, "throttle", reading.States[throttle], want.throttle)
			equal(t, "level", reading.States[performanceLevel], "auto")
			equal(t, "label", monitor.Inventory().GPUs[0].Labels[edgeTemp], "edge")
		})
	}
}

func TestUnreadableSensorsAreAbsent(t *testing.T) {
	tree := sysfs.New(t, "apu")
	monitor := open(t, Options{SysfsRoot: tree.Root})
	tree.Set(first, edgeTemp, "")
	tree.Set(first, powerAverage, "N/A")
	tree.Set(first, powerInput, "NaN")
	tree.Set(first, gttUsed, "18446744073709551615")
	tree.Set(first, coreBusy, 65535)
	tree.Set(first, coreClock, 0)
	must(t, os.Remove(tree.Path(first, gttTotal)))
	must(t, os.Remove(tree.Path(first, vramUsed)))
	must(t, os.Mkdir(tree.Path(first, vramUsed), 0o750)) // opens, and fails to read
	equal(t, "values", awaitReading(t, monitor, first, nil).Values,
		values{coreClock: 0, coreVoltage: 0, vramTotal: 512 * mebi})
}

func TestAMDThrottle(t *testing.T) {
	for _, c := range []struct {
		hotspot uint16
		status  uint64
		want    string
	}{
		{60, 0, "none"},
		{60, 1 << 36, "none"},
		{math.MaxUint16, 1 << 36, "none"},
		{109, 1 << 36, "thermal"},
		{60, 1<<1 | 1<<16 | 1<<34, "power,current,thermal"},
		{60, math.MaxUint64, ""},
	} {
		table := make([]byte, 120)
		table[2], table[3] = 1, 3
		binary.LittleEndian.PutUint16(table[6:], c.hotspot)
		binary.LittleEndian.PutUint64(table[112:], c.status)
		if got, _ := amdThrottle(table); got != c.want {
			t.Errorf("status %#x at %d °C is %q, want %q", c.status, c.hotspot, got, c.want)
		}
		if _, ok := amdThrottle(table[:119]); ok {
			t.Error("a short table was decoded")
		}
	}
}
