//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

// observed is what a tool reports of one request. Times are in seconds.
type observed struct {
	text, clientID string // one of them tells which request it was
	ttft           float64
	gaps           []float64 // nil if the tool keeps none
}

const promptFile = "prompts.jsonl"

// prompt pads its number, so that the first hundred prompts have as many tokens as each other.
func prompt(i int) string {
	return fmt.Sprintf("Report %02d. The harbour was quiet that morning, "+
		"and the first thing that the pilot noticed was", i)
}

// writePrompts gives each prompt under the field that the tool reads.
func writePrompts(dir, field string, count int) error {
	var lines bytes.Buffer
	for i := range count {
		fmt.Fprintf(&lines, "{%q:%q}\n", field, prompt(i))
	}
	return os.WriteFile(filepath.Join(dir, promptFile), lines.Bytes(), 0o600)
}

func words(format string, arguments ...any) []string {
	return strings.Fields(fmt.Sprintf(format, arguments...))
}

// capture prepares inferpair for a load. Its capture is captureDir.
func (b *bench) capture(label, url string, l load, more ...string) (*process, error) {
	p, err := b.newProcess("inferpair")
	if err != nil {
		return nil, err
	}
	// The behaviour stage is off, so that inferpair sends the load and nothing else, as the other clients do.
	p.arguments = append([]string{b.inferpair}, words("capture --url %s --label %s --out %s --requests %s "+
		"--concurrency %d --runs 1 --warmup 0 --max-tokens %d --behaviour=false",
		url, label, captureDir, promptFile, l.concurrency, l.tokens)...)
	p.arguments = append(p.arguments, more...)
	return p, writePrompts(p.dir, "prompt", l.requests)
}

const captureDir = "capture"

// eachResponse visits the responses of inferpair's one timed pass, none of which may have failed or ended short.
func eachResponse(p *process, l load, visit func(*record.Response)) (*record.Pass, error) {
	capture, err := record.Open(filepath.Join(p.dir, captureDir))
	if err != nil {
		return nil, err
	}
	if len(capture.Passes) != 1 || capture.Passes[0].Responses.Lines != l.requests {
		return nil, fmt.Errorf("%s does not hold one pass of %d requests", p.dir, l.requests)
	}
	return &capture.Passes[0], capture.EachResponse(&capture.Passes[0], func(r *record.Response) error {
		if r.Error != nil {
			return r.Error
		}
		if r.OutputTokens == nil || *r.OutputTokens != l.tokens || capture.Workload.TopLogprobs > 0 &&
			len(r.TopIDs) != l.tokens*topLogprobs {
			return fmt.Errorf("request %s in %s lacks tokens", r.Request, p.dir)
		}
		visit(r)
		return nil
	})
}

func readInferpair(p *process, l load) (requests []observed, pass *record.Pass, err error) {
	pass, err = eachResponse(p, l, func(r *record.Response) {
		request := observed{text: r.Text, ttft: float64(r.ArrivalsUS[0]) / 1e6}
		for i, arrival := range r.ArrivalsUS[1:] {
			request.gaps = append(request.gaps, float64(arrival-r.ArrivalsUS[i])/1e6)
		}
		requests = append(requests, request)
	})
	return requests, pass, err
}

func (b *bench) floor(url string, l load) (*process, error) {
	p, err := b.newProcess("floor")
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	p.arguments = append([]string{self}, words("floor -url %s -concurrency %d -requests %d -tokens %d", url,
		l.concurrency, l.requests, l.tokens)...)
	return p, err
}

// truthOf finds the server's record of a request, by the number in its text or the id that the tool sent.
func truthOf(request observed, log []*served) (*served, error) {
	if fields := strings.Fields(request.text); len(fields) > 0 {
		if number, err := strconv.Atoi(strings.TrimPrefix(fields[0], "#")); err == nil && number >= 0 &&
			number < len(log) {
			return log[number], nil
		}
	}
	for _, truth := range log {
		if request.clientID != "" && truth.clientID == request.clientID {
			return truth, nil
		}
	}
	return nil, fmt.Errorf("the server knows no request with id %q or text %.20q", request.clientID, request.text)
}
