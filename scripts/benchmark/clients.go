//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/capture/record"
)

// paced is 256 streams at 50 tokens a second.
var paced = load{concurrency: 256, requests: 512, tokens: 128, firstToken: 100 * time.Millisecond,
	gap: 20 * time.Millisecond}

// repeats is how often a run of a few seconds is made; the median counts.
const repeats = 3

// cost is what one client added to a paced load. Errors are 99th percentiles in milliseconds, NaN if not measured.
type cost struct {
	name                string
	microsPerToken      float64
	ttftError, gapError float64
}

func microsPerToken(cpu time.Duration, l load) float64 {
	return cpu.Seconds() * 1e6 / float64(l.totalTokens())
}

// serve runs the client that prepare makes against the server.
func (b *bench) serve(server *replay, prepare func(url string) (*process, error)) (*process, error) {
	if err := server.start(); err != nil {
		return nil, err
	}
	p, err := prepare(server.url)
	if err == nil {
		err = b.run(p)
	}
	return p, cmp.Or(err, server.stop())
}

// clients puts every tool on one stream of text, and measures its CPU time and the error of its timings.
func (b *bench) clients() error {
	events := vLLMShape.textEvents()
	newServer := func() *replay { return &replay{load: paced, shape: vLLMShape, events: events, tagged: true} }
	floor, ours, err := b.againstFloor(newServer, "--text-only")
	if err != nil {
		return err
	}
	b.reportCPU("Client CPU per streamed token", floor, ours, 1.25)
	costs := []cost{floor, ours}
	best := cost{ttftError: 1, gapError: 1} // the target, until a peer does better
	var failures []error
	for _, tool := range b.peers {
		theirs, err := b.peerCost(tool, newServer())
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", tool.name, err))
			continue
		}
		costs = append(costs, theirs)
		if best.ttftError = min(best.ttftError, theirs.ttftError); theirs.gapError < best.gapError {
			best.gapError = theirs.gapError
		}
	}
	lines := [][]string{{"Client", "CPU per token (µs)", "TTFT error, p99 (ms)", "Gap error, p99 (ms)"}}
	for _, c := range costs {
		lines = append(lines, []string{c.name, number(c.microsPerToken, 1), number(c.ttftError, 2),
			number(c.gapError, 2)})
	}
	b.tables = append(b.tables, table(lines))
	target := "p99 under 1 ms"
	if len(costs) > 2 {
		target += ", and below every peer's"
	}
	b.report(ours.ttftError < best.ttftError && ours.gapError < best.gapError,
		"Error added to TTFT and to token gaps, 256 streams at 50 tokens/s", target,
		"%.2f ms and %.2f ms", ours.ttftError, ours.gapError)
	return errors.Join(failures...)
}

func number(value float64, decimals int) string {
	if math.IsNaN(value) {
		return "not measured"
	}
	return fmt.Sprintf("%.*f", decimals, value)
}

// againstFloor measures the floor and inferpair in turns, so that a drift in the machine's speed falls on both.
func (b *bench) againstFloor(newServer func() *replay, flags ...string) (floor, ours cost, err error) {
	var floors, own [repeats]cost
	for i := range repeats {
		if floors[i], err = b.floorCost(newServer()); err != nil {
			return floor, ours, err
		}
		if own[i], err = b.inferpairCost(newServer(), flags...); err != nil {
			return floor, ours, err
		}
	}
	return median(floors), median(own), nil
}

// median takes the median of each figure.
func median(costs [repeats]cost) cost {
	var cpu, ttft, gap []float64
	for _, c := range costs {
		cpu, ttft, gap = append(cpu, c.microsPerToken), append(ttft, c.ttftError), append(gap, c.gapError)
	}
	middle := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[repeats/2] }
	return cost{costs[0].name, middle(cpu), middle(ttft), middle(gap)}
}

func (b *bench) reportCPU(name string, floor, ours cost, most float64) {
	ratio := ours.microsPerToken / floor.microsPerToken
	b.report(ratio <= most, name, fmt.Sprintf("at most %g times the floor's", most),
		"%.2f times (%.1f µs against %.1f µs)", ratio, ours.microsPerToken, floor.microsPerToken)
}

func (b *bench) floorCost(server *replay) (cost, error) {
	p, err := b.serve(server, func(url string) (*process, error) { return b.floor(url, server.load) })
	if err != nil {
		return cost{}, err
	}
	return cost{"floor: read and discard", microsPerToken(p.cpuTime, server.load), math.NaN(), math.NaN()}, nil
}

// inferpairCost counts the whole process, from starting to having compressed its capture.
func (b *bench) inferpairCost(server *replay, flags ...string) (cost, error) {
	p, err := b.serve(server, func(url string) (*process, error) {
		return b.capture("replay", url, server.load, flags...)
	})
	if err != nil {
		return cost{}, err
	}
	result := cost{name: "inferpair", microsPerToken: microsPerToken(p.cpuTime, server.load)}
	if !server.tagged {
		_, err = eachResponse(p, server.load, func(*record.Response) {})
		return result, err
	}
	requests, _, err := readInferpair(p, server.load)
	if err == nil {
		result.ttftError, result.gapError, err = timingErrors(requests, server)
	}
	return result, err
}

// peerCost counts only from the first request to the last token, which leaves out the tool's start and its report.
func (b *bench) peerCost(tool peer, server *replay) (cost, error) {
	var before, after time.Duration
	p, err := b.serve(server, func(url string) (*process, error) {
		p, err := b.peerProcess(tool, url, server.load)
		server.begin = func() { before = p.sessionCPU() }
		server.end = func() { after = p.sessionCPU() }
		return p, err
	})
	if err != nil {
		return cost{}, err
	}
	result := cost{name: tool.name, microsPerToken: microsPerToken(after-before, server.load)}
	requests, err := tool.read(p.dir)
	if err == nil {
		result.ttftError, result.gapError, err = timingErrors(requests, server)
	}
	return result, err
}

// timingErrors compares each time that a tool reports with the server's own for that very token.
func timingErrors(requests []observed, server *replay) (ttft, gap float64, err error) {
	if len(requests) != server.requests {
		return 0, 0, fmt.Errorf("it reports %d requests of %d", len(requests), server.requests)
	}
	var ttfts, gaps []float64
	for _, request := range requests {
		truth, err := truthOf(request, server.log)
		if err != nil {
			return 0, 0, err
		}
		if len(truth.written) != server.tokens || request.gaps != nil && len(request.gaps) != server.tokens-1 {
			return 0, 0, fmt.Errorf("it reports %d gaps where %d tokens were sent", len(request.gaps),
				len(truth.written))
		}
		ttfts = append(ttfts, 1e3*math.Abs(request.ttft-truth.written[0].Sub(truth.received).Seconds()))
		for i, reported := range request.gaps {
			gaps = append(gaps, 1e3*math.Abs(reported-truth.written[i+1].Sub(truth.written[i]).Seconds()))
		}
	}
	ttft, err = stats.Percentile(ttfts, 99)
	gap, _ = stats.Percentile(gaps, 99) // NaN if there are none
	return ttft, gap, err
}

// logprobs sets inferpair, recording to disk, against the floor on the same stream of logprobs.
func (b *bench) logprobs() error {
	for _, s := range []shape{vLLMShape, llamaCppShape} {
		events := s.logprobEvents(0)
		floor, ours, err := b.againstFloor(func() *replay { return &replay{load: paced, shape: s, events: events} })
		if err != nil {
			return err
		}
		b.reportCPU(fmt.Sprintf("Client CPU with top-10 logprobs recorded, %s events", s), floor, ours, 3)
	}
	return nil
}
