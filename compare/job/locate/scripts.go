package locate

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

// runScript runs the command, which names neither the requests nor an output folder, from anywhere and any number of
// times. It needs no program but the shell and inferpair.
func (s *searcher) runScript(command []string) string {
	var script strings.Builder
	script.WriteString(`#!/bin/sh
# Exits 1 for as long as the patched server gets this case wrong. Arguments go to inferpair run, and a flag given
# there, such as --patched-cmd, replaces the one below. Each run leaves a folder result-N beside this file.
case $0 in */*) here=${0%/*} ;; *) here=. ;; esac
here=$(CDPATH='' cd -- "$here" && pwd) || exit 2
n=1
while [ -e "$here/result-$n" ]; do n=$((n + 1)); done
`)
	hasPaths := s.Job.Stock.Command+s.Job.Patched.Command+s.Job.Stock.CAFile+s.Job.Patched.CAFile != ""
	if dir, err := filepath.Abs(s.From); err == nil && hasPaths {
		script.WriteString("# The servers' paths may be relative to the folder where the case was found.\n")
		fmt.Fprintf(&script, "[ ! -d %s ] || cd %[1]s || exit 2\n", record.CommandLine(dir))
	}
	line := record.CommandLine(command...)
	if strings.Contains(line, "[redacted]") {
		script.WriteString("# A credential was removed. Put it back in place of [redacted].\n")
	}
	// An empty config file keeps one that lies in the working folder from changing the case.
	fmt.Fprintf(&script, `exec %s \
  --config /dev/null --requests "$here/%s" --out "$here/result-$n" "$@"`+"\n", line, caseFile)
	return script.String()
}

// curlScript sends the case without inferpair, and says in comments what to look for.
func (s *searcher) curlScript(replayed trial, bodies []record.Body) string {
	c := replayed.trialCase
	var script strings.Builder
	comment := func(format string, args ...any) {
		fmt.Fprintln(&script, "#", report.Plain(fmt.Sprintf(format, args...)))
	}
	script.WriteString("#!/bin/sh\n")
	comment("The case: %s.", s.describe(c))
	comment("This sends it to the server at $1, and writes each answer to answer-N.txt.")
	comment("%s", replayed.Verdict.Reasons[0])
	if worst := replayed.cell().Comparison.Evidence.Worst; len(worst) > 0 {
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
	fmt.Fprintf(&script, "url=${1:-%s}\n", record.CommandLine(replayed.patched.Server.URL))
	stages := map[string]int{}
	for _, request := range c.requests {
		stages[request.ID] = request.Stage
	}
	curl := func(body record.Body, output string) string {
		return fmt.Sprintf(`curl -sSN "$url"%s -H 'Content-Type: application/json' -o %s -d %s`,
			record.CommandLine(body.Route), output, record.CommandLine(string(body.Body)))
	}
	if s.needsAge() {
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
	return script.String()
}

func listAlternatives(side result.Continuation) string {
	var listed []string
	for _, alternative := range side.Alternatives[:min(len(side.Alternatives), shownAlternatives)] {
		listed = append(listed, fmt.Sprintf("%s %.4f", tokenName(alternative), alternative.Logprob))
	}
	return cmp.Or(strings.Join(listed, ", "), "not shown")
}
