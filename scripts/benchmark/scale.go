//go:build linux

package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// streams holds every first token back until all the streams are open.
func (b *bench) streams() error {
	l := load{concurrency: 4096, requests: 4096, tokens: 128, gap: 50 * time.Millisecond, allOpen: true}
	server := &replay{load: l, shape: vLLMShape, events: vLLMShape.logprobEvents(0)}
	p, err := b.serve(server, func(url string) (*process, error) { return b.capture("replay", url, l) })
	if err != nil {
		return err
	}
	whole := 0
	if _, err := eachResponse(p, l, func(*record.Response) { whole++ }); err != nil {
		return err
	}
	b.report(server.peak == l.concurrency && whole == l.requests && p.peakMB < 500, "4,096 concurrent streams, top 10",
		"all open at once, none lost, under 500 MB", "%d open, %d lost, %.0f MB", server.peak, l.requests-whole,
		p.peakMB)
	return nil
}

const exitInconclusive = 3

// scale captures and compares a million tokens a side, and then ten times the requests.
func (b *bench) scale() error {
	sides := [2][][]byte{vLLMShape.logprobEvents(0), vLLMShape.logprobEvents(0.001)}
	var captures, compares [2]*process
	for i, requests := range []int{3907, 39070} {
		pair, err := b.capturePair(load{concurrency: 32, requests: requests, tokens: 256}, sides)
		if err != nil {
			return err
		}
		captures[i] = pair[0]
		if compares[i], err = b.newProcess("compare"); err != nil {
			return err
		}
		compares[i].cpu = b.clientCPU + "," + b.serverCPU // no server runs meanwhile
		compares[i].arguments = []string{b.inferpair, "compare", "--speed=false",
			filepath.Join(pair[0].dir, captureDir), filepath.Join(pair[1].dir, captureDir)}
		// A server that answers at once may never have all its streams busy, which can make the verdict inconclusive.
		if err := b.run(compares[i]); err != nil {
			if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != exitInconclusive {
				return err
			}
		}
	}
	growth := captures[1].peakMB / captures[0].peakMB
	b.report(growth <= 1.5, "Capture memory at 10 times the requests", "at most 1.5 times",
		"%.2f times (%.0f MB, then %.0f MB)", growth, captures[0].peakMB, captures[1].peakMB)
	small, large := compares[0], compares[1]
	b.report(small.wall < 5*time.Second && small.peakMB < 300, "`compare` on 1 million tokens a side, top 10",
		"under 5 s and 300 MB",
		"%.1f s, %.0f MB", small.wall.Seconds(), small.peakMB)
	slowdown := large.wall.Seconds() / small.wall.Seconds()
	b.report(slowdown <= 12 && large.peakMB < 700, "`compare` at 10 times the size",
		"at most 12 times the time, and under 700 MB",
		"%.1f times (%.1f s), %.0f MB", slowdown, large.wall.Seconds(), large.peakMB)
	return nil
}

// capturePair takes both sides at once, a core each, since only their memory is measured.
func (b *bench) capturePair(l load, sides [2][][]byte) (pair [2]*process, _ error) {
	var failures [2]error
	var group sync.WaitGroup
	for i, label := range []string{"stock", "patched"} {
		group.Go(func() {
			pair[i], failures[i] = b.serve(&replay{load: l, shape: vLLMShape, events: sides[i]},
				func(url string) (*process, error) {
					p, err := b.capture(label, url, l)
					if err == nil && i == 1 {
						p.cpu = b.serverCPU
					}
					return p, err
				})
		})
	}
	group.Wait()
	return pair, errors.Join(failures[:]...)
}
