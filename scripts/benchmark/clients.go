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
var paced = load{concurrency: 256, requests: 512, tokens: 128, firstToken: 100 * time.Millisecond, gap: 20 * time.Millisecond}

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
	floor, err := median(func() (cost, error) { return b.floorCost(newServer()) })
	if err != nil {
		return err
	}
	ours, err := median(func() (cost, error) { return b.inferpairCost(newServer(), "--text-only") })
	if err != nil {
		return err
	}
	costs := []cost{floor, ours}
	best := cost{microsPerToken: math.Inf(1), ttftError: math.Inf(1), gapError: math.Inf(1)}
	var failures []error
	for _, tool := range b.peers {
		theirs, err := b.peerCost(tool, newServer())
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", tool.name, err))
			continue
		}
		costs = append(costs, theirs)
		if theirs.microsPerToken < best.microsPerToken {
			best.name, best.microsPerToken = theirs.name, theirs.microsPerToken
		}
		if best.ttftError = min(best.ttftError, theirs.ttftError); theirs.gapError < best.gapError {
			best.gapError = theirs.gapError
		}
	}
	lines := [][]string{{"Client", "CPU per token (µs)", "TTFT error, p99 (ms)", "Gap error, p99 (ms)"}}
	for _, c := range costs {
		lines = append(lines, []string{c.name, number(c.microsPerToken, 1), number(c.ttftError, 2), number(c.gapError, 2)})
	}
	b.tables = append(b.tables, table(lines))
	if best.name != "" {
		ratio := best.microsPerToken / ours.microsPerToken
		b.report(ratio >= 10, "Client CPU per streamed token", "at most 1/10 of the best peer's", "1/%.1f of %s's", ratio, best.name)
		b.report(ours.ttftError < min(1, best.ttftError) && ours.gapError < min(1, best.gapError),
			"Error added to TTFT and to token gaps, 256 streams at 50 tokens/s", "p99 under 1 ms, and below every peer's",
			"%.2f ms and %.2f ms", ours.ttftError, ours.gapError)
	}
	return errors.Join(failures...)
}

func number(value float64, decimals int) string {
	if math.IsNaN(value) {
		return "not measured"
	}
	return fmt.Sprintf("%.*f", decimals, value)
}

// median repeats a measurement and takes the median of each figure.
func median(measure func() (cost, error)) (cost, error) {
	var last cost
	var cpu, ttft, gap []float64
	for range repeats {
		var err error
		if last, err = measure(); err != nil {
			return last, err
		}
		cpu, ttft, gap = append(cpu, last.microsPerToken), append(ttft, last.ttftError), append(gap, last.gapError)
	}
	middle := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[repeats/2] }
	return cost{last.name, middle(cpu), middle(ttft), middle(gap)}, nil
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
	p, err := b.serve(server, func(url string) (*process, error) { return b.capture("replay", url, server.load, flags...) })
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
			return 0, 0, fmt.Errorf("it reports %d gaps where %d tokens were sent", len(request.gaps), len(truth.written))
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
		floor, err := median(func() (cost, error) { return b.floorCost(&replay{load: paced, shape: s, events: events}) })
		if err != nil {
			return err
		}
		ours, err := median(func() (cost, error) { return b.inferpairCost(&replay{load: paced, shape: s, events: events}) })
		if err != nil {
			return err
		}
		ratio := ours.microsPerToken / floor.microsPerToken
		b.report(ratio <= 3, fmt.Sprintf("Client CPU with top-10 logprobs recorded, %s events", s), "at most 3 times the floor's",
			"%.1f times (%.1f µs against %.1f µs)", ratio, ours.microsPerToken, floor.microsPerToken)
	}
	return nil
}
