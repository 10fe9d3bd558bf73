//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/montanaflynn/stats"
)

// agreement gives one real server the same requests from inferpair and from a peer. The server's speed drifts
// by more than the tools differ, so each tool's figures are first divided by the server's own for those requests.
func (b *bench) agreement() error {
	index := slices.IndexFunc(b.peers, func(p peer) bool { return p.name == "vllm bench serve" })
	if index < 0 || b.llamaURL == "" {
		return errors.New("it needs vllm among the peers, and a llama-server")
	}
	l := load{concurrency: 1, requests: 12, tokens: 24}
	lines := [][]string{{"On llama-server", "Mean TTFT (ms)", "Prefill in the server's log (ms)", "Output tokens/s",
		"Tokens/s in the server's log"}}
	var ttftRatios, rateRatios [2]float64
	for i, name := range []string{"inferpair", b.peers[index].name} {
		measure := b.inferpairOnLlama
		if i == 1 {
			measure = func(l load) ([]observed, float64, error) { return b.peerOnLlama(b.peers[index], l) }
		}
		requests, rate, err := measure(l)
		if err != nil {
			return err
		}
		ttft := 0.0
		for _, request := range requests {
			ttft += 1e3 * request.ttft / float64(len(requests))
		}
		prefill, prefillErr := b.loggedMean("prompt eval time", l.requests)
		total, totalErr := b.loggedMean("total time", l.requests)
		if err := cmp.Or(prefillErr, totalErr); err != nil {
			return err
		}
		ownRate := 1e3 * float64(l.tokens) / total
		ttftRatios[i], rateRatios[i] = ttft/prefill, rate/ownRate
		lines = append(lines, []string{name, number(ttft, 1), number(prefill, 1), number(rate, 2), number(ownRate, 2)})
	}
	b.tables = append(b.tables, table(lines))
	ttft, rate := 100*(ttftRatios[0]/ttftRatios[1]-1), 100*(rateRatios[0]/rateRatios[1]-1)
	b.report(max(math.Abs(ttft), math.Abs(rate)) <= 5, "TTFT and throughput against a peer's, on a real llama-server",
		"within 5%", "%+.1f%% and %+.1f%%", ttft, rate)
	return nil
}

// loggedMean is the mean, in milliseconds, of a time that llama-server has logged for its latest requests.
func (b *bench) loggedMean(name string, requests int) (float64, error) {
	log, err := os.ReadFile(b.llamaLog)
	if err != nil {
		return 0, err
	}
	var times []float64
	for _, match := range regexp.MustCompile(name+` = +(\d+\.\d+) ms`).FindAllSubmatch(log, -1) {
		milliseconds, _ := strconv.ParseFloat(string(match[1]), 64) // the pattern has checked it
		times = append(times, milliseconds)
	}
	if len(times) < requests {
		return 0, fmt.Errorf("%s has the %s of only %d requests", b.llamaLog, name, len(times))
	}
	return stats.Mean(times[len(times)-requests:])
}

func (b *bench) inferpairOnLlama(l load) ([]observed, float64, error) {
	p, err := b.capture("llama", b.llamaURL, l, "--text-only")
	if err == nil {
		err = b.run(p)
	}
	if err != nil {
		return nil, 0, err
	}
	requests, pass, err := readInferpair(p, l)
	if err != nil {
		return nil, 0, err
	}
	return requests, float64(l.totalTokens()) / pass.WallS, nil
}

func (b *bench) peerOnLlama(tool peer, l load) ([]observed, float64, error) {
	p, err := b.peerProcess(tool, b.llamaURL, l)
	if err == nil {
		err = b.run(p)
	}
	var result vLLMResult
	if err == nil {
		err = readJSON(filepath.Join(p.dir, "result.json"), &result)
	}
	if err != nil {
		return nil, 0, err
	}
	if result.Completed != l.requests {
		return nil, 0, fmt.Errorf("%s completed %d requests of %d; see %s", tool.name, result.Completed, l.requests,
			p.dir)
	}
	requests, err := tool.read(p.dir)
	return requests, result.Throughput, err
}
