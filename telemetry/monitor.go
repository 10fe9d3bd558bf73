// Package telemetry samples GPUs and a server's processes, off the request path.
// It reads amdgpu's files, nvidia-smi, /proc and Prometheus exporters; docs/telemetry.md describes each.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// DefaultInterval is cautious, because reading an AMD sensor takes a lock in the driver.
const DefaultInterval = 200 * time.Millisecond

// Options says what to sample.
type Options struct {
	SysfsRoot  string        // the folder that holds sys/ and, if present, proc/; empty is /
	GPUs       []string      // PCI addresses, or an exporter's names; empty is those that the server uses
	Interval   time.Duration // 0 is DefaultInterval
	MetricsURL string        // an exporter, read in place of this machine's GPUs
	Remote     bool          // the server is elsewhere, so nothing of this machine is credited to it
}

// Monitor samples one server's machine. Its methods may be called concurrently.
type Monitor struct {
	interval  time.Duration
	inventory record.Hardware
	sources   map[string]source // by GPU address
	pinned    bool              // the user chose the GPUs
	watcher   *watcher          // nil where processes cannot be seen
	nvidia    *nvidiaSMI        // nil if it is not running

	life context.Context // ends at Close
	end  context.CancelFunc
}

// Open finds the sensors; ctx bounds only that. Finding no GPU is not an error: the inventory notes it.
func Open(ctx context.Context, options Options) (*Monitor, error) {
	if options.Interval != 0 && options.Interval < time.Millisecond {
		return nil, fmt.Errorf("the sample interval is %v; give 1ms or more, such as %v", options.Interval,
			DefaultInterval)
	}
	m := &Monitor{
		interval: cmp.Or(options.Interval, DefaultInterval),
		sources:  map[string]source{},
		pinned:   len(options.GPUs) > 0,
	}
	m.life, m.end = context.WithCancel(context.WithoutCancel(ctx))
	if err := m.discover(ctx, options); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *Monitor) discover(ctx context.Context, options Options) error {
	root, err := checkRoot(options.SysfsRoot)
	if err != nil {
		return err
	}
	m.inventory = record.Hardware{Remote: true}
	if !options.Remote {
		m.inventory = describeHost(processRoot(root))
		m.watcher = newWatcher(filepath.Join(processRoot(root), "proc"))
	}
	absence := "the server is on another machine; point --metrics-url at an exporter there"
	switch {
	case options.MetricsURL != "":
		absence = "the exporter shows no GPU"
		if err := m.addExporter(ctx, options.MetricsURL); err != nil {
			return err
		}
	case !options.Remote:
		absence = "no AMD or NVIDIA GPU was found"
		m.addAMD(root)
		m.addNVIDIA(ctx, root)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	slices.SortFunc(m.inventory.GPUs, func(a, b record.GPU) int { return strings.Compare(a.Address, b.Address) })
	if len(m.inventory.GPUs) == 0 {
		m.note("no GPU telemetry: %s", absence)
	}
	return m.choose(options.GPUs)
}

func checkRoot(root string) (string, error) {
	if root == "" || filepath.Clean(root) == "/" {
		return "/", nil
	}
	if !isDir(filepath.Join(root, "sys")) {
		return "", fmt.Errorf("%q has no folder sys in it; give --sysfs-root the folder that holds sys/, "+
			"not sys/ itself", root)
	}
	return filepath.Abs(root)
}

// processRoot is the folder whose proc/ describes the machine and its processes.
func processRoot(root string) string {
	if isDir(filepath.Join(root, "proc")) {
		return root
	}
	return "/"
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (m *Monitor) add(gpu record.GPU, from source) {
	if m.sources[gpu.Address] == nil {
		m.sources[gpu.Address] = from
		m.inventory.GPUs = append(m.inventory.GPUs, gpu)
	}
}

func (m *Monitor) note(format string, args ...any) {
	m.inventory.Notes = append(m.inventory.Notes, fmt.Sprintf(format, args...))
}

// choose keeps only the GPUs that the user named, if any.
func (m *Monitor) choose(names []string) error {
	if len(names) == 0 {
		return nil
	}
	chosen := map[string]bool{}
	for _, name := range names {
		address, _ := canonicalAddress(name)
		if m.sources[address] != nil {
			chosen[address] = true
			continue
		}
		if len(m.inventory.GPUs) == 0 {
			return fmt.Errorf("there is no GPU %q to sample, so leave out --gpu (%s)",
				name, strings.Join(m.inventory.Notes, "; "))
		}
		known := slices.Sorted(maps.Keys(m.sources))
		return fmt.Errorf("there is no GPU %q to sample; give --gpu one of %q", name, known)
	}
	m.inventory.GPUs = slices.DeleteFunc(m.inventory.GPUs, func(gpu record.GPU) bool { return !chosen[gpu.Address] })
	return nil
}

// selected lists the GPUs to sample: the user's, else those that the server was seen on, else all.
func (m *Monitor) selected() (gpus []record.GPU, seen bool) {
	if m.watcher != nil && !m.pinned {
		used := m.watcher.usedGPUs()
		for _, gpu := range m.inventory.GPUs {
			if used[gpu.Address] {
				gpus = append(gpus, gpu)
			}
		}
	}
	if len(gpus) > 0 {
		return gpus, true
	}
	return append([]record.GPU{}, m.inventory.GPUs...), false
}

// Inventory describes the machine and the GPUs that are sampled. Once a process is watched,
// those are the GPUs that it uses, where the kernel tells.
func (m *Monitor) Inventory() record.Hardware {
	m.watcher.refresh(m.life, surveyWait)
	inventory := m.inventory
	inventory.Notes = slices.Clone(inventory.Notes)
	var seen bool
	inventory.GPUs, seen = m.selected()
	tree := m.watcher.latest()
	if tree != nil && tree.relay != "" {
		inventory.Notes = append(inventory.Notes,
			fmt.Sprintf("no figures for the server's processes: it runs behind %s", tree.relay))
	}
	if tree != nil && !seen && !m.pinned && len(inventory.GPUs) > 1 {
		inventory.Notes = append(inventory.Notes,
			fmt.Sprintf("the server was not seen on a GPU, so all %d are sampled; choose with --gpu",
				len(inventory.GPUs)))
	}
	return inventory
}

// WatchProcess makes pid, its descendants and its process group the server, in place of any earlier one.
func (m *Monitor) WatchProcess(pid int) {
	if m.watcher != nil {
		m.watcher.watch(pid)
	}
}

// WatchListener watches the local process that listens on a TCP port, in place of any earlier one.
// It reports false if there is none that it may inspect, or if the listener only relays or is the
// calling process, since the memory of those is not the server's.
func (m *Monitor) WatchListener(port int) bool {
	if m.watcher == nil {
		return false
	}
	pid := findListener(m.watcher.proc, port)
	m.watcher.watch(pid)
	return pid != 0
}

// ListenerProcesses are the pid of the process that WatchListener would watch, and then those of its descendants.
func (m *Monitor) ListenerProcesses(port int) []int {
	if m.watcher == nil || m.watcher.dir != "/proc" { // the pids of another tree would name other processes here
		return nil
	}
	return family(m.watcher.proc, findListener(m.watcher.proc, port))
}

// Close ends all sampling and any program that Open started.
func (m *Monitor) Close() error {
	m.end()
	if m.nvidia != nil {
		m.nvidia.running.Wait()
	}
	return nil
}
