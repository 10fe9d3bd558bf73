package telemetry

import (
	"os"
	"reflect"
	"syscall"
	"testing"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	gibi   = 1 << 30
	first  = "0000:03:00.0"
	second = "0000:04:00.0"
	// patience is far more than anything here needs, even on a loaded machine.
	patience = 30 * time.Second
)

type values = map[string]float64

func open(t testing.TB, options Options) *Monitor {
	t.Helper()
	monitor, err := Open(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, monitor.Close()) })
	return monitor
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// awaitReading samples until a device gives a reading that is wanted. nil wants any.
func awaitReading(t *testing.T, monitor *Monitor, device string, wanted func(Reading) bool) Reading {
	t.Helper()
	found := make(chan Reading, 1)
	defer monitor.Sample(func(reading Reading) {
		if reading.Device == device && (wanted == nil || wanted(reading)) && len(found) == 0 {
			found <- reading
		}
	})()
	select {
	case reading := <-found:
		return reading
	case <-time.After(patience):
		t.Fatalf("%s gave no such reading", device)
		return Reading{}
	}
}

func has(name string) func(Reading) bool {
	return func(reading Reading) bool {
		_, ok := reading.Values[name]
		return ok
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func addresses(inventory record.Hardware) (list []string) {
	for _, gpu := range inventory.GPUs {
		list = append(list, gpu.Address)
	}
	return list
}

// hang makes a file block its readers until the test ends.
func hang(t *testing.T, path string) {
	t.Helper()
	must(t, syscall.Mkfifo(path+".pipe", 0o600))
	pipe, err := os.OpenFile(path+".pipe", os.O_RDWR, 0)
	must(t, err)
	must(t, os.Rename(path+".pipe", path))
	t.Cleanup(func() { must(t, pipe.Close()) })
}
