package locate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/job/rundir"
)

// The files of a case.
const (
	caseFile = "requests.jsonl"
	runFile  = "run.sh"
	curlFile = "curl.sh"
	pageFile = "bug-report.md"
)

func (s *searcher) path(name string) string { return filepath.Join(rundir.Case(s.Dir), name) }

// invocation is the command that sends a case, as far as it is known before the case is confirmed.
func (s *searcher) invocation() []string {
	return slices.Concat([]string{"inferpair", "run"}, s.Args)
}

// workloadFlags complete it, but for the requests and the output folder.
func (s *searcher) workloadFlags(level int) []string {
	stored := s.Stock.Workload
	flags := []string{
		"--concurrency", strconv.Itoa(level), "--runs", strconv.Itoa(s.runs), "--starts", "1",
		"--warmup", strconv.Itoa(s.warmup), "--api", string(stored.API), "--seed", strconv.FormatInt(stored.Seed, 10),
		"--prompt-scoring=" + strconv.FormatBool(s.scoring), "--extra-prompts", "0", "--behaviour=false",
		"--speed=false",
	}
	if s.Stock.Schedule.Wave {
		flags = append(flags, "--wave")
	}
	if stored.TopLogprobs == 0 {
		return append(flags, "--text-only")
	}
	return append(flags, "--top-logprobs", strconv.Itoa(stored.TopLogprobs))
}

func (s *searcher) describe(c trialCase) string {
	prompt, tokens, cache := 0, 0, "off"
	for _, request := range c.requests {
		prompt, tokens = max(prompt, len(s.contexts.promptOf(request))), max(tokens, request.MaxTokens)
	}
	if usesCache(c.requests) {
		cache = "on"
	}
	text := fmt.Sprintf("%s at concurrency %d", english.Plural(len(c.requests), "request", ""), c.level)
	if prompt > 0 {
		text += fmt.Sprintf(", up to %d prompt tokens", prompt)
	}
	text += fmt.Sprintf(", %s, prefix cache %s", english.Plural(tokens, "generated token", ""), cache)
	if s.needsAge() {
		text += fmt.Sprintf(", after %d other requests", s.warmup)
	}
	return text
}

// write stores the case's requests, in place of those of an earlier search.
// Unconfirmed says why the case was not seen to fail again, if it was not.
func (s *searcher) write(c trialCase, unconfirmed string) (*Outcome, error) {
	if err := os.MkdirAll(s.path(""), 0o777); err != nil {
		return nil, err
	}
	for _, stale := range []string{runFile, curlFile, pageFile} {
		_ = os.Remove(s.path(stale))
	}
	outcome := &Outcome{Located: rundir.Located{Narrowed: s.narrowed}, Files: []string{s.path(caseFile)}}
	outcome.Narrowed.Case, outcome.Narrowed.Unconfirmed = s.describe(c), unconfirmed
	for _, request := range c.requests {
		outcome.Narrowed.RequestIDs = append(outcome.Narrowed.RequestIDs, request.ID)
	}
	return outcome, writeRequests(s.path(caseFile), standAlone(c.requests))
}

// handOver writes a case that failed when it was replayed.
func (s *searcher) handOver(replayed replay) (*Outcome, error) {
	outcome, err := s.write(replayed.trialCase, "")
	if err != nil {
		return nil, err
	}
	bodies, err := replayed.patched.ReadBodies()
	if err != nil {
		return nil, err
	}
	// The stored invocation is the command with its credentials removed.
	command := slices.Concat(replayed.patched.Invocation, s.workloadFlags(replayed.level))
	outcome.Command = record.CommandLine(slices.Concat(command,
		[]string{"--requests", s.path(caseFile), "--out", s.path("result")})...)
	outcome.Script = s.path(runFile)
	page := bugReport{replayed: replayed, narrowed: outcome.Narrowed, bodies: bodies, redact: s.Redact}
	for _, file := range []struct {
		name, text string
		mode       os.FileMode
	}{
		{runFile, s.runScript(command), 0o777},
		{curlFile, s.curlScript(replayed.trial, bodies), 0o777},
		{pageFile, page.String(), 0o666},
	} {
		if err := os.WriteFile(s.path(file.name), []byte(file.text), file.mode); err != nil {
			return nil, fmt.Errorf("cannot write the case: %w", err)
		}
		outcome.Files = append(outcome.Files, s.path(file.name))
	}
	return outcome, nil
}
