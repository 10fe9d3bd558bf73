// Package rundir knows what lies in the folder of a run, and how the run is taken again.
package rundir

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/job"
	"github.com/inferpair/inferpair/compare/report"
	"github.com/inferpair/inferpair/compare/result"
)

// Sides are the folders of a run's two captures.
func Sides(dir string) (stock, patched string) {
	own := OwnCaptures(dir)
	return own.Stock, own.Patched
}

// OwnCaptures are the captures that a run takes into a folder.
func OwnCaptures(dir string) Captures {
	work := job.New("", "", dir)
	return Captures{work.Stock.Dir, work.Patched.Dir, work.Reference.Dir}
}

// Reproduce is the shell text that takes the captures of some outcomes again, and then judges them with the gate's
// flags. The outcomes share their stock. It is empty for another tool's files.
func Reproduce(gate []string, outcomes ...report.Variant) string {
	sides := []*result.Side{outcomes[0].Result.Stock}
	for _, outcome := range outcomes {
		if patched := outcome.Result.Patched; patched != nil {
			sides = append(sides, patched)
		}
	}
	if len(sides) == 2 && sides[1].Server != nil && sides[1].Server.Source != nil && sides[0].Server.Source != nil {
		line, source := fromCommits(sides[0].Server, sides[1].Server, sides[1].Invocation, gate), sides[1].Server.Source
		if inner, err := filepath.Rel(source.Root, source.Dir); err == nil && inner != "." {
			return record.CommandLine("cd", asArgument(inner)) + "\n" + record.CommandLine(line...)
		}
		return record.CommandLine(line...)
	}
	var dirs []string
	for _, side := range sides {
		dirs = append(dirs, asArgument(side.Dir))
	}
	// The captures' own lines cannot tell the policy, which a config file or a later compare may have given.
	judge, judged := append([]string{"inferpair", "compare"}, gate...), len(sides) > 1
	if slices.ContainsFunc(sides[1:], func(side *result.Side) bool { return side.Origin == sides[0].Origin }) {
		judge = append(judge, "--self-check")
	}
	if reference := outcomes[0].Result.Reference; reference != nil {
		sides, judge = append(sides, reference), append(judge, "--reference="+reference.Dir)
	}
	var lines []string
	for _, side := range sides {
		if line := record.CommandLine(side.Invocation...); line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
		// A demo without --out keeps no captures, and its own line has all of its flags.
		judged = judged && slices.ContainsFunc(side.Invocation, outFlag.MatchString)
	}
	if judged {
		lines = append(lines, record.CommandLine(append(judge, dirs...)...))
	}
	return strings.Join(lines, "\n")
}

// fromCommits is the command line of a run with --git as a stranger can use it: with its commits in place of their
// names, and with the commands, the workload and the policy that a config file gave.
func fromCommits(stock, patched *record.Server, invocation, gate []string) (line []string) {
	for i := 0; i < len(invocation); i++ {
		found := ofThisRun.FindStringSubmatch(invocation[i])
		if found == nil {
			line = append(line, invocation[i])
		} else if found[1] != "" && found[2] == "" {
			i++ // its value
		}
	}
	commits := fmt.Sprintf("%.12s", stock.Source.Commit)
	if !patched.Source.Uncommitted {
		commits += fmt.Sprintf("..%.12s", patched.Source.Commit)
	}
	line = append(line, "--git", commits)
	if build := patched.Source.Build; build != "" {
		line = append(line, "--build", build)
	}
	if stock.Command == patched.Command {
		line = append(line, "--cmd", stock.Command)
	} else {
		line = append(line, "--stock-cmd", stock.Command, "--patched-cmd", patched.Command)
	}
	for _, flag := range slices.Concat(patched.Source.Workload, gate[1:]) {
		name, _, _ := strings.Cut(flag, "=")
		given := func(word string) bool { return word == name || strings.HasPrefix(word, name+"=") }
		if flag != "--tolerance=standard" && !slices.ContainsFunc(invocation, given) {
			line = append(line, flag)
		}
	}
	return line
}

// ofThisRun matches the flags that such a line gives anew or does without. Its groups are the name of one that takes a
// value, and the sign that joins that to it.
var ofThisRun = regexp.MustCompile(
	`^--?(?:(git|build|out|title|note|(?:stock-|patched-)?(?:cmd|env))(=|$)|(?:again|resume)$)`)

var outFlag = regexp.MustCompile(`^--?out(=|$)`)

// asArgument keeps a path from being taken for a flag.
func asArgument(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}
