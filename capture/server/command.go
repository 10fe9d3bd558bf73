package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/internal/credential"
	"github.com/inferpair/inferpair/capture/record"
)

// This file reads what a server's command shows of where the server runs, and with what.

var (
	// launcher matches a program that starts the server elsewhere, where neither variables nor files reach it unasked.
	launcher = regexp.MustCompile(`(?:^|[\s;&|(/])(ssh|docker|podman|nerdctl|kubectl)\s`)
	variable = regexp.MustCompile(`^[A-Za-z_]\w*=`)
	// namesItsFolder matches how a command hands on its working folder, or something that a build left there.
	namesItsFolder = regexp.MustCompile(`\$\{?PWD\b|\$\(|(^|[\s=:"'])\.[/:\s]`)
)

// launchedBy is the name of the launcher, or is empty.
func (t Target) launchedBy() string {
	return append(launcher.FindStringSubmatch(t.Command), "", "")[1]
}

// Export has a target's command set some variables, each given as NAME=VALUE. As part of the command they are stored,
// compared, screened and repeated with it.
func (t *Target) Export(settings []string) error {
	for _, setting := range settings {
		name, _, _ := strings.Cut(setting, "=")
		switch by := t.launchedBy(); {
		case !variable.MatchString(setting): // it is not echoed, since it may be a credential
			return errors.New("give each of its variables as NAME=VALUE")
		case !t.Managed():
			return errors.New("variables reach only a server that inferpair starts; give --cmd")
		case by != "" && !regexp.MustCompile(`\b`+name+`\b`).MatchString(t.Command):
			return fmt.Errorf("%s would not pass %s on to the server, so name it in the command, "+
				`as with "-e %[2]s" for a container or "%[2]s=$%[2]s" over SSH`, by, name)
		}
	}
	if len(settings) > 0 {
		t.Command = "export " + record.CommandLine(settings...) + "\n" + t.Command
	}
	return nil
}

// CheckSource refuses a server that seems to run no code of its side's tree. Both sides would then run one installed
// program, and agree. Where a compiled program can be seen, the verdict finds that out by itself.
func (s *Server) CheckSource() error {
	source, program := s.Target.Source, s.Info.ProgramDigest
	if source == nil {
		return nil
	}
	var fromTree bool
	if program != nil {
		inTree := func(path string) bool { return record.Within(source.Root, path) }
		fromTree = len(program.SourceRoots) == 0 || slices.ContainsFunc(program.SourceRoots, inTree) ||
			slices.ContainsFunc(program.Files, func(file record.FileDigest) bool { return inTree(file.Path) })
	} else {
		isOwn := func(path string) bool {
			info, err := os.Lstat(filepath.Join(source.Dir, path))
			return err == nil && info.Mode().IsRegular() && strings.Contains(path, "/")
		}
		fromTree = namesItsFolder.MatchString(s.Target.Command) ||
			s.Target.launchedBy() == "" && slices.ContainsFunc(credential.Paths(s.Target.Command), isOwn)
	}
	if fromTree {
		return nil
	}
	return fmt.Errorf("the %s server runs nothing from its own tree, %s, so the patch would not be tested; name its "+
		"program by a path in there, such as .venv/bin/vllm, or hand on that folder as . or $PWD", s.Target.Label, source.Dir)
}
