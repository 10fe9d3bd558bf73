package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/telemetry"
)

// OpenSensors finds the GPUs and sensors that describe the server.
func (s *Server) OpenSensors(ctx context.Context) (err error) {
	options := s.Target.Telemetry
	options.Remote = s.Remote()
	if s.monitor, err = telemetry.Open(ctx, options); err != nil {
		return fmt.Errorf("telemetry for the %s server: %w", s.Target.Label, err)
	}
	return nil
}

// Remote reports whether this machine's sensors say nothing of the server.
func (s *Server) Remote() bool {
	// Naming a card or a sysfs tree is the user's word that it belongs to the server.
	claimed := s.Target.Location == Local || len(s.Target.Telemetry.GPUs) > 0 || s.Target.Telemetry.SysfsRoot != ""
	return s.Target.Location == Remote || !claimed && (!s.onThisMachine() || s.Target.launchedBy() == "ssh")
}

func (s *Server) onThisMachine() bool {
	host, _, _ := net.SplitHostPort(s.HostPort())
	if name, _ := os.Hostname(); strings.EqualFold(host, "localhost") || strings.EqualFold(host, name) {
		return true
	}
	ip := net.ParseIP(host)
	own, _ := net.InterfaceAddrs()
	return ip.IsLoopback() || ip.IsUnspecified() || slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// localPort is the server's port, if another process of this machine listens on it.
func (s *Server) localPort() (port int, local bool) {
	_, portText, _ := net.SplitHostPort(s.HostPort())
	port, err := strconv.Atoi(portText)
	return port, err == nil && !s.options.InProcess && s.onThisMachine()
}

func (s *Server) watchListener() {
	if port, local := s.localPort(); local {
		s.monitor.WatchListener(port)
	}
}

// SampleInterval is the time between two readings of the sensors.
func (s *Server) SampleInterval() time.Duration {
	return cmp.Or(s.Target.Telemetry.Interval, telemetry.DefaultInterval)
}

// Sample reads the sensors during a round, until stop is called. The samples' times count from a given one.
func (s *Server) Sample(since time.Time, round int, emit func(record.Sample)) (stop func()) {
	return s.monitor.Sample(func(reading telemetry.Reading) {
		emit(record.Sample{
			AtS: reading.Time.Sub(since).Seconds(), Round: round, Device: reading.Device,
			Values: reading.Values, States: reading.States,
		})
	})
}

// Hardware is complete only once the server has worked, since that shows which cards it uses.
func (s *Server) Hardware() record.Hardware { return s.monitor.Inventory() }

// noteVRAM records the VRAM in use before the server started and now that it is ready. Both are of the GPUs that it
// has turned out to use, which are not known before its first start.
func (s *Server) noteVRAM(ctx context.Context, idle map[string]float64) {
	loaded, complete := s.monitor.VRAMByGPU(ctx)
	if !complete {
		return
	}
	total := func(byGPU map[string]float64) *float64 {
		var bytes float64
		for address := range loaded {
			used, read := byGPU[address]
			if !read {
				return nil
			}
			bytes += used
		}
		return &bytes
	}
	s.Began.IdleVRAMBytes, s.Began.LoadedVRAMBytes = total(idle), total(loaded)
}

// awaitFreeVRAM waits until the driver has released a stopped server's memory. Each GPU is held to its own use before
// the start, since in a total the memory of the other GPUs would hide what is still taken.
func (s *Server) awaitFreeVRAM(ctx context.Context, idle map[string]float64) {
	const patience = time.Minute
	deadline := time.Now().Add(patience)
	for _, gpu := range s.monitor.Inventory().GPUs {
		before, known := idle[gpu.Address]
		for known && ctx.Err() == nil {
			now, _ := s.monitor.VRAMByGPU(ctx)
			used, read := now[gpu.Address] // a read can fail while the driver tears the server down
			if read && used <= before+noticedBytes {
				break
			}
			if time.Now().After(deadline) {
				if read {
					s.Note(fmt.Sprintf("%.1f GiB of VRAM were still taken on GPU %s a minute after the server stopped",
						(used-before)/(1<<30), gpu.Address))
				}
				return
			}
			time.Sleep(200 * time.Millisecond)
		}
	}
}

// CoolDown waits until the GPUs are no warmer than that.
func (s *Server) CoolDown(ctx context.Context, celsius float64) error {
	const patience = 10 * time.Minute
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := s.monitor.WaitCool(waiting, celsius)
	if ctx.Err() == nil && errors.Is(waiting.Err(), context.DeadlineExceeded) {
		s.Note(fmt.Sprintf("the GPU did not cool to %g °C within ten minutes, and a run began regardless", celsius))
		return nil
	}
	if err != nil {
		return fmt.Errorf("--cool-down: %w", err)
	}
	return nil
}
