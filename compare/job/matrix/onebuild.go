package matrix

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

// checkOneBuild refuses cases that were meant to test one patched build, and tested two. No build has earned a verdict
// that is made of both.
func checkOneBuild(cases []Outcome) error {
	cases = slices.DeleteFunc(slices.Clone(cases), func(judged Outcome) bool { return judged.Error != "" })
	for i, first := range cases {
		for _, second := range cases[:i] {
			if changed := rebuiltBetween(second, first); len(changed) > 0 {
				return fmt.Errorf("the cases tested two patched builds, which differ in %s:\n%s\n%s\n"+
					"run the cases of the other build again, into a new folder",
					strings.Join(changed, ", "), second.describeBuild(), first.describeBuild())
			}
		}
	}
	return nil
}

// rebuiltBetween names what differs between the patched builds of two cases, unless they may be meant to differ.
func rebuiltBetween(a, b Outcome) []string {
	ours, theirs := a.Result.Patched, b.Result.Patched
	givenForAll := slices.ContainsFunc(slices.Concat(ours.Invocation, theirs.Invocation), patchedFlag.MatchString)
	oneProgram := givenForAll || programOf(ours.Server) == programOf(theirs.Server) ||
		rebuiltInPlace(ours.Server.ProgramDigest, theirs.Server.ProgramDigest)
	if ours.Server.Dialect != theirs.Server.Dialect || !oneProgram {
		return nil
	}
	changed, known := buildChanges(ours.Server, theirs.Server)
	stockChanged, _ := buildChanges(a.Result.Stock.Server, b.Result.Stock.Server)
	switch {
	case !known && (a.Folder == b.Folder || len(stockChanged) > 0):
		return nil // a version alone does not tell a new build from another container's image
	case len(stockChanged) > 0 && machineOf(ours) != machineOf(theirs):
		return nil // each kind of machine has builds of its own
	}
	return changed
}

var (
	patchedFlag = regexp.MustCompile(`^--?patched-cmd(=|$)`)
	// program matches a command up to its model, or to the first flag after a path. Flags before that are a launcher's.
	program    = regexp.MustCompile(`(?s)^(.*?)\sserve\b|^(.*?/.*?)\s-|^(.*?)(?:\s-|$)`)
	assignment = regexp.MustCompile(`\b\w+=\S*\s*`)
)

// programOf is the part of a server's command that chooses its build, and not how that is set up.
func programOf(server *record.Server) string {
	command := strings.Join(program.FindStringSubmatch(cmp.Or(server.Command, server.FoundCommand))[1:], "")
	return assignment.ReplaceAllStringFunc(command, func(variable string) string {
		if name, _, _ := strings.Cut(variable, "="); strings.HasSuffix(name, "PATH") || name == "LD_PRELOAD" {
			return variable
		}
		return ""
	})
}

// rebuiltInPlace says that a path held other code for one program than for the other, whatever commands started them.
func rebuiltInPlace(a, b *record.Digest) bool {
	if a == nil || b == nil {
		return false
	}
	return a.SourcesDiffer(b) && slices.Equal(a.SourceRoots, b.SourceRoots) ||
		slices.ContainsFunc(a.Files, func(ours record.FileDigest) bool {
			return slices.ContainsFunc(b.Files, func(theirs record.FileDigest) bool {
				return ours.Path == theirs.Path && ours.Sampled == theirs.Sampled && ours.Sum != theirs.Sum
			})
		})
}

// buildChanges goes by the servers' files where those are known, and else by what they say of themselves.
func buildChanges(a, b *record.Server) (changed []string, filesKnown bool) {
	if a.ProgramDigest != nil && b.ProgramDigest != nil {
		return a.ProgramDigest.Changes(b.ProgramDigest), true
	} else if record.KnownToDiffer(a.Version, b.Version) {
		return []string{"their version"}, false
	}
	return nil, false
}

func machineOf(side *result.Side) string {
	machine := side.Hardware.CPU
	for _, gpu := range side.Hardware.GPUs {
		machine += gpu.Name
	}
	return machine
}

func (c Outcome) describeBuild() string {
	patched := c.Result.Patched
	build := strings.TrimSpace(patched.Server.Dialect + " " + patched.Server.Version)
	if digest := patched.Server.ProgramDigest; digest != nil {
		build += ", program " + digest.Short()
		if digest.Sources != "" {
			build += fmt.Sprintf(", Python files %.12s", digest.Sources)
		}
	}
	return fmt.Sprintf("%s in %s: %s, captured %s", c.Name, c.Folder, build, patched.Captured)
}
