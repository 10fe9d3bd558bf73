package server

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/inferpair/inferpair/fixtures/sysfs"
	"github.com/inferpair/inferpair/telemetry"
)

// The server takes 8 GiB of the first GPU. A stranger holds 20 GiB of the second, so the first alone is always under
// what both held before the start.
func TestWaitForFreeVRAMOnOneOfSeveralGPUs(t *testing.T) {
	const own, used, idleBytes, loadedBytes = "0000:03:00.0", "mem_info_vram_used", 1 << 30, 9 << 30
	tree := sysfs.New(t, "rdna", "rdna")
	tree.Set(own, used, idleBytes)
	tree.Write("sys/class/kfd/kfd/topology/nodes/1/gpu_id", "111\n")
	tree.Write("sys/class/kfd/kfd/topology/nodes/1/properties", "simd_count 4\nlocation_id 768\ndomain 0\n")
	tree.Write("sys/class/kfd/kfd/proc/100/vram_111", "8589934592\n")
	tree.Write("proc/100/stat", "100 (server) S 1 100"+strings.Repeat(" 0", 47)+"\n")
	monitor, err := telemetry.Open(t.Context(), telemetry.Options{SysfsRoot: tree.Root})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = monitor.Close() }()

	s := &Server{monitor: monitor}
	idle, _ := monitor.VRAMByGPU(t.Context())
	tree.Set(own, used, int64(loadedBytes))
	monitor.WatchProcess(100)
	s.noteVRAM(t.Context(), idle)
	if len(idle) != 2 || *s.Began.IdleVRAMBytes != idleBytes || *s.Began.LoadedVRAMBytes != loadedBytes {
		t.Fatalf("of %v, idle is %v and loaded %v", idle, *s.Began.IdleVRAMBytes, *s.Began.LoadedVRAMBytes)
	}

	for _, reading := range []any{int64(loadedBytes), "unreadable"} {
		tree.Set(own, used, reading)
		briefly, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if s.awaitFreeVRAM(briefly, idle); briefly.Err() == nil {
			t.Errorf("the wait ended while VRAM was %v", reading)
		}
		cancel()
	}
	tree.Set(own, used, idleBytes)
	patiently, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if s.awaitFreeVRAM(patiently, idle); patiently.Err() != nil {
		t.Error("the wait went on after the VRAM was free")
	}
}
