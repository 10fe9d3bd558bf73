//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	clockTick = 10 * time.Millisecond // the unit of /proc/PID/stat
	hubCache  = "hub"                 // keeps the peers out of the user's own cache
)

// process is a client, pinned to one core.
type process struct {
	dir       string // where it runs and writes
	cpu       string
	arguments []string
	pid       atomic.Int64

	wall, cpuTime time.Duration
	peakMB        float64
}

func (b *bench) newProcess(name string) (*process, error) {
	dir, err := os.MkdirTemp(b.dir, name+"-")
	return &process{dir: dir, cpu: b.clientCPU}, err
}

func (b *bench) run(p *process) error {
	log, err := os.Create(filepath.Join(p.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.CommandContext(b.ctx, "taskset", append([]string{"--cpu-list", p.cpu}, p.arguments...)...)
	command.Dir, command.Stdout, command.Stderr = p.dir, log, log
	command.Env = append(os.Environ(), "HF_HUB_OFFLINE=1", "HF_DATASETS_OFFLINE=1", "VLLM_NO_USAGE_STATS=1",
		"DO_NOT_TRACK=1", "no_proxy=127.0.0.1",
		"HF_HUB_CACHE="+filepath.Join(p.dir, hubCache), "HF_DATASETS_CACHE="+filepath.Join(p.dir, hubCache))
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	began := time.Now()
	if err := command.Start(); err != nil {
		return err
	}
	p.pid.Store(int64(command.Process.Pid))
	exited := make(chan struct{})
	peak := make(chan float64)
	go func() { peak <- watchPeakMB(command.Process.Pid, exited) }()
	err = command.Wait()
	close(exited)
	p.wall, p.peakMB = time.Since(began), <-peak
	p.cpuTime = command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	if err != nil {
		return fmt.Errorf("%s: %w; see %s", filepath.Base(p.arguments[0]), err, log.Name())
	}
	return nil
}

// watchPeakMB follows the kernel's high-water mark of resident memory. The figure that
// comes with the exit status is of no use, as it starts from this process's own.
func watchPeakMB(pid int, exited <-chan struct{}) (peak float64) {
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-exited:
			return peak
		case <-ticker.C:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // it may have just ended
			if _, rest, found := bytes.Cut(status, []byte("VmHWM:")); found {
				kibibytes, _ := strconv.ParseFloat(string(bytes.Fields(rest)[0]), 64)
				peak = kibibytes * 1024 / 1e6
			}
		}
	}
}

// sessionCPU is the CPU time so far of the process and all that it has started.
func (p *process) sessionCPU() (total time.Duration) {
	session := strconv.FormatInt(p.pid.Load(), 10)
	paths, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is valid
	for _, path := range paths {
		stat, _ := os.ReadFile(path) // it may have just ended
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > 14 && fields[3] == session {
			for _, field := range fields[11:15] { // user and system time, its own and its ended children's
				ticks, _ := strconv.Atoi(field)
				total += time.Duration(ticks) * clockTick
			}
		}
	}
	return total
}
