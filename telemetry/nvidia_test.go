package telemetry

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/tools/txtar"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/sysfs"
)

// fakeSMI prints the files beside it, and loops as nvidia-smi does.
const fakeSMI = `#!/bin/sh
cd "${0%/*}"
if [ -f old ]; then case $1 in *power.draw.instant*) echo 'Field "power.draw.instant" is not a valid field to query.'; exit 2; esac; fi
case $1 in --query-gpu=*) file=gpu ;; *) file=apps ;; esac
[ "$3" = -lms ] || exec cat $file
echo $$ >>pids
while cat $file; do sleep 0.05; done
`

// nvidiaTree puts the fake on the PATH, with recorded output. Its files are in the tree's bin/.
func nvidiaTree(t *testing.T) *sysfs.Tree {
	t.Helper()
	tree := sysfs.New(t)
	tree.Write("sys/module/nvidia/version", "")
	recording, err := txtar.ParseFile("../fixtures/exporters/nvidia-smi-h200.txtar")
	must(t, err)
	for _, file := range recording.Files {
		tree.Write("bin/"+file.Name, string(file.Data))
	}
	tree.Write("bin/nvidia-smi", fakeSMI)
	must(t, os.Chmod(filepath.Join(tree.Root, "bin/nvidia-smi"), 0o700))
	t.Setenv("PATH", filepath.Join(tree.Root, "bin")+":"+os.Getenv("PATH"))
	return tree
}

const recordedGPU = "0000:00:06.0"

func TestNVIDIA(t *testing.T) {
	tree := nvidiaTree(t)
	addProcess(tree, 761, 1, 761, "python3", 1)
	monitor := open(t, Options{SysfsRoot: tree.Root, Interval: 10 * time.Millisecond})
	monitor.WatchProcess(761)
	equal(t, "GPUs", monitor.Inventory().GPUs, []record.GPU{{
		Address: recordedGPU, Vendor: "NVIDIA", Name: "NVIDIA H200", Driver: "nvidia 580.178.04", Source: "nvidia-smi",
		Labels: nvidiaLabels(),
	}})
	reading := awaitReading(t, monitor, recordedGPU, has(processVRAM))
	equal(t, "values", reading.Values, values{
		edgeTemp: 50e3, memoryTemp: 35e3, coreClock: 1545e6, memoryClock: 3201e6, powerAverage: 727.53e6,
		powerCap: 700e6,
		vramUsed: 8975 * mebi, vramTotal: 143771 * mebi, coreBusy: 88, memoryBusy: 15,
		processVRAM: 8966 * mebi, otherVRAM: 0, otherProcesses: 0,
	})
	equal(t, "states", reading.States, map[string]string{throttle: "power"})
}

func TestOldNVIDIADriver(t *testing.T) {
	tree := nvidiaTree(t)
	tree.Write("bin/old", "")
	tree.Write("bin/gpu", "Unable to determine the device handle for GPU 0000:02:00.0: Unknown Error\n"+
		"00000000:03:00.0, 88, N/A, [Unknown Error], 9501, 349.12, [Not Supported], 100, 24576, 99, 50, 80, "+
		"0x0000000000000024, 470.1, A, B\n")
	monitor := open(t, Options{SysfsRoot: tree.Root})
	reading := awaitReading(t, monitor, first, nil)
	equal(t, "values", reading.Values, values{
		edgeTemp: 88e3, memoryClock: 9501e6, powerAverage: 349.12e6, vramUsed: 100 * mebi, vramTotal: 24 * gibi,
		coreBusy: 99, memoryBusy: 50, fanPercent: 80,
	})
	equal(t, "throttle", reading.States[throttle], "power,thermal")
	equal(t, "name", monitor.Inventory().GPUs[0].Name, "A, B")
}

func TestNVIDIAsBoardAndReliabilityLimitsAreNamed(t *testing.T) {
	for reasons, want := range map[uint64]string{0x200: "policy", 0x404: "power,policy", 0x101: "none"} {
		equal(t, "throttle", nvidiaThrottle.describe(reasons), want)
	}
}

func TestBrokenNVIDIADriverIsANote(t *testing.T) {
	tree := nvidiaTree(t)
	tree.Write("bin/gpu", "Failed to initialize NVML: Driver/library version mismatch\n")
	notes := open(t, Options{SysfsRoot: tree.Root}).Inventory().Notes
	if len(notes) != 2 || !strings.Contains(notes[0], "version mismatch") {
		t.Errorf("got %q", notes)
	}
}

func TestAnotherRootGetsNoNVIDIA(t *testing.T) {
	nvidiaTree(t)
	equal(t, "GPUs", addresses(open(t, Options{SysfsRoot: sysfs.New(t, "rdna").Root}).Inventory()), []string{first})
}

func TestNVIDIARowsGoStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &nvidiaSMI{
			fields: nvidiaFields[:1], period: DefaultInterval, addresses: []string{first},
			rows: map[string]Reading{}, arrived: make(chan struct{}), apps: map[holder]app{},
		}
		others := func() values {
			tree := &processTree{outsiders: map[int]bool{1: true, 2: true}, gpus: map[string]values{}}
			n.account(tree)
			return tree.gpus[first]
		}
		n.takeRow(first + ", 50, 580, card")
		n.takeApp(first + ", 1, 100")
		equal(t, "rows", len(n.read(t.Context())), 1)
		time.Sleep(2 * nvidiaAppsEvery)
		n.takeApp(first + ", 2, 10")
		equal(t, "once the first process has ended", others(), values{otherVRAM: 10 * mebi, otherProcesses: 1})
		time.Sleep(2 * time.Second)
		equal(t, "rows after a silence", len(n.read(t.Context())), 0)
		equal(t, "processes after a silence", others(), nil)
	})
}

func monitorUntilStdinEnds() {
	_, err := Open(context.Background(), Options{SysfsRoot: os.Args[1]})
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestQueriesDoNotOutliveTheMonitor(t *testing.T) {
	needLinux(t)
	for name, start := range map[string]func(t *testing.T, root string) (end func() error){
		"closed": func(t *testing.T, root string) func() error { return open(t, Options{SysfsRoot: root}).Close },
		"killed": func(t *testing.T, root string) func() error {
			cmd, _ := startRole(t, "monitor", root)
			return cmd.Process.Kill
		},
	} {
		t.Run(name, func(t *testing.T) {
			tree := nvidiaTree(t)
			tree.Write("bin/apps", "") // a query that prints nothing gets no SIGPIPE
			end := start(t, tree.Root)
			running := func() (count int) {
				for word := range strings.FieldsSeq(readText(filepath.Join(tree.Root, "bin/pids"))) {
					pid, _ := strconv.Atoi(word)
					if stat, ok := processStat(newWatcher("/proc").proc, pid); ok && stat.State != "Z" {
						count++
					}
				}
				return count
			}
			eventually(t, "both queries run", func() bool { return running() == 2 })
			must(t, end())
			eventually(t, "both have ended", func() bool { return running() == 0 })
		})
	}
}
