package locate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/cmd/inferpair/internal/rundir"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/gate"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/report"
)

const (
	caseDir  = "case"
	caseFile = "requests.jsonl"
)

// replay runs the smallest case as its command would. If it does not fail again, the next larger one has its turn.
func (s *searcher) replay(ctx context.Context) (*Outcome, error) {
	const attempts = 2
	for _, candidate := range slices.Backward(s.failing) {
		for range attempts {
			s.Say("replaying " + s.describe(candidate))
			work, err := s.job(standAlone(candidate.requests), []int{candidate.level})
			if err != nil {
				return nil, err
			}
			work.Plan.Invocation = s.command(candidate.level)
			outcome, err := s.run(ctx, work)
			if errors.Is(err, context.DeadlineExceeded) {
				return s.write(s.current(), "the time budget ran out before it was replayed")
			}
			if err != nil {
				return s.write(s.current(), "it could not be replayed: "+err.Error())
			}
			if outcome.Verdict.Numerics == gate.Different {
				return s.handOver(candidate, work, outcome)
			}
		}
	}
	s.narrowed = gate.Narrowed{}
	return s.write(s.current(), "neither it nor the run's own requests failed when replayed")
}

func standAlone(requests []record.Request) []record.Request {
	requests = slices.Clone(requests)
	for i := range requests {
		requests[i].Phase, requests[i].Repeats = "", ""
	}
	return requests
}

func (s *searcher) path(name string) string { return filepath.Join(s.Dir, caseDir, name) }

func (s *searcher) command(level int) []string {
	stored := s.stock.Workload
	args := slices.Concat([]string{"inferpair", "run"}, s.Args, []string{
		"--requests", s.path(caseFile), "--concurrency", strconv.Itoa(level), "--runs", strconv.Itoa(s.runs), "--starts", "1",
		"--warmup", strconv.Itoa(s.warmup), "--api", string(stored.API), "--seed", strconv.FormatInt(stored.Seed, 10),
		"--prompt-scoring=" + strconv.FormatBool(s.scoring), "--extra-prompts", "0", "--behaviour=false",
	})
	if s.stock.Schedule.Wave {
		args = append(args, "--wave")
	}
	if stored.TopLogprobs == 0 {
		return append(args, "--text-only", "--out", s.path("result"))
	}
	return append(args, "--top-logprobs", strconv.Itoa(stored.TopLogprobs), "--out", s.path("result"))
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
	if s.warmup > s.stock.Schedule.Warmup {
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
	for _, stale := range []string{"run.sh", "curl.sh"} {
		_ = os.Remove(s.path(stale))
	}
	outcome := &Outcome{Narrowed: s.narrowed, Files: []string{s.path(caseFile)}}
	outcome.Narrowed.Case, outcome.Narrowed.Unconfirmed = s.describe(c), unconfirmed
	for _, request := range c.requests {
		outcome.Narrowed.RequestIDs = append(outcome.Narrowed.RequestIDs, request.ID)
	}
	return outcome, writeRequests(s.path(caseFile), standAlone(c.requests))
}

func (s *searcher) handOver(c trialCase, work job.Job, replayed report.Variant) (*Outcome, error) {
	outcome, err := s.write(c, "")
	if err != nil {
		return nil, err
	}
	// The stored invocation is the command with its credentials removed.
	outcome.Reproduced, outcome.Command = true, rundir.ShellLine(replayed.Result.Patched.Invocation...)
	curl, err := s.curlScript(c, work.Patched.Dir, replayed)
	if err != nil {
		return nil, err
	}
	outcome.Files = append(outcome.Files, s.path("run.sh"), s.path("curl.sh"))
	return outcome, cmp.Or(
		os.WriteFile(s.path("run.sh"), []byte("#!/bin/sh\n"+outcome.Command+"\n"), 0o777),
		os.WriteFile(s.path("curl.sh"), []byte(curl), 0o777))
}

// curlScript sends the case without inferpair, and says in comments what to look for.
func (s *searcher) curlScript(c trialCase, patchedDir string, replayed report.Variant) (string, error) {
	patched, err := record.Open(patchedDir)
	if err != nil {
		return "", err
	}
	bodies, err := patched.ReadBodies()
	if err != nil {
		return "", err
	}
	var script strings.Builder
	comment := func(format string, args ...any) {
		fmt.Fprintln(&script, "#", report.Plain(fmt.Sprintf(format, args...)))
	}
	script.WriteString("#!/bin/sh\n")
	comment("The case: %s.", s.describe(c))
	comment("This sends it to the server at $1, and writes each answer to answer-N.txt.")
	comment("%s", replayed.Verdict.Reasons[0])
	if worst := replayed.Result.Cells[0].Comparison.Evidence.Worst; len(worst) > 0 {
		diff := worst[0]
		number := slices.IndexFunc(bodies, func(body record.Body) bool { return body.ID == diff.Request }) + 1
		comment("Logprobs of generated token %d in answer-%d.txt:", diff.Position+1, number)
		comment("  expected (stock): %s", listAlternatives(diff.Stock))
		comment("  actual (patched): %s", listAlternatives(diff.Patched))
	}
	if s.Job.Patched.APIKey != "" || len(s.Job.Patched.Headers) > 0 {
		comment("Add the server's key and headers to each command.")
	}
	redacted := func(body record.Body) bool { return bytes.Contains(body.Body, []byte("[redacted]")) }
	if slices.ContainsFunc(bodies, redacted) {
		comment("A credential was removed from the bodies. Put it back in place of [redacted].")
	}
	fmt.Fprintf(&script, "url=${1:-%s}\n", rundir.ShellLine(patched.Server.URL))
	stages := map[string]int{}
	for _, request := range c.requests {
		stages[request.ID] = request.Stage
	}
	curl := func(body record.Body, output string) string {
		return fmt.Sprintf(`curl -sSN "$url"%s -H 'Content-Type: application/json' -o %s -d %s`,
			rundir.ShellLine(body.Route), output, rundir.ShellLine(string(body.Body)))
	}
	if s.warmup > s.stock.Schedule.Warmup {
		fmt.Fprintf(&script, "for _ in $(seq %d); do %s; done\n", s.warmup, curl(bodies[0], "/dev/null"))
	}
	order := make([]int, len(bodies))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return stages[bodies[a].ID] - stages[bodies[b].ID] })
	running := 0
	for place, i := range order {
		line := curl(bodies[i], fmt.Sprintf("answer-%d.txt", i+1))
		running++
		switch last := place == len(order)-1 || stages[bodies[order[place+1]].ID] != stages[bodies[i].ID]; {
		case c.level == 1:
		case running == c.level || last:
			line, running = line+" &\nwait", 0
		default:
			line += " &"
		}
		fmt.Fprintln(&script, line)
	}
	return script.String(), nil
}

func listAlternatives(side compare.Continuation) string {
	var listed []string
	for _, alternative := range side.Alternatives[:min(len(side.Alternatives), 5)] {
		name := strconv.Quote(alternative.Text)
		if alternative.ID >= 0 {
			name += fmt.Sprintf(" (id %d)", alternative.ID)
		}
		listed = append(listed, fmt.Sprintf("%s %.4f", name, alternative.Logprob))
	}
	return cmp.Or(strings.Join(listed, ", "), "not shown")
}
