package telemetry

import (
	"context"
	"fmt"
	"maps"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	nvidiaFormat = "--format=csv,noheader,nounits"
	// nvidiaStart allows for a driver without persistence mode, which loads every card first.
	nvidiaStart = 20 * time.Second
	// nvidiaAppsEvery is the period of the list of processes.
	nvidiaAppsEvery = 500 * time.Millisecond
	// nvidiaLate is how long past its period a row still stands for the present.
	nvidiaLate = time.Second
)

// nvidiaField is a column of the query, and its name and scale in a Reading.
type nvidiaField struct {
	query string
	name  string
	scale float64
}

var nvidiaFields = []nvidiaField{
	{"temperature.gpu", edgeTemp, kilo},
	{"temperature.memory", memoryTemp, kilo},
	{"clocks.sm", coreClock, mega},
	{"clocks.mem", memoryClock, mega},
	// power.draw is the mean of the past second, which would count the idle time before a run.
	// The instant figure replaces it where the driver has one.
	{"power.draw", powerAverage, mega},
	{"power.draw.instant", powerAverage, mega},
	{"enforced.power.limit", powerCap, mega},
	{"memory.used", vramUsed, mebi},
	{"memory.total", vramTotal, mebi},
	{"utilization.gpu", coreBusy, 1},
	{"utilization.memory", memoryBusy, 1},
	{"fan.speed", fanPercent, 1},
	{"clocks_throttle_reasons.active", throttle, 0},
}

// nvidiaThrottle holds NVML's clock event reasons: power cap and brake, thermal, any other slowdown by the board, and
// the board's operating and reliability limits, which a sound card meets under load.
var nvidiaThrottle = throttleMasks{
	{"power", 0x04 | 0x80}, {"thermal", 0x20 | 0x40}, {"hardware", 0x08}, {"policy", 0x200 | 0x400},
}

// nvidiaSMI keeps the newest rows of two looping queries, one of sensors and one of processes.
type nvidiaSMI struct {
	program   string
	fields    []nvidiaField
	period    time.Duration
	addresses []string
	running   sync.WaitGroup

	mu      sync.Mutex
	rows    map[string]Reading
	arrived chan struct{} // closed and replaced at each row
	apps    map[holder]app
}

type app struct {
	bytes float64
	seen  time.Time
}

func (m *Monitor) addNVIDIA(ctx context.Context, root string) {
	// nvidia-smi speaks for this machine, so another root must show that it has the driver.
	hasDriver := isDir(filepath.Join(root, "sys/module/nvidia")) || isDir(filepath.Join(root, "proc/driver/nvidia"))
	if root != "/" && !hasDriver {
		return
	}
	program, err := exec.LookPath("nvidia-smi")
	if err != nil {
		if hasDriver {
			m.note("NVIDIA GPUs are not sampled: nvidia-smi is not on the PATH")
		}
		return
	}
	n := &nvidiaSMI{
		program: program, fields: slices.Clone(nvidiaFields),
		period: min(max(m.interval, 50*time.Millisecond), 500*time.Millisecond),
		rows:   map[string]Reading{}, arrived: make(chan struct{}), apps: map[holder]app{},
	}
	gpus, err := n.list(ctx)
	if err != nil {
		m.note("NVIDIA GPUs are not sampled: %v", err)
		return
	}
	for _, gpu := range gpus {
		m.add(gpu, n)
		n.addresses = append(n.addresses, gpu.Address)
	}
	m.nvidia = n
	n.loop(m.life, n.period, n.query(), n.takeRow)
	if m.watcher != nil {
		n.loop(m.life, nvidiaAppsEvery, "--query-compute-apps=gpu_bus_id,pid,used_memory", n.takeApp)
		m.watcher.accounts = append(m.watcher.accounts, n)
	}
	ctx, cancel := context.WithTimeout(ctx, nvidiaStart)
	defer cancel()
	n.awaitRows(ctx)
}

// query puts the name last, since it may hold a comma.
func (n *nvidiaSMI) query() string {
	columns := []string{"pci.bus_id"}
	for _, field := range n.fields {
		columns = append(columns, field.query)
	}
	return "--query-gpu=" + strings.Join(columns, ",") + ",driver_version,name"
}

// list runs the query once, dropping the fields that this driver does not know.
func (n *nvidiaSMI) list(ctx context.Context) ([]record.GPU, error) {
	ctx, cancel := context.WithTimeout(ctx, nvidiaStart)
	defer cancel()
	for {
		var gpus []record.GPU
		var complaint string
		err := runLines(ctx, n.program, []string{n.query(), nvidiaFormat}, func(line string) {
			if gpu, _, ok := n.parseRow(line); ok {
				gpus = append(gpus, gpu)
			} else if complaint == "" {
				complaint = strings.TrimSpace(line)
			}
		})
		unknown := slices.IndexFunc(n.fields,
			func(field nvidiaField) bool { return strings.Contains(complaint, `"`+field.query+`"`) })
		switch {
		case ctx.Err() != nil:
			return nil, fmt.Errorf("nvidia-smi gave no answer in %v", nvidiaStart)
		case len(gpus) > 0: // one lost card makes it fail, and the rest still answer
			return gpus, nil
		case unknown >= 0:
			n.fields = slices.Delete(n.fields, unknown, unknown+1)
		case complaint == "" && err != nil:
			return nil, fmt.Errorf("nvidia-smi failed: %w", err)
		default:
			return nil, fmt.Errorf("nvidia-smi listed none, and said %.200q", complaint)
		}
	}
}

func (n *nvidiaSMI) parseRow(line string) (record.GPU, Reading, bool) {
	columns := strings.SplitN(line, ",", len(n.fields)+3)
	address, ok := canonicalAddress(columns[0])
	if !ok || len(columns) != len(n.fields)+3 {
		return record.GPU{}, Reading{}, false
	}
	for i := range columns {
		columns[i] = strings.TrimSpace(columns[i])
	}
	reading := newReading(address)
	for i, field := range n.fields { // a missing value is a word, such as [N/A]
		if field.name == throttle {
			if status, err := strconv.ParseUint(columns[i+1], 0, 64); err == nil {
				reading.States[throttle] = nvidiaThrottle.describe(status)
			}
		} else if value, err := strconv.ParseFloat(columns[i+1], 64); err == nil {
			reading.set(field.name, math.Round(value*field.scale))
		}
	}
	return record.GPU{
		Address: address, Vendor: "NVIDIA", Name: columns[len(columns)-1], Driver: "nvidia " + columns[len(columns)-2],
		Source: "nvidia-smi", Labels: nvidiaLabels(),
	}, reading, true
}

func nvidiaLabels() map[string]string { return map[string]string{edgeTemp: "core", memoryTemp: "mem"} }

// loop keeps a query running until ctx ends, and starts it again if it dies.
func (n *nvidiaSMI) loop(ctx context.Context, period time.Duration, query string, take func(line string)) {
	const restartAfter = 5 * time.Second
	args := []string{query, nvidiaFormat, "-lms", strconv.FormatInt(period.Milliseconds(), 10)}
	n.running.Go(func() {
		for ctx.Err() == nil {
			_ = runLines(ctx, n.program, args, take) // its rows go stale, which makes them missing
			select {
			case <-time.After(restartAfter):
			case <-ctx.Done():
			}
		}
	})
}

func (n *nvidiaSMI) takeRow(line string) {
	_, reading, ok := n.parseRow(line)
	if !ok {
		return
	}
	reading.Time = time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rows[reading.Device] = reading
	close(n.arrived)
	n.arrived = make(chan struct{})
}

// awaitRows returns when every GPU has a row newer than the call, or ctx ends.
func (n *nvidiaSMI) awaitRows(ctx context.Context) {
	since := time.Now()
	for ctx.Err() == nil {
		n.mu.Lock()
		waiting := slices.ContainsFunc(n.addresses,
			func(address string) bool { return n.rows[address].Time.Before(since) })
		arrived := n.arrived
		n.mu.Unlock()
		if !waiting {
			return
		}
		select {
		case <-arrived:
		case <-ctx.Done():
		}
	}
}

func (n *nvidiaSMI) read(context.Context) []Reading {
	n.mu.Lock()
	defer n.mu.Unlock()
	var readings []Reading
	for _, row := range n.rows {
		if time.Since(row.Time) < n.period+nvidiaLate {
			row.Values, row.States = maps.Clone(row.Values), maps.Clone(row.States)
			readings = append(readings, row)
		}
	}
	return readings
}

func (n *nvidiaSMI) takeApp(line string) {
	columns := strings.Split(line, ",")
	address, ok := canonicalAddress(columns[0])
	if !ok || len(columns) != 3 {
		return
	}
	pid, pidErr := strconv.Atoi(strings.TrimSpace(columns[1]))
	size, sizeErr := strconv.ParseUint(strings.TrimSpace(columns[2]), 10, 32)
	if pidErr != nil || sizeErr != nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.apps[holder{address, pid}] = app{float64(size) * mebi, time.Now()}
}

// account takes a process to have ended when its row stops coming, since nothing else says so.
func (n *nvidiaSMI) account(tree *processTree) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var newest time.Time
	for _, app := range n.apps {
		if app.seen.After(newest) {
			newest = app.seen
		}
	}
	maps.DeleteFunc(n.apps, func(_ holder, app app) bool {
		return time.Since(app.seen) > nvidiaAppsEvery+nvidiaLate || newest.Sub(app.seen) > nvidiaAppsEvery*3/2
	})
	holdings := map[holder]float64{}
	for who, app := range n.apps {
		holdings[who] = app.bytes
	}
	if len(holdings) > 0 { // silence may also be a driver that does not tell
		tree.credit(n.addresses, holdings)
	}
}
