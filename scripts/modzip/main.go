// Command modzip checks that a clean checkout can be served whole as a Go module.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: modzip DIR")
		os.Exit(2)
	}
	if err := check(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "modzip:", err)
		os.Exit(1)
	}
}

func check(dir string) error {
	goMod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil {
		return err
	}
	files, err := zip.CheckDir(dir)
	faults := []error{err}
	// The go command leaves out symbolic links and the like without a word.
	for _, omitted := range files.Omitted {
		if filepath.Base(omitted.Path) != ".git" {
			faults = append(faults, omitted)
		}
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	return zip.CreateFromDir(io.Discard, module.Version{Path: modfile.ModulePath(goMod), Version: "v0.0.0"}, dir)
}
