package capture

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/internal/launch"
	"github.com/inferpair/inferpair/capture/record"
)

const stopTimeout = 30 * time.Second

// managedServer is a server process that inferpair started.
type managedServer struct {
	*launch.Server
	log      *os.File
	idleVRAM map[string]float64 // bytes in use on each GPU before it started
}

// death waits up to wait for the process to end, and says how it did. It is empty if the process still lives.
func (m *managedServer) death(wait time.Duration) string {
	select {
	case <-m.Died():
	case <-time.After(wait):
	}
	select {
	case <-m.Died():
		return m.Obituary()
	default:
		return ""
	}
}

// start launches the server and probes it.
func (s *side) start(ctx context.Context) error {
	s.activity("starting the server")
	s.began = record.Start{Began: time.Now().UTC(), Log: fmt.Sprintf("logs/start-%d.log", len(s.writer.Starts)+1)}
	idleVRAM, _ := s.monitor.VRAMByGPU(ctx)
	path := filepath.Join(s.target.Dir, s.began.Log)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return storageError(err)
	}
	log, err := os.Create(path)
	if err != nil {
		return storageError(err)
	}
	server, err := launch.Start(ctx, launch.Spec{
		Command: s.target.Command, StopCommand: s.target.StopCommand,
		HostPort: s.client.HostPort(), Ready: s.client.Ready,
		StartTimeout: s.session.plan.StartTimeout, StopTimeout: stopTimeout, Log: log, Scrub: s.client.Scrub,
	})
	if err != nil {
		_ = log.Close()
		return fmt.Errorf("the %s server did not start: %w", s.target.Label, err)
	}
	s.process = &managedServer{server, log, idleVRAM}
	s.began.LoadS = new(server.LoadTime().Seconds())
	if s.target.StopCommand == "" {
		s.monitor.WatchProcess(server.PID())
	} else {
		s.watchListener() // a container's processes are not the command's children
	}
	s.noteVRAM(ctx, idleVRAM)

	err = s.probe(ctx)
	s.session.clock.seeStart(s, time.Since(s.began.Began))
	if s.session.requests == nil || ctx.Err() != nil {
		return err
	}
	// Probing sends the first requests, and a kernel that crashes on any request does so here.
	if account := s.outage(ctx); account != "" {
		return s.recordEarlyCrash(account)
	}
	return err
}

func (s *side) recordEarlyCrash(account string) error {
	if s.writer.ID == "" {
		// Nothing is known of the server, so the bodies are stored as the teacher's server was sent them.
		server := s.session.teacher.Server
		s.client.Adopt(server)
		server.Version, server.Settings = "", nil
		server.FoundCommand, server.ProgramDigest, server.ModelDigest = "", nil, nil
		s.setServer(server)
		if err := s.openManifest(); err != nil {
			return err
		}
	}
	s.writer.Starts = append(s.writer.Starts, s.began)
	return s.recordCrash(account)
}

// stop ends a managed server and, if asked, waits until its VRAM is free for the next.
func (s *side) stop(ctx context.Context, awaitVRAM bool) error {
	if s.process == nil {
		return nil
	}
	err := errors.Join(s.process.Stop(), s.process.log.Close())
	idleVRAM := s.process.idleVRAM
	s.process, s.server = nil, nil
	if err != nil {
		return fmt.Errorf("stopping the %s server: %w", s.target.Label, err)
	}
	if awaitVRAM {
		s.awaitFreeVRAM(ctx, idleVRAM)
	}
	return nil
}

// checkLogs guards against a patch that never loaded, in every start that the capture has passes of.
func (s *side) checkLogs() error {
	for number, start := range s.writer.Starts {
		owned := func(pass record.Pass) bool { return pass.Start == number }
		if start.Log == "" || s.logChecked[number] || !slices.ContainsFunc(s.writer.Passes, owned) {
			continue
		}
		unpatched, err := s.checkLog(start.Log)
		// A log without the patch's line may be that of a stock server, so the passes of that start are dropped.
		if unpatched && !s.writer.Complete {
			if err := s.writer.DropPasses(owned); err != nil {
				return storageError(err)
			}
		}
		if err != nil {
			return err
		}
		s.logChecked[number] = true
	}
	return nil
}

// checkLog searches one log for --patched-expect. Unpatched says that the error is because a patched log lacks it.
func (s *side) checkLog(name string) (unpatched bool, err error) {
	pattern, wanted := s.target.LogMustMatch, true
	if pattern == nil {
		pattern, wanted = s.target.LogMustNotMatch, false
	}
	if pattern == nil {
		return false, nil
	}
	path := filepath.Join(s.target.Dir, name)
	switch found, err := logMatches(path, pattern); {
	case err != nil:
		return false, fmt.Errorf("--patched-expect: %w", err)
	case found == wanted:
		return false, nil
	case found:
		return false, matchesStockError(pattern, path)
	}
	return true, fmt.Errorf("--patched-expect %q matches nothing in %s, so the patch may never have loaded",
		pattern, path)
}

// checkBaselineLogs refuses a --patched-expect that the logs of a stored stock capture match too.
func checkBaselineLogs(baseline *record.Capture, pattern *regexp.Regexp) error {
	for _, start := range baseline.Starts {
		if pattern == nil || !filepath.IsLocal(start.Log) {
			continue
		}
		// A baseline may be kept without its logs.
		path := filepath.Join(baseline.Dir, start.Log)
		if found, _ := logMatches(path, pattern); found {
			return matchesStockError(pattern, path)
		}
	}
	return nil
}

func matchesStockError(pattern *regexp.Regexp, path string) error {
	return fmt.Errorf("--patched-expect %q matches stock's log %s too, so it cannot show that the patch loaded",
		pattern, path)
}

func logMatches(path string, pattern *regexp.Regexp) (bool, error) {
	log, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer log.Close()
	byLine, err := regexp.Compile("(?m)" + pattern.String())
	return err == nil && byLine.MatchReader(bufio.NewReader(log)), err
}
