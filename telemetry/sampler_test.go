package telemetry

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/fixtures/sysfs"
)

type sourceFunc func(context.Context) []Reading

func (f *sourceFunc) read(ctx context.Context) []Reading { return (*f)(ctx) }

// madeUpMonitor has no files behind it, so it can run on synctest's clock.
func madeUpMonitor(t *testing.T, sources map[string]sourceFunc) *Monitor {
	m := &Monitor{interval: time.Second, sources: map[string]source{}}
	m.life, m.end = context.WithCancel(t.Context())
	for address, read := range sources {
		m.add(record.GPU{Address: address}, &read)
	}
	return m
}

func steady(address string) sourceFunc {
	return func(context.Context) []Reading {
		return []Reading{{Device: address, Values: values{vramUsed: 1, edgeTemp: 60e3}}}
	}
}

func TestSampleTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var times []float64
		stop := madeUpMonitor(t, map[string]sourceFunc{first: steady(first)}).Sample(func(reading Reading) {
			times = append(times, reading.Time.Sub(began).Seconds())
		})
		time.Sleep(2500 * time.Millisecond)
		stop()
		stop()
		equal(t, "time when stopped", time.Since(began).Seconds(), 2.5)
		time.Sleep(time.Minute)
		equal(t, "times", times, []float64{0, 1, 2, 2.5})
	})
}

func TestBlockedSourceHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		monitor := madeUpMonitor(t, map[string]sourceFunc{first: steady(first),
			second: func(ctx context.Context) []Reading {
				<-release
				return steady(second)(ctx)
			}})
		began := time.Now()
		var devices []string
		stop := monitor.Sample(func(reading Reading) { devices = append(devices, reading.Device) })
		time.Sleep(1500 * time.Millisecond)
		stop()
		equal(t, "time when stopped", time.Since(began), 1500*time.Millisecond+lastWait)
		if used, ok := totalVRAM(t, monitor); ok {
			t.Errorf("one card's %v was given as the total", used)
		}
		must(t, monitor.Close())
		close(release)
		synctest.Wait()
		equal(t, "devices", devices, []string{first, first, first})
	})
}

func TestHangingFilesCostOnlyThemselves(t *testing.T) {
	tree := sysfs.New(t, "rdna")
	hang(t, tree.Path(first, vramUsed))
	hang(t, tree.Path(first, "temp1_label"))
	monitor := open(t, Options{SysfsRoot: tree.Root, Interval: time.Millisecond})
	hang(t, tree.Path(first, edgeTemp))
	var readings int
	last := awaitReading(t, monitor, first, func(Reading) bool { readings++; return readings > 20 })
	if has(vramUsed)(last) || has(edgeTemp)(last) || len(last.Values) != 13 {
		t.Errorf("got %v", last.Values)
	}
	for _, file := range monitor.sources[first].(*amdCard).files {
		if readers := file.readers.Load(); readers > 1 {
			t.Errorf("%d readers are stuck in %s", readers, file.name)
		}
	}
	if used, ok := totalVRAM(t, monitor); ok {
		t.Errorf("VRAM is %v", used)
	}
}

func TestFileIsReadAgainAfterHanging(t *testing.T) {
	tree := sysfs.New(t, "apu")
	path := tree.Path(first, edgeTemp)
	hang(t, path)
	monitor := open(t, Options{SysfsRoot: tree.Root, Interval: time.Millisecond})
	pipe, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	tree.Set(first, edgeTemp, 45000)
	_, err = pipe.WriteString("99000\n")
	must(t, errors.Join(err, pipe.Close()))
	equal(t, "temperature", awaitReading(t, monitor, first, has(edgeTemp)).Values[edgeTemp], 45e3)
}

func TestOpenFilesFollowChangesAndAreClosed(t *testing.T) {
	needLinux(t)
	tree := sysfs.New(t, "rdna")
	monitor := open(t, Options{SysfsRoot: tree.Root})
	must(t, os.WriteFile(tree.Path(first, vramUsed), []byte("5\n"), 0o600))
	used, _ := totalVRAM(t, monitor)
	equal(t, "after a write", used, 5)
	tree.Set(first, vramUsed, 6)
	used, _ = totalVRAM(t, monitor)
	equal(t, "after a replacement", used, 6)
	must(t, monitor.Close())
	eventually(t, "no sensor is open", func() bool {
		return !slices.ContainsFunc(listDir("/proc/self/fd"), func(fd string) bool {
			target, _ := os.Readlink("/proc/self/fd/" + fd)
			return strings.HasPrefix(target, tree.Root)
		})
	})
}

// The kernel's own files must change under a descriptor that stays open.
func TestKernelFileIsMadeAnew(t *testing.T) {
	needLinux(t)
	file := &sensorFile{path: "/proc/uptime"}
	defer file.close()
	before := file.read()
	eventually(t, "it changes", func() bool { now := file.read(); return now != before && now != "" })
	equal(t, "descriptors", len(file.spare), 1)
}

func TestEmitIsNeverConcurrent(t *testing.T) {
	monitor := open(t, Options{SysfsRoot: sysfs.New(t, "rdna", "mi300", "apu").Root, Interval: time.Millisecond})
	var inside, calls atomic.Int32
	defer monitor.Sample(func(Reading) {
		if inside.Add(1) > 1 {
			t.Error("two calls at once")
		}
		time.Sleep(time.Millisecond)
		inside.Add(-1)
		calls.Add(1)
	})()
	eventually(t, "there are 30 readings", func() bool { return calls.Load() >= 30 })
}

func TestWaitCool(t *testing.T) {
	// The junction is read once a second; 0 stands for no answer.
	cooling := func(junction ...float64) map[string]sourceFunc {
		return map[string]sourceFunc{first: func(context.Context) []Reading {
			reading := Reading{Device: first, Values: values{edgeTemp: 40e3, memoryTemp: 90e3}}
			reading.set(junctionTemp, junction[0]*kilo)
			if len(junction) > 1 {
				junction = junction[1:]
			}
			return []Reading{reading}
		}}
	}
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		must(t, madeUpMonitor(t, cooling(70, 0, 51, 50)).WaitCool(t.Context(), 50))
		equal(t, "wait", time.Since(began), 3*time.Second)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := madeUpMonitor(t, cooling(70, 62)).WaitCool(ctx, 50)
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "still at 62 °C") {
			t.Errorf("got %v", err)
		}

		blind := map[string]sourceFunc{first: func(context.Context) []Reading { return nil }}
		err = madeUpMonitor(t, blind).WaitCool(t.Context(), 50)
		if err == nil || !strings.Contains(err.Error(), "no temperature") {
			t.Errorf("got %v", err)
		}
	})
}

// BenchmarkEightGPUs samples eight cards and a process tree in real time at the default interval,
// and reports this process's CPU time as a share of one core. The files are not a driver's, so
// the time that amdgpu spends asking the firmware is not in it.
func BenchmarkEightGPUs(b *testing.B) {
	tree := sysfs.New(b, slices.Repeat([]string{"rdna"}, 8)...)
	monitor := open(b, Options{SysfsRoot: tree.Root})
	monitor.WatchProcess(os.Getpid())
	cpuTime := func() time.Duration {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	var readings int
	before := cpuTime()
	stop := monitor.Sample(func(Reading) { readings++ })
	for b.Loop() {
		time.Sleep(DefaultInterval)
	}
	stop()
	b.ReportMetric(100*float64(cpuTime()-before)/float64(b.Elapsed()), "%core")
	b.ReportMetric(float64(readings)/b.Elapsed().Seconds(), "readings/s")
}

// totalVRAM is that of the selected GPUs together.
func totalVRAM(t *testing.T, monitor *Monitor) (bytes float64, complete bool) {
	byGPU, complete := monitor.VRAMByGPU(t.Context())
	if !complete {
		return 0, false
	}
	for _, used := range byGPU {
		bytes += used
	}
	return bytes, true
}
