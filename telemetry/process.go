package telemetry

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	// surveyEvery spaces the walks of /proc, which cost more than a sample.
	surveyEvery = time.Second
	// surveyWait bounds a walk that a caller waits for.
	surveyWait = time.Second
	// usedBytes marks a GPU as in use. ROCm and Vulkan take a little on every card that they merely list.
	usedBytes = 32 * mebi
)

// An account adds to a tree the GPU memory that one driver says its processes, and others, hold.
type account interface {
	account(tree *processTree)
}

// watcher follows the server's processes. As a source it reads their memory and CPU time.
type watcher struct {
	dir      string
	proc     procfs.FS
	accounts []account

	mu       sync.Mutex
	pid      int
	tree     *processTree    // nil until surveyed
	used     map[string]bool // GPUs, by address
	usedBy   int             // the pid for which they were found
	surveyed time.Time
	underway chan struct{} // closed when the survey in progress ends; nil if there is none

	outsiders map[int]bool // belongs to the survey in progress
	outsideOf int
}

func newWatcher(dir string) *watcher {
	proc, err := procfs.NewFS(dir)
	if err != nil {
		return nil
	}
	return &watcher{dir: dir, proc: proc}
}

func (w *watcher) watch(pid int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pid, w.tree = max(pid, 0), nil
}

func (w *watcher) latest() *processTree {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.tree
}

// usedGPUs are those of the last server that was seen on any, so that they hold between its starts.
func (w *watcher) usedGPUs() map[string]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.used)
}

// refresh surveys the processes anew, and gives up waiting for that after a while.
func (w *watcher) refresh(ctx context.Context, wait time.Duration) {
	if w == nil {
		return
	}
	deadline := time.After(wait)
	for started := false; !started; { // a survey that was already underway may be of an earlier server
		var done <-chan struct{}
		if done, started = w.startSurvey(0); done == nil {
			return
		}
		select {
		case <-done:
		case <-deadline:
			return
		case <-ctx.Done():
			return
		}
	}
}

// startSurvey begins a survey in the background, unless one is underway or the last is younger than age.
func (w *watcher) startSurvey(age time.Duration) (done <-chan struct{}, started bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.underway != nil || w.pid == 0 || w.tree != nil && time.Since(w.surveyed) < age {
		return w.underway, false
	}
	w.underway, w.surveyed = make(chan struct{}), time.Now()
	go w.survey(w.pid)
	return w.underway, true
}

func (w *watcher) survey(pid int) {
	if w.outsideOf != pid {
		w.outsiders, w.outsideOf = nil, pid
	}
	tree := walkTree(w.proc, pid, w.outsiders)
	w.outsiders = tree.outsiders
	if len(tree.members) > 0 {
		for _, driver := range w.accounts {
			driver.account(tree)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.underway)
	w.underway = nil
	if w.pid != pid {
		return
	}
	w.tree = tree
	for address, use := range tree.gpus {
		if use[processVRAM]+use[processGTT] < usedBytes {
			continue
		}
		if w.usedBy != pid {
			w.used, w.usedBy = map[string]bool{}, pid
		}
		w.used[address] = true
	}
}

func (w *watcher) read(context.Context) []Reading {
	w.startSurvey(surveyEvery)
	tree := w.latest()
	if tree == nil {
		return nil
	}
	var resident, cpu float64
	for pid := range tree.members {
		if stat, ok := processStat(w.proc, pid); ok {
			resident += float64(stat.ResidentMemory())
			// The time of children that have ended is in their parent's.
			cpu += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/clockTicks
		}
	}
	if resident == 0 {
		return nil
	}
	values := map[string]float64{hostMemory: resident, hostCPU: cpu}
	own, seesItself := processStat(w.proc, os.Getpid())
	if machine, err := w.proc.Stat(); err == nil && seesItself {
		// Stolen time is the load that a virtual machine's neighbours put on it.
		all := machine.CPUTotal
		values[otherCPU] = all.User + all.Nice + all.System + all.Steal - cpu - own.CPUTime()
	}
	return []Reading{{Device: record.HostDevice, Values: values}}
}

// holder is a process on a GPU.
type holder struct {
	address string
	pid     int
}

// credit divides a driver's list of the processes on some GPUs between the server and others.
// The driver's pids are those of the real machine. In a container the server's own are unknown
// there, so a stranger counts only if it is visible, or if the server is on the list as well.
func (t *processTree) credit(addresses []string, holdings map[holder]float64) {
	listed := slices.ContainsFunc(slices.Collect(maps.Keys(holdings)), func(h holder) bool { return t.members[h.pid] })
	for _, address := range addresses {
		var own, others, count float64
		certain := true
		for h, bytes := range holdings {
			switch {
			case h.address != address || bytes == 0:
			case t.members[h.pid]:
				own += bytes
			case t.outsiders[h.pid] || listed:
				others, count = others+bytes, count+1
			default:
				certain = false
			}
		}
		use := t.use(address)
		if listed {
			use[processVRAM] = own
		}
		if certain || count > 0 {
			use[otherVRAM], use[otherProcesses] = others, count
		}
	}
}

func (t *processTree) use(address string) map[string]float64 {
	if t.gpus[address] == nil {
		t.gpus[address] = map[string]float64{}
	}
	return t.gpus[address]
}

// addUse adds to a GPU's reading who holds its memory.
func (t *processTree) addUse(reading Reading) {
	if t != nil {
		maps.Copy(reading.Values, t.gpus[reading.Device])
	}
}
