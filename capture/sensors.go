package capture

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

	"github.com/inferpair/inferpair/capture/internal/wire"
	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/telemetry"
)

func (s *side) openMonitor(ctx context.Context) (err error) {
	options := s.target.Telemetry
	options.Remote = s.remote()
	if s.monitor, err = telemetry.Open(ctx, options); err != nil {
		return fmt.Errorf("telemetry for the %s server: %w", s.target.Label, err)
	}
	return nil
}

// remote reports whether this machine's sensors say nothing of the server.
func (s *side) remote() bool {
	// Naming a card or a sysfs tree is the user's word that it belongs to the server.
	claimed := s.target.Location == Local || len(s.target.Telemetry.GPUs) > 0 || s.target.Telemetry.SysfsRoot != ""
	return s.target.Location == Remote || !claimed && !onThisMachine(s.client)
}

func onThisMachine(client *wire.Client) bool {
	host, _, _ := net.SplitHostPort(client.HostPort())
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

func canonicalAddress(client *wire.Client) string {
	host, port, _ := net.SplitHostPort(client.HostPort())
	if host = strings.ToLower(host); host == "127.0.0.1" || host == "::1" || host == "0.0.0.0" {
		host = "localhost"
	}
	return net.JoinHostPort(host, port) + client.Path()
}

// localPort is the server's port, if another process of this machine listens on it.
func (s *side) localPort() (port int, local bool) {
	_, portText, _ := net.SplitHostPort(s.client.HostPort())
	port, err := strconv.Atoi(portText)
	return port, err == nil && !s.session.plan.InProcess && onThisMachine(s.client)
}

func (s *side) watchListener() {
	if port, local := s.localPort(); local {
		s.monitor.WatchListener(port)
	}
}

func (s *side) sampleInterval() time.Duration {
	return cmp.Or(s.target.Telemetry.Interval, telemetry.DefaultInterval)
}

func (s *side) hardware() record.Hardware {
	inventory := s.monitor.Inventory()
	hardware := record.Hardware{
		Remote: inventory.Remote, CPU: inventory.CPU, Cores: inventory.Cores, MemoryBytes: inventory.MemoryBytes,
		Kernel: inventory.Kernel, GPUs: []record.GPU{}, Notes: inventory.Notes,
	}
	for _, gpu := range inventory.GPUs {
		hardware.GPUs = append(hardware.GPUs, record.GPU(gpu))
	}
	return hardware
}

// noteVRAM records the VRAM in use before the server started and now that it is ready. Both are of the GPUs that it
// has turned out to use, which are not known before its first start.
func (s *side) noteVRAM(ctx context.Context, idle map[string]float64) {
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
	s.began.IdleVRAMBytes, s.began.LoadedVRAMBytes = total(idle), total(loaded)
}

// awaitFreeVRAM waits until the driver has released a stopped server's memory. Each GPU is held to its own use before
// the start, since in a total the memory of the other GPUs would hide what is still taken.
func (s *side) awaitFreeVRAM(ctx context.Context, idle map[string]float64) {
	const slackBytes, patience = 256 << 20, time.Minute // a desktop's own use moves by about this much
	deadline := time.Now().Add(patience)
	for _, gpu := range s.monitor.Inventory().GPUs {
		before, known := idle[gpu.Address]
		for known && ctx.Err() == nil {
			now, _ := s.monitor.VRAMByGPU(ctx)
			used, read := now[gpu.Address] // a read can fail while the driver tears the server down
			if read && used <= before+slackBytes {
				break
			}
			if time.Now().After(deadline) {
				if read {
					s.note(fmt.Sprintf("%.1f GiB of VRAM were still taken on GPU %s a minute after the server stopped",
						(used-before)/(1<<30), gpu.Address))
				}
				return
			}
			time.Sleep(200 * time.Millisecond)
		}
	}
}

func (s *side) coolDown(ctx context.Context) error {
	const patience = 10 * time.Minute
	celsius := s.session.plan.CoolDownCelsius
	if celsius == 0 {
		return nil
	}
	s.activity(fmt.Sprintf("waiting for the GPU to cool to %g °C", celsius))
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := s.monitor.WaitCool(waiting, celsius)
	if ctx.Err() == nil && errors.Is(waiting.Err(), context.DeadlineExceeded) {
		s.note(fmt.Sprintf("the GPU did not cool to %g °C within ten minutes, and a run began regardless", celsius))
		return nil
	}
	if err != nil {
		return fmt.Errorf("--cool-down: %w", err)
	}
	return nil
}
