package server

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/internal/credential"
	"github.com/inferpair/inferpair/capture/record"
)

// namesItsFolder matches how a command hands on its working folder, or something that a build left there.
var namesItsFolder = regexp.MustCompile(`\$\{?PWD\b|\$\(|(^|[\s=:"'])\.[/:\s]`)

// CheckSource refuses a server that does not run the code of its side's tree. Both sides would then run one installed
// program, and agree.
func (s *Server) CheckSource() error {
	source, program := s.Target.Source, s.Info.ProgramDigest
	if source == nil {
		return nil
	} else if theirs, ours := standIn(source, program); theirs != "" {
		return fmt.Errorf("the %s server runs %s in place of %s, so the patch would not be tested; "+
			"see PYTHONPATH, LD_LIBRARY_PATH and what is installed", s.Target.Label, theirs, ours)
	}
	var fromTree bool
	if program != nil {
		inTree := func(path string) bool { return record.Within(source.Root, path) }
		fromTree = slices.ContainsFunc(program.SourceRoots, inTree) ||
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
		"program by a path in there, such as build/bin/llama-server or .venv/bin/vllm", s.Target.Label, source.Dir)
}

// standIn finds code from outside the tree that a server runs in place of the tree's own. Program may be nil.
func standIn(source *record.Source, program *record.Digest) (theirs, ours string) {
	if program == nil || len(program.Files) == 0 {
		return "", ""
	}
	// A build leaves its libraries beside the program, which comes first.
	if built := filepath.Dir(program.Files[0].Path); record.Within(source.Root, built) {
		for _, file := range program.Files {
			name, _, isLibrary := strings.Cut(filepath.Base(file.Path), ".so")
			if own := filepath.Join(built, name+".so"); isLibrary && !record.Within(source.Root, file.Path) && isFile(own) {
				return file.Path, own
			}
		}
	}
	for _, changed := range source.Changed {
		module := asImported(os.DirFS(source.Root), changed)
		first := slices.IndexFunc(program.SourceRoots, func(root string) bool { return isFile(filepath.Join(root, module)) })
		if module != "" && first >= 0 && !record.Within(source.Root, program.SourceRoots[first]) {
			return filepath.Join(program.SourceRoots[first], module), filepath.Join(source.Root, changed)
		}
	}
	return "", ""
}

// asImported is a file's path from the folder of its outermost Python package. It is empty if the file is in none.
func asImported(tree fs.FS, name string) (module string) {
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if _, err := fs.Stat(tree, filepath.Join(dir, "__init__.py")); err == nil {
			module, _ = filepath.Rel(filepath.Dir(dir), name) // it lies under that folder
		}
	}
	return module
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
