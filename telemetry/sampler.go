package telemetry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	// lastWait is the longest that stopping waits for a last reading. Only a sensor that hangs takes so long.
	lastWait = 200 * time.Millisecond
	// freshWait bounds a reading that a caller waits for.
	freshWait = 3 * time.Second
	// exporterRest is the pause after a scrape, as a multiple of its length, since a scrape takes CPU time on the
	// server's machine.
	exporterRest = 3
)

// sampling is the work of one call of Sample.
type sampling struct {
	began   time.Time
	watcher *watcher
	gpus    map[string]bool

	mu     sync.Mutex
	emit   func(Reading) // nil once stopped
	latest map[string]time.Time
}

// Sample reads every device at once, then at each interval, and local devices once more at stop.
// emit is never called concurrently, nor after stop returns, and must not call stop.
// A slow device loses samples and holds up neither the others nor the caller.
func (m *Monitor) Sample(emit func(Reading)) (stop func()) {
	s := &sampling{began: time.Now(), watcher: m.watcher, emit: emit, latest: map[string]time.Time{}}
	ctx, cancel := context.WithCancel(m.life)
	stopping, finished := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(finished)
		m.watcher.refresh(ctx, lastWait/2)
		var sources []source
		sources, s.gpus = m.selectedSources()
		if m.watcher != nil {
			sources = append(sources, m.watcher)
		}
		var local sync.WaitGroup
		for _, from := range sources {
			if _, remote := from.(*exporter); remote {
				go s.poll(ctx, from, m.interval, exporterRest, nil)
			} else {
				local.Go(func() { s.poll(ctx, from, m.interval, 0, stopping) })
			}
		}
		local.Wait()
	}()
	return sync.OnceFunc(func() {
		close(stopping)
		select {
		case <-finished:
		case <-time.After(lastWait):
		}
		cancel()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.emit = nil
	})
}

func (m *Monitor) selectedSources() (sources []source, addresses map[string]bool) {
	gpus, _ := m.selected()
	addresses = map[string]bool{}
	for _, gpu := range gpus {
		addresses[gpu.Address] = true
		if from := m.sources[gpu.Address]; !slices.Contains(sources, from) {
			sources = append(sources, from)
		}
	}
	return sources, addresses
}

// poll reads one source until ctx ends, or until one reading after stopping is closed.
func (s *sampling) poll(ctx context.Context, from source, interval, rest time.Duration, stopping <-chan struct{}) {
	timer := time.NewTimer(interval)
	defer timer.Stop()
	for last := false; ctx.Err() == nil; {
		at := time.Now()
		s.deliver(at, from.read(ctx))
		if last {
			return
		}
		// All sources keep to one grid, so that their readings fall together and the process wakes once.
		pause := rest * time.Since(at)
		timer.Reset(pause + interval - (time.Since(s.began)+pause)%interval)
		select {
		case <-timer.C:
		case <-stopping:
			last = true
		case <-ctx.Done():
		}
	}
}

func (s *sampling) deliver(at time.Time, readings []Reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, reading := range readings {
		if s.emit == nil || reading.empty() || reading.Device != record.HostDevice && !s.gpus[reading.Device] {
			continue
		}
		// nvidia-smi keeps its own time: its newest row may be from before the start, or be one already sent.
		if reading.Time.IsZero() {
			reading.Time = at
		} else if reading.Time.Before(s.began) {
			reading.Time = s.began
		}
		if !reading.Time.After(s.latest[reading.Device]) {
			continue
		}
		s.latest[reading.Device] = reading.Time
		s.watcher.latest().addUse(reading)
		s.emit(reading)
	}
}

// readNow takes a new reading of each selected GPU. Those that do not answer in time are left out.
func (m *Monitor) readNow(ctx context.Context) (readings []Reading, selected int) {
	ctx, cancel := context.WithTimeout(ctx, freshWait)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	m.watcher.refresh(ctx, surveyWait)
	sources, addresses := m.selectedSources()
	answers := make(chan []Reading, len(sources))
	for _, from := range sources {
		go func() {
			if stream, ok := from.(*nvidiaSMI); ok {
				stream.awaitRows(ctx)
			}
			answers <- from.read(ctx)
		}()
	}
	for range sources {
		select {
		case answer := <-answers:
			answer = slices.DeleteFunc(answer, func(r Reading) bool { return !addresses[r.Device] })
			readings = append(readings, answer...)
		case <-ctx.Done():
		}
	}
	return readings, len(addresses)
}

// VRAMByGPU reads the VRAM in use on each selected GPU that gives a figure, by address, waiting a few seconds at most.
// It is not complete if a GPU did not answer or none gave a figure.
func (m *Monitor) VRAMByGPU(ctx context.Context) (bytes map[string]float64, complete bool) {
	readings, selected := m.readNow(ctx)
	bytes, complete = map[string]float64{}, len(readings) >= selected
	for _, reading := range readings {
		_, hasVRAM := reading.Values[vramTotal]
		if used, read := reading.Values[vramUsed]; read {
			bytes[reading.Device] = used
		} else if hasVRAM || reading.empty() {
			complete = false
		}
	}
	return bytes, complete && len(bytes) > 0
}

// WaitCool returns when the hottest core sensor of the selected GPUs is at or under celsius.
// It fails when ctx ends first, and when no temperature can be read.
func (m *Monitor) WaitCool(ctx context.Context, celsius float64) error {
	const silentTries = 3
	sources, _ := m.selectedSources()
	for _, from := range sources {
		if remote, ok := from.(*exporter); ok {
			remote.awaitRenewal(ctx, m.interval) // a cool reading may be from before the last run
		}
	}
	var hottest float64
	for mostSensors, silent := 0, 0; ; {
		readings, selected := m.readNow(ctx)
		now, sensors := hottestCore(readings)
		if sensors > 0 && sensors >= mostSensors { // a hot sensor that falls silent has not cooled
			hottest, mostSensors, silent = now, sensors, 0
			if hottest <= celsius {
				return nil
			}
		} else if silent++; selected == 0 || silent == silentTries && mostSensors == 0 {
			return errors.New("cannot wait for the GPU to cool, because no temperature can be read; " +
				"`inferpair sensors` shows what can")
		}
		select {
		case <-time.After(min(m.interval, time.Second)):
		case <-m.life.Done():
			return errors.New("telemetry was closed before the GPU had cooled")
		case <-ctx.Done():
			if mostSensors == 0 {
				return fmt.Errorf("no GPU temperature was read: %w", ctx.Err())
			}
			return fmt.Errorf("the GPU is still at %.0f °C, above %g °C: %w", hottest, celsius, ctx.Err())
		}
	}
}

func hottestCore(readings []Reading) (celsius float64, sensors int) {
	celsius = math.Inf(-1)
	for _, reading := range readings {
		for _, name := range []string{edgeTemp, junctionTemp} {
			if value, ok := reading.Values[name]; ok {
				celsius, sensors = max(celsius, value/kilo), sensors+1
			}
		}
	}
	return celsius, sensors
}
