//go:build linux

package main

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/montanaflynn/stats"
)

// agreement gives one real server the same requests from inferpair, then a peer, then inferpair again.
// The two runs of inferpair show how much the server itself varies.
func (b *bench) agreement() error {
	index := slices.IndexFunc(b.peers, func(p peer) bool { return p.name == "vllm bench serve" })
	if index < 0 || b.llamaURL == "" {
		return errors.New("it needs vllm among the peers, and a llama-server")
	}
	l := load{concurrency: 1, requests: 12, tokens: 24}
	lines := [][]string{{"On llama-server", "Median TTFT (ms)", "Output tokens/s"}}
	var ttfts, rates [3]float64
	for i, name := range []string{"inferpair, before", b.peers[index].name, "inferpair, after"} {
		var requests []observed
		var err error
		if i == 1 {
			requests, rates[i], err = b.peerOnLlama(b.peers[index], l)
		} else {
			requests, rates[i], err = b.inferpairOnLlama(l)
		}
		if err != nil {
			return err
		}
		var values []float64
		for _, request := range requests {
			values = append(values, 1e3*request.ttft)
		}
		if ttfts[i], err = stats.Median(values); err != nil {
			return err
		}
		lines = append(lines, []string{name, number(ttfts[i], 1), number(rates[i], 1)})
	}
	b.tables = append(b.tables, table(lines))
	percent := func(values [3]float64) float64 { return 100 * ((values[0]+values[2])/2/values[1] - 1) }
	b.report(max(math.Abs(percent(ttfts)), math.Abs(percent(rates))) <= 5, "TTFT and throughput against a peer's, on a real llama-server",
		"within 5%", "%+.1f%% and %+.1f%%", percent(ttfts), percent(rates))
	return nil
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
		return nil, 0, fmt.Errorf("%s completed %d requests of %d; see %s", tool.name, result.Completed, l.requests, p.dir)
	}
	requests, err := tool.read(p.dir)
	return requests, result.Throughput, err
}
