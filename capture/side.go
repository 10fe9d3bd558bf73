package capture

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
)

// Side is one server and its capture.
type Side struct {
	session *Session
	server  *server.Server
	writer  *record.Writer

	identity  record.Identity // of the latest start
	startTime time.Duration   // of the latest start, with its probe and its stop
	launches  int
	foreseen  bool // the workload was settled with this server in mind
	checked   bool // the workload was found to suit the server

	absent bool
	// outdated is the capture of an earlier build, which is removed when the new one has started.
	outdated *record.Manifest

	storedWords map[int32]bool
	logChecked  map[int]bool // by start
	amounts     map[record.PassKey]Amount

	mu         sync.Mutex
	unrecorded []record.Response // failures for the pass in hand
}

// newSide leaves the side without a capture.
func (s *Session) newSide(target server.Target) (*Side, error) {
	absent := target.URL == "" && target.Role == record.Stock
	if absent {
		target = server.Target{Label: target.Label, Dir: target.Dir, Role: target.Role, URL: "absent.invalid"}
	}
	made, err := server.New(target, s.Plan.ServerOptions())
	return &Side{
		session: s, server: made, absent: absent,
		storedWords: map[int32]bool{}, logChecked: map[int]bool{}, amounts: map[record.PassKey]Amount{},
	}, err
}

// Label is the side's name for the user.
func (s *Side) Label() string { return s.server.Target.Label }

// Stored is the side's capture so far. It grows as passes are taken.
func (s *Side) Stored() *record.Capture { return &s.writer.Capture }

// begun reports whether the capture holds passes. One without any is simply replaced.
func (s *Side) begun() bool { return len(s.writer.Passes) > 0 }

// Managed reports whether inferpair starts and stops the server.
func (s *Side) Managed() bool { return s.server.Target.Managed() }

// Up reports whether the server can be sent a pass.
func (s *Side) Up() bool { return s.server.Info != nil }

// IsStock reports whether the side's own answers are the scripts.
func (s *Side) IsStock() bool { return s.session.stock == &s.writer.Capture }

// Kept reports whether the side is a stock whose stored answers are used, so that it is needed only to settle a doubt.
func (s *Side) Kept() bool {
	return s.IsStock() && s.session.baseline != nil && s.session.baseline.Complete
}

// Absent reports whether the side is a kept stock that cannot be asked anything.
func (s *Side) Absent() bool { return s.absent }

// IsReference reports whether the side only scores stock's tokens.
func (s *Side) IsReference() bool { return s.server.Target.Role == record.Reference }

// Launches is how often this session has started the server.
func (s *Side) Launches() int { return s.launches }

// StartTime is what a start of the server costs, or 0 while that is unknown.
func (s *Side) StartTime() time.Duration {
	for _, start := range slices.Backward(s.writer.Starts) {
		if s.startTime == 0 && start.LoadS != nil {
			return inSeconds(*start.LoadS) // an earlier attempt measured it
		}
	}
	return s.startTime
}

// reach starts the server if it is managed, and probes it.
func (s *Side) reach(ctx context.Context) error {
	if s.Managed() {
		s.activity("starting the server")
		s.launches++
	}
	if err := s.server.Start(ctx, len(s.writer.Starts)+1); err != nil {
		return err
	}
	if s.begun() {
		s.server.ContinueFrom(s.writer.Server)
	} else if s.session.baseline != nil && !s.IsReference() {
		s.server.ContinueFrom(s.session.baseline.Server)
	}
	err := s.server.Probe(ctx)
	s.startTime = time.Since(s.server.Began.Began)
	if !s.Managed() && err == nil && s.other() != nil {
		s.server.Began.Spins = s.server.Spins(ctx)
	}
	if !s.Managed() || s.session.requests == nil || ctx.Err() != nil {
		return err
	}
	// Probing sends the first requests, and a kernel that crashes on any request does so here.
	if account := s.server.Outage(ctx); account != "" {
		return s.recordEarlyCrash(account)
	}
	return err
}

// CheckAlive records the crash of a managed server that has not survived its passes.
func (s *Side) CheckAlive() error {
	if account := s.server.Death(); account != "" {
		s.writer.AddNotes(s.server.TakeNotes()...)
		return RecordCrash(s.writer, s.Label(), account)
	}
	return nil
}

// Stop ends a managed server that is up, and checks its log, which only then is whole.
func (s *Side) Stop(ctx context.Context) error {
	if !s.server.Launched() {
		return nil
	}
	stopping := time.Now()
	var err error
	if other := s.other(); other != nil && other.server.Launched() {
		err = s.server.StopBeside(other.server)
	} else {
		err = s.server.Stop(ctx)
	}
	if err != nil {
		return err
	}
	s.startTime += time.Since(stopping)
	return s.checkLogs()
}

// checkLogs checks the log of every start that the capture has passes of.
func (s *Side) checkLogs() error {
	for number, start := range s.writer.Starts {
		owned := func(pass record.Pass) bool { return pass.Start == number }
		if s.logChecked[number] || !slices.ContainsFunc(s.writer.Passes, owned) {
			continue
		}
		unpatched, err := s.server.Target.CheckLog(start)
		// A log without the patch's line may be that of a stock server, so the passes of that start are dropped.
		if unpatched && !s.writer.Complete {
			if err := s.writer.DropPasses(owned); err != nil {
				return record.WriteError(err)
			}
		}
		if err != nil {
			return err
		}
		s.logChecked[number] = true
	}
	return nil
}

func (s *Side) recordEarlyCrash(account string) error {
	if s.writer.ID == "" {
		// Nothing is known of the server, so the bodies are stored as stock's server was sent them.
		info := s.session.stock.Server
		info.Version, info.Settings = "", nil
		info.FoundCommand, info.ProgramDigest, info.ModelDigest = "", nil, nil
		s.server.Assume(info)
		if err := s.openManifest(); err != nil {
			return err
		}
	}
	s.writer.Starts = append(s.writer.Starts, s.server.Began)
	return RecordCrash(s.writer, s.Label(), account)
}

// RecordCrash stores how a server went down in a capture's latest start, if it has one. It returns a CrashError, unless
// that could not be stored.
func RecordCrash(writer *record.Writer, label, account string) error {
	if last := len(writer.Starts) - 1; last >= 0 {
		writer.Starts[last].Crash, writer.Complete = account, false
		if err := writer.Save(); err != nil {
			return record.WriteError(err)
		}
	}
	return &CrashError{Dir: writer.Dir, label: label, account: account}
}

func (s *Side) save() error {
	s.writer.AddNotes(s.server.TakeNotes()...)
	return record.WriteError(s.writer.Save())
}

func (s *Side) activity(text string) { s.session.report(Progress{Label: s.Label(), Activity: text}) }
