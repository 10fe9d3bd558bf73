package server

import (
	"context"
	"errors"
	"time"

	"github.com/inferpair/inferpair/telemetry"
)

// This file tells whether a server that is up leaves the machine to a second one.

const (
	// noticedBytes is about how much a desktop's own use of VRAM moves.
	noticedBytes = 256 << 20
	// spareBytes must stay free on a card. llama.cpp fits a model to all but 1 GiB, and silently runs the rest on the CPU.
	spareBytes = 1<<30 + noticedBytes
	// growth is what a second server may need beyond the first, as a factor.
	growth = 1.1
)

// LacksRoom says why a managed server does not leave room for so many more of its size, or is empty.
func (s *Server) LacksRoom(ctx context.Context, more float64) string {
	use := s.monitor.Use(ctx)
	for address, held := range s.held(use) {
		if card := use.Cards[address]; card.FreeBytes < more*growth*held+spareBytes {
			return "both do not fit in the GPU's memory"
		} else if !card.TellsOwners {
			return "the GPU does not tell each one's memory"
		}
	}
	switch {
	case !use.SeesProcesses:
		return "their processes cannot be seen, so nothing shows that both fit"
	case use.AvailableBytes < more*growth*use.ResidentBytes+noticedBytes:
		return "both do not fit in the machine's memory"
	}
	return ""
}

// held is the VRAM that a managed server has taken, on each card that it uses.
func (s *Server) held(use telemetry.Use) map[string]float64 {
	held := map[string]float64{}
	for address, card := range use.Cards {
		if bytes := card.UsedBytes - s.process.idleVRAM[address]; bytes >= noticedBytes {
			held[address] = bytes
		}
	}
	return held
}

// Spins reports whether the server keeps the machine busy enough to slow another, though it has nothing to do.
func (s *Server) Spins(ctx context.Context) bool {
	return s.busyFor(ctx, 200*time.Millisecond, s.process != nil) >= longestPolling
}

// Lingers is how long a server that has just answered goes on using the processor, by polling for more work.
// It returns when that has ended.
func (s *Server) Lingers(ctx context.Context) time.Duration {
	if s.Began.Spins { // no wait would help
		return 0
	}
	return s.busyFor(ctx, 50*time.Millisecond, false)
}

// longestPolling also covers a card, which reports its load up to a second late.
const longestPolling = 2400 * time.Millisecond

// busyFor waits for a quiet window, and gives the time before it.
func (s *Server) busyFor(ctx context.Context, window time.Duration, watchCard bool) (busy time.Duration) {
	const quietCores, busyPoints, coresBesideGPU = 0.15, 25, 8
	before, most := s.monitor.Use(ctx), quietCores
	if !before.SeesProcesses && (!watchCard || len(before.Cards) == 0) {
		return 0
	}
	for _, card := range before.Cards {
		if card.TellsOwners { // the work is the GPU's, so a scheduler that polls on one of many cores costs nothing
			most = max(most, float64(s.Hardware().Cores)/coresBesideGPU)
		}
	}
	for busy < longestPolling {
		began := time.Now()
		time.Sleep(window)
		now := s.monitor.Use(ctx)
		usesCard := watchCard && busiest(now) > s.process.idleBusy+busyPoints
		if ctx.Err() != nil || now.CPUS-before.CPUS <= most*time.Since(began).Seconds() && !usesCard {
			break
		}
		before, busy = now, busy+time.Since(began)
	}
	return busy
}

func busiest(use telemetry.Use) (percent float64) {
	for _, card := range use.Cards {
		percent = max(percent, card.BusyPercent)
	}
	return percent
}

// MakeRoom puts a managed server to sleep, and reports whether another of its size can then have its cards. If not, the
// caller must wake it or stop it.
func (s *Server) MakeRoom(ctx context.Context) bool {
	held := s.held(s.monitor.Use(ctx))
	if len(held) == 0 || s.Sleep(ctx) != nil {
		return false
	}
	const pause, tries = 200 * time.Millisecond, 25
	for range tries {
		use, fits := s.monitor.Use(ctx), true
		for address, bytes := range held {
			fits = fits && use.Cards[address].FreeBytes >= bytes
		}
		if fits {
			return true
		}
		time.Sleep(pause)
	}
	return false
}

// Sleep has a managed server give up the GPU until it is woken. It does nothing to one that is asleep or down.
func (s *Server) Sleep(ctx context.Context) (err error) {
	switch {
	case s.process == nil || s.process.wake != nil:
		return nil
	case !s.CanSleep(ctx):
		return errCannotSleep
	}
	s.process.wake, err = s.Client.Sleep(ctx)
	return err
}

var errCannotSleep = errors.New("it was not started in a way that lets it sleep")

// Wake does nothing unless the server is asleep.
func (s *Server) Wake(ctx context.Context) error {
	if s.process == nil || s.process.wake == nil {
		return nil
	}
	wake := s.process.wake
	s.process.wake = nil
	return wake(ctx)
}
