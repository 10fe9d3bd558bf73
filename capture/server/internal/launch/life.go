package launch

import (
	"context"
	"errors"
	"fmt"
	"syscall"
)

// awaitReady asks until the server is ready, has failed, or has had its time.
func (s *Server) awaitReady(parent context.Context) error {
	ctx, cancel := context.WithTimeout(parent, s.spec.StartTimeout)
	defer cancel()
	failed := make(chan error, 1)
	go func() {
		if err := s.awaitFailedStart(ctx); err != nil {
			failed <- err
			cancel()
		}
	}()

	var last error
	for {
		err := s.spec.Ready(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if waitFor(ctx.Done(), readyInterval) {
			break
		}
	}
	switch {
	case parent.Err() != nil:
		return fmt.Errorf("stopped waiting for the server: %w", parent.Err())
	case len(failed) > 0:
		return <-failed
	}
	// The cause is not wrapped: a deadline in it is not the caller's.
	return fmt.Errorf("the server was not ready on %s within %s (%s): check the port, or allow more time",
		s.spec.HostPort, s.spec.StartTimeout, last.Error())
}

// awaitFailedStart returns an error once the server can no longer come up, and nil when ctx ends.
func (s *Server) awaitFailedStart(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-s.exited:
	}
	if !s.cmd.ProcessState.Success() {
		return fmt.Errorf("the server ended (%s) before it was ready: check its command", s.exitStatus())
	}
	if s.spec.StopCommand != "" {
		return nil // it runs out of sight
	}
	// Two looks in a row, since one can miss a process that is just being started.
	for misses := 0; misses < 2; {
		if waitFor(ctx.Done(), readyInterval) {
			return nil
		}
		if misses++; s.watchdog.seesProcesses() {
			misses = 0
			waitFor(ctx.Done(), watchInterval)
		}
	}
	return errors.New("the command exited with status 0 and left no process before the server was ready: " +
		"check it, and give a stop command if it starts a container")
}

// watchForDeath follows the command, and after a clean exit the port, which is all that shows of a detached server.
func (s *Server) watchForDeath() {
	select {
	case <-s.stopping:
		return
	case <-s.exited:
	}
	cause := fmt.Sprintf("the server ended (%s)", s.exitStatus())
	if s.cmd.ProcessState.Success() {
		for !errors.Is(dial(s.spec.HostPort), syscall.ECONNREFUSED) {
			if waitFor(s.stopping, watchInterval) {
				return
			}
		}
		cause = fmt.Sprintf("the server stopped listening on %s (its command ended with exit status 0)",
			s.spec.HostPort)
	}
	if closed(s.stopping) {
		return
	}
	if waitFor(s.drained, watchInterval) {
		_, _ = s.log.Write([]byte("\n")) // last words may lack a line end
	}
	s.obituary = cause + "; " + s.log.ending()
	close(s.died)
}

// exitStatus also names the signal that a shell reports as 128 plus its number.
func (s *Server) exitStatus() string {
	state := s.cmd.ProcessState
	if signal := syscall.Signal(state.ExitCode() - 128); signal > 0 && signal < 32 {
		return fmt.Sprintf("%s, as after signal: %s", state, signal)
	}
	return state.String()
}
