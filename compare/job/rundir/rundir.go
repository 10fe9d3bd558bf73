// Package rundir knows what lies in the folder of a run, and how the run is taken again.
package rundir

import (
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

var outFlag = regexp.MustCompile(`^--?out(=|$)`)

// asArgument keeps a path from being taken for a flag.
func asArgument(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}
