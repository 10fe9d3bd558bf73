// Package server is one inference server. It starts and stops it, and has it generate, follow a script or score one.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server/internal/launch"
	"github.com/inferpair/inferpair/capture/server/internal/wire"
	"github.com/inferpair/inferpair/telemetry"
)

// Options are what all the servers of a comparison share.
type Options struct {
	Timeout      time.Duration // of one request
	StartTimeout time.Duration
	TopLogprobs  int      // the most alternatives that will be wanted
	FollowBudget int      // requests that following may spend on one script
	InProcess    bool     // the server shares this process, which so says nothing of it
	Secrets      []string // to keep out of its logs and of messages
}

// Server is a server across all its starts. Requests may be sent concurrently, and nothing else may.
type Server struct {
	*wire.Client
	Target Target
	// Info is what the latest probe found. It is nil before that, and while a managed server is down.
	Info *record.Server
	// NamedFiles are those that its arguments named when it was last identified.
	NamedFiles []string
	// Began describes the latest start.
	Began record.Start
	// Workload has the settings that every request carries.
	Workload record.Workload

	options Options
	monitor *telemetry.Monitor
	process *process // nil unless a managed server is up

	mu        sync.Mutex
	sent      int // requests that have been counted in this start
	tokenised map[string][]int32
	notes     []string
}

// process is a server that inferpair has started.
type process struct {
	*launch.Server
	log      *os.File
	idleVRAM map[string]float64          // bytes in use on each GPU before it started
	idleBusy float64                     // percent, of the busiest GPU then
	wake     func(context.Context) error // nil unless it is asleep
}

// New checks the target. It starts nothing, and uses no network.
func New(target Target, options Options) (*Server, error) {
	if !target.Managed() && (target.LogMustMatch != nil || target.StopCommand != "") {
		return nil, fmt.Errorf("--patched-expect and stop commands need a server that inferpair starts; "+
			"give the %s server's command", target.Label)
	}
	client, err := newClient(target, options)
	if err != nil {
		return nil, fmt.Errorf("the %s server: %w", target.Label, err)
	}
	return &Server{Client: client, Target: target, options: options, tokenised: map[string][]int32{}}, nil
}

func newClient(target Target, options Options) (*wire.Client, error) {
	return wire.New(wire.Options{
		URL: target.URL, Dialect: target.Dialect, Model: target.Model, APIKey: target.APIKey, Headers: target.Headers,
		ExtraBody: target.ExtraBody, CAFile: target.CAFile, Proxy: target.Proxy, Timeout: options.Timeout,
		Secrets: options.Secrets,
	})
}

// Probe finds out what a running server is and supports. It starts nothing.
func Probe(ctx context.Context, target Target, options Options) (record.Server, error) {
	options.Secrets = Secrets([]Target{target}, nil)
	client, err := newClient(target, options)
	if err != nil {
		return record.Server{}, err
	}
	info, err := client.Probe(ctx, options.TopLogprobs)
	info.Model = ShownModel(info.Model)
	return info, err
}

// Start launches a managed server and waits until it answers. Its log is named by the start's number. For any other
// server it notes how things stand. The sensors must be open.
func (s *Server) Start(ctx context.Context, number int) error {
	s.Began, s.sent = record.Start{Began: time.Now().UTC()}, 0
	if !s.Target.Managed() {
		s.watchListener()
		s.noteVRAM(ctx, nil)
		return nil
	}
	s.Began.Log = record.LogName(number)
	idleVRAM, _ := s.monitor.VRAMByGPU(ctx)
	idleBusy := busiest(s.monitor.Use(ctx))
	path := filepath.Join(s.Target.Dir, s.Began.Log)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return record.WriteError(err)
	}
	log, err := os.Create(path)
	if err != nil {
		return record.WriteError(err)
	}
	launched, err := launch.Start(ctx, launch.Spec{
		Command: WithPort(s.Target.Command, s.Target.URL), StopCommand: WithPort(s.Target.StopCommand, s.Target.URL),
		Dir: cmp.Or(s.Target.Source, &record.Source{}).Dir, HostPort: s.HostPort(), Ready: s.Ready,
		StartTimeout: s.options.StartTimeout, Log: log, Scrub: s.Scrub,
	})
	if err != nil {
		_ = log.Close()
		return fmt.Errorf("the %s server did not start: %w", s.Target.Label, err)
	}
	s.process = &process{Server: launched, log: log, idleVRAM: idleVRAM, idleBusy: idleBusy}
	s.Began.LoadS = new(launched.LoadTime().Seconds())
	if s.Target.StopCommand == "" {
		s.monitor.WatchProcess(launched.PID())
	} else {
		s.watchListener() // a container's processes are not the command's children
	}
	s.noteVRAM(ctx, idleVRAM)
	return nil
}

// Probe sets Info. It sends a few short requests.
func (s *Server) Probe(ctx context.Context) error {
	info, err := s.Client.Probe(ctx, s.options.TopLogprobs)
	if err != nil {
		return fmt.Errorf("the %s server: %w", s.Target.Label, err)
	}
	s.Assume(info)
	return nil
}

// Assume sets Info without asking the server, and completes it with how the server is reached.
func (s *Server) Assume(info record.Server) {
	s.Adopt(info)
	info.URL, info.Model = s.URL(), ShownModel(info.Model)
	info.Command, info.StopCommand = s.ShownCommand(s.Target.Command), s.ShownCommand(s.Target.StopCommand)
	info.ExtraBody, info.Source = s.ShownJSON(string(s.Target.ExtraBody)), s.Target.Source
	s.Info = &info
}

// Launched reports whether a process that Start began has yet to be stopped.
func (s *Server) Launched() bool { return s.process != nil }

// Stop ends a managed server that is up, and waits until its VRAM is free for the next.
func (s *Server) Stop(ctx context.Context) error {
	stopped, err := s.process, s.end()
	if stopped != nil && err == nil {
		s.awaitFreeVRAM(ctx, stopped.idleVRAM)
	}
	return err
}

// StopBeside ends a managed server while another stays up. The cards cannot be waited for until that one stops too.
func (s *Server) StopBeside(other *Server) error {
	if s.Began.Began.Before(other.Began.Began) {
		other.process.idleVRAM = s.process.idleVRAM
	}
	return s.end()
}

// Close ends the server without that wait, and closes its sensors.
func (s *Server) Close() error {
	err := s.end()
	if s.monitor != nil {
		err = errors.Join(err, s.monitor.Close())
	}
	return err
}

func (s *Server) end() error {
	if s.process == nil {
		return nil
	}
	err := errors.Join(s.process.Stop(), s.process.log.Close())
	if s.process, s.Info = nil, nil; err != nil {
		return fmt.Errorf("stopping the %s server: %w", s.Target.Label, err)
	}
	return nil
}

// Death says how a managed server's process ended by itself. It is empty if it has not.
func (s *Server) Death() string {
	if s.process == nil {
		return ""
	}
	select {
	case <-s.process.Died():
		return s.process.Obituary()
	default:
		return ""
	}
}

// Outage says how the server went down, or is empty if it still answers.
func (s *Server) Outage(ctx context.Context) string {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := s.Ready(ctx)
	if err != nil && s.process != nil {
		// A process that is writing a core dump has closed its port before it is seen to end.
		select {
		case <-s.process.Died():
		case <-time.After(patience):
		}
	}
	if account := s.Death(); account != "" || err == nil {
		return account
	}
	return "it stopped answering: " + err.Error()
}

// Note keeps something that a reader of the capture must know.
func (s *Server) Note(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes = append(s.notes, text)
}

// TakeNotes gives the notes since it was last called.
func (s *Server) TakeNotes() (notes []string) {
	notes, s.notes = s.notes, nil
	return notes
}
