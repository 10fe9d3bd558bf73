// Package launch starts a server from a shell command, notices when it dies, and ends
// all its processes, even if inferpair itself is killed.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// Spec says how to run a server.
type Spec struct {
	Command string // run by sh -c; it may exit 0 and leave the server running
	// StopCommand, run by sh -c, ends a server that signals do not reach, such as a container.
	StopCommand  string
	Dir          string   // in which both run; empty is this process's
	Environment  []string // nil is this process's
	HostPort     string
	Ready        func(context.Context) error // asked until it returns nil
	StartTimeout time.Duration               // 0 is 10 minutes
	StopTimeout  time.Duration               // for each of the stop command, SIGTERM and the port; 0 is 30 seconds
	Log          io.Writer                   // not written to after Stop, or after Start fails
	Scrub        func(line string) string    // removes credentials from the log
}

const (
	readyInterval = 50 * time.Millisecond
	watchInterval = 500 * time.Millisecond
	drainTime     = time.Second // for a log pipe that some process keeps open
	dialTimeout   = 2 * time.Second
)

// Server is a running server.
type Server struct {
	spec     Spec
	cmd      *exec.Cmd
	watchdog *watchdog
	loadTime time.Duration

	output       *os.File
	log, stopLog *lineLog

	exited   chan struct{} // the command's own process has ended
	drained  chan struct{} // its output has ended
	died     chan struct{}
	stopping chan struct{}
	obituary string // set before died is closed
	stop     func() error
}

// Start runs the command and waits until the server is ready. If it fails, nothing is left running.
// The context covers only the start.
func Start(ctx context.Context, spec Spec) (*Server, error) {
	spec.StartTimeout = cmp.Or(spec.StartTimeout, 10*time.Minute)
	if _, _, err := net.SplitHostPort(spec.HostPort); err != nil {
		return nil, fmt.Errorf("cannot tell where the server will listen: %w", err)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if dial(spec.HostPort) == nil {
		return nil, fmt.Errorf("something already answers on %s and would be measured in place of the server: "+
			"stop it, or use another port", spec.HostPort)
	}

	began := time.Now()
	s, err := spawn(spec)
	if err != nil {
		return nil, fmt.Errorf("cannot run the server's command: %w", err)
	}
	if err := s.awaitReady(ctx); err != nil {
		stopErr := s.Stop()
		return nil, errors.Join(fmt.Errorf("%w; %s", err, s.log.ending()), stopErr)
	}
	s.loadTime = time.Since(began)
	go s.watchForDeath()
	return s, nil
}

// Run runs a command that serves nothing, such as a build, to its end. None of its processes outlives it.
func Run(ctx context.Context, spec Spec) error {
	s, err := spawn(spec)
	if err != nil {
		return err
	}
	select {
	case <-s.exited:
	case <-ctx.Done():
	}
	if err := cmp.Or(s.Stop(), ctx.Err()); err != nil || s.cmd.ProcessState.Success() {
		return err
	}
	return fmt.Errorf("its command ended with %s; %s", s.exitStatus(), s.log.ending())
}

// gated holds a command back until its watchdog is up. If inferpair dies first, the read fails.
const gated = `read -r go && exec ` + shell + ` -c "$1" </dev/null`

func spawn(spec Spec) (*Server, error) {
	spec.StopTimeout = cmp.Or(spec.StopTimeout, 30*time.Second)
	out := &lockedWriter{out: cmp.Or(spec.Log, io.Discard)}
	s := &Server{
		spec: spec,
		log:  &lineLog{out: out, scrub: spec.Scrub}, stopLog: &lineLog{out: out, scrub: spec.Scrub},
		exited: make(chan struct{}), drained: make(chan struct{}), died: make(chan struct{}),
		stopping: make(chan struct{}),
	}
	s.stop = sync.OnceValue(s.shutDown)

	// With a pipe of exec's own, Wait would also wait for a server that the command left in the background.
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	mark := newMark()
	s.output = output
	s.cmd = exec.Command(shell, "-c", gated, "sh", spec.Command)
	s.cmd.Dir, s.cmd.Env = spec.Dir, spec.Environment
	s.cmd.Env = append(s.cmd.Environ(), mark)
	s.cmd.Stdout, s.cmd.Stderr = input, input
	// In a session of its own it gets no Ctrl-C, and a password prompt fails where it would hang.
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	gate, err := s.cmd.StdinPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, output.Close())
	}
	defer gate.Close()

	if s.watchdog, err = startWatchdog(s.PID(), mark, spec, s.stopLog); err != nil {
		_ = gate.Close() // ends the command unrun
		_ = s.cmd.Wait()
		return nil, errors.Join(err, output.Close())
	}
	_, _ = io.WriteString(gate, "\n") // fails only if the shell has died, which awaitReady reports
	go func() {
		_, _ = io.Copy(s.log, output) // ends with the pipe
		close(s.drained)
	}()
	go s.reap()
	return s, nil
}

// reap waits for the command, and then for its process group, whose number must not be signalled once it is free.
func (s *Server) reap() {
	_ = s.cmd.Wait() // the outcome is in ProcessState
	close(s.exited)
	for !errors.Is(syscall.Kill(-s.PID(), 0), syscall.ESRCH) {
		if waitFor(s.stopping, watchInterval) {
			return
		}
	}
	s.watchdog.forgetGroup()
}

// PID is the process that runs the command. It is also the number of the server's process group.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// LoadTime is how long the server took to become ready.
func (s *Server) LoadTime() time.Duration { return s.loadTime }

// Died is closed if the server ends before Stop is called.
func (s *Server) Died() <-chan struct{} { return s.died }

// Obituary says how the server died, with the end of its log. It is empty until Died is closed.
func (s *Server) Obituary() string {
	if !closed(s.died) {
		return ""
	}
	return s.obituary
}

// Stop runs the stop command, sends SIGTERM and if need be SIGKILL to the server's processes,
// and waits until its port is free. Later calls return the first one's result.
func (s *Server) Stop() error { return s.stop() }

func (s *Server) shutDown() error {
	close(s.stopping)
	var failures []error
	if err := s.watchdog.stop(); err != nil {
		// Either the watchdog was killed or SIGKILL did not work.
		if !closed(s.exited) {
			_ = syscall.Kill(-s.PID(), syscall.SIGKILL) // the check below tells whether it worked
		}
		if !waitFor(s.exited, s.spec.StopTimeout) || s.watchdog.seesProcesses() {
			failures = append(failures, fmt.Errorf("could not end every process of the server (group %d): "+
				"end them yourself", s.PID()))
		}
	}
	waitFor(s.drained, drainTime)
	_ = s.output.Close() // only read from
	<-s.drained
	if err := cmp.Or(s.log.close(), s.stopLog.close()); err != nil {
		failures = append(failures, fmt.Errorf("writing the server's log: %w", err))
	}
	return errors.Join(append(failures, s.awaitFreePort())...)
}

func (s *Server) awaitFreePort() error {
	for deadline := time.Now().Add(s.spec.StopTimeout); dial(s.spec.HostPort) == nil; time.Sleep(readyInterval) {
		switch {
		case time.Now().Before(deadline):
		case s.spec.StopCommand == "":
			return fmt.Errorf("%s still answers after the server's processes ended: "+
				"if it runs in a container or elsewhere, stop it and give a stop command", s.spec.HostPort)
		default:
			return fmt.Errorf("%s still answers: stop the server yourself and check the stop command; %s",
				s.spec.HostPort, s.stopLog.ending())
		}
	}
	return nil
}

func dial(hostPort string) error {
	conn, err := net.DialTimeout("tcp", hostPort, dialTimeout)
	if err == nil {
		_ = conn.Close() // nothing was sent
	}
	return err
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// waitFor reports whether the signal came in time.
func waitFor(signal <-chan struct{}, limit time.Duration) bool {
	select {
	case <-signal:
		return true
	case <-time.After(limit):
		return false
	}
}
