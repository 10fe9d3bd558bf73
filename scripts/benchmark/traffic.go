//go:build linux

package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	json "github.com/goccy/go-json"
	"github.com/montanaflynn/stats"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

// atRate is a capture of some prompts, first one at a time and then as so many requests at the load's rate.
func (b *bench) atRate(url string, l load, prompts int, more ...string) (*process, error) {
	// The duration is rounded down, so that it gives just that many requests.
	flags := words("--rate %v --duration %v", l.rate, time.Duration((float64(l.requests)-0.5)/l.rate*1e9))
	return b.capture("server", url, load{concurrency: 1, requests: prompts, tokens: l.tokens},
		append(flags, more...)...)
}

// shown is what `inferpair show` says of one level of a capture.
func (b *bench) shown(p *process, key string, flags ...string) (*result.Setting, error) {
	arguments := append([]string{"show", filepath.Join(p.dir, captureDir), "--format", "json"}, flags...)
	text, err := exec.CommandContext(b.ctx, b.inferpair, arguments...).Output()
	var report struct{ Settings map[string]*result.Setting }
	if err == nil {
		err = json.Unmarshal(text, &report)
	}
	setting := report.Settings["server-"+key]
	if err == nil && (setting == nil || *setting.Errors > 0) {
		err = fmt.Errorf("%s lacks the level %s, or requests failed there", p.dir, key)
	}
	return setting, err
}

// lateness is how long after they were due the requests' first bytes were written.
func (b *bench) lateness() error {
	const prompts = 32
	l := load{rate: 1000, requests: 10_000, tokens: 8, firstToken: 20 * time.Millisecond, gap: 5 * time.Millisecond}
	server := &replay{load: l, shape: vLLMShape, events: vLLMShape.logprobEvents(0)}
	server.requests += prompts
	p, err := b.serve(server, func(url string) (*process, error) { return b.atRate(url, l, prompts) })
	if err != nil {
		return err
	}
	setting, err := b.shown(p, record.TrafficPhase(l.rate))
	if err != nil {
		return err
	}
	late := setting.Traffic.LatenessS
	b.report(*late.P99 < 1e-3, "Lateness in sending at 1,000 requests a second, top 10", "p99 under 1 ms",
		"%.2f ms (median %.2f, most %.1f)", 1e3**late.P99, 1e3**late.P50, 1e3**late.Max)
	return nil
}

// goodput has inferpair and aiperf load one real server at the same time, each with Poisson arrivals of its own, so
// that both meet the same queue. In turns, they would differ by the server's speed at the time, which a queue
// magnifies. Together they keep it busy for about 40% of the time, and the service level is one that a request misses
// if it has to queue for long.
func (b *bench) goodput() error {
	index := slices.IndexFunc(b.peers, func(p peer) bool { return p.name == "aiperf" })
	if index < 0 || b.llamaURL == "" {
		return errors.New("it needs aiperf among the peers, and a llama-server")
	}
	l := load{concurrency: 1, requests: 8, tokens: 8}
	p, err := b.capture("server", b.llamaURL, l, "--text-only", "--warmup", "2")
	if err == nil {
		err = b.run(p)
	}
	if err != nil {
		return err
	}
	idle, err := b.shown(p, "c1")
	if err != nil {
		return err
	}
	l.rate, l.requests = math.Ceil(20 / *idle.E2ES.Mean)/100, 40
	sloMS := math.Round(1e3 * (*idle.TTFTS.Mean + *idle.E2ES.Mean))

	const rounds = 5
	var ttfts, goodputs [2][]float64
	for round := 1; round <= rounds; round++ {
		var ttft, goodput [2]float64
		var failures [2]error
		var group sync.WaitGroup
		logged, peerEnded := b.llamaLogSize(), make(chan struct{})
		group.Go(func() {
			defer close(peerEnded)
			ttft[1], goodput[1], failures[1] = b.aiperfGoodput(b.peers[index], l, sloMS, round)
		})
		b.awaitRequest(logged, peerEnded) // aiperf takes many seconds to start
		ttft[0], goodput[0], failures[0] = b.inferpairGoodput(l, sloMS, round)
		if group.Wait(); errors.Join(failures[:]...) != nil {
			return errors.Join(failures[:]...)
		}
		for tool := range ttft {
			ttfts[tool], goodputs[tool] = append(ttfts[tool], ttft[tool]), append(goodputs[tool], goodput[tool])
		}
	}
	lines := [][]string{{
		fmt.Sprintf("At %v requests a second each", l.rate), "Mean TTFT (ms)",
		fmt.Sprintf("Goodput within %v ms, a second", sloMS),
	}}
	for tool, name := range []string{"inferpair", "aiperf"} {
		ttft, ttftError := meanAndError(ttfts[tool])
		goodput, goodputError := meanAndError(goodputs[tool])
		lines = append(lines, []string{name, fmt.Sprintf("%.0f ± %.0f", ttft, ttftError),
			fmt.Sprintf("%.3f ± %.3f", goodput, goodputError)})
	}
	b.tables = append(b.tables, table(lines))
	ttft, goodput := errorsApart(ttfts), errorsApart(goodputs)
	b.report(max(ttft, goodput) <= 2, "TTFT and goodput at a fixed rate against aiperf's, on a real llama-server",
		"within 2 standard errors", "%.1f and %.1f", ttft, goodput)
	return nil
}

func (b *bench) llamaLogSize() int64 {
	if info, err := os.Stat(b.llamaLog); err == nil {
		return info.Size()
	}
	return 0
}

// awaitRequest returns once the server's log has grown, or its client has ended.
func (b *bench) awaitRequest(logged int64, ended <-chan struct{}) {
	for b.llamaLogSize() == logged {
		select {
		case <-ended:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func meanAndError(values []float64) (mean, standardError float64) {
	mean, _ = stats.Mean(values) // the library fails only on an empty sample
	deviation, _ := stats.StandardDeviationSample(values)
	return mean, deviation / math.Sqrt(float64(len(values)))
}

func errorsApart(samples [2][]float64) float64 {
	ours, ourError := meanAndError(samples[0])
	theirs, theirError := meanAndError(samples[1])
	return math.Abs(ours-theirs) / math.Hypot(ourError, theirError)
}

func (b *bench) inferpairGoodput(l load, sloMS float64, seed int) (ttftMS, goodput float64, err error) {
	const prompts = 2 // all are of one length
	p, err := b.atRate(b.llamaURL, l, prompts, words("--text-only --seed %d", seed)...)
	if err == nil {
		err = b.run(p)
	}
	if err != nil {
		return 0, 0, err
	}
	setting, err := b.shown(p, record.TrafficPhase(l.rate), words("--slo ttft=%vms", sloMS)...)
	if err != nil {
		return 0, 0, err
	}
	return 1e3 * *setting.TTFTS.Mean, *setting.GoodputRequestsS, nil
}

func (b *bench) aiperfGoodput(tool peer, l load, sloMS float64, seed int) (ttftMS, goodput float64, err error) {
	p, err := b.peerProcess(tool, b.llamaURL, l)
	if err != nil {
		return 0, 0, err
	}
	p.arguments = append(p.arguments, words("--goodput time_to_first_token:%v --random-seed %d "+
		"--extra-inputs temperature:0 --extra-inputs ignore_eos:true --extra-inputs cache_prompt:false", sloMS,
		seed)...)
	type metric struct{ Avg float64 }
	var result struct {
		TTFT    metric `json:"time_to_first_token"`
		Goodput metric `json:"goodput"`
		Count   metric `json:"request_count"`
	}
	if err = b.run(p); err == nil {
		err = readJSON(filepath.Join(p.dir, "artifacts", "profile_export_aiperf.json"), &result)
	}
	if err == nil && int(result.Count.Avg) != l.requests {
		err = fmt.Errorf("aiperf completed %v requests of %d; see %s", result.Count.Avg, l.requests, p.dir)
	}
	return result.TTFT.Avg, result.Goodput.Avg, err
}
