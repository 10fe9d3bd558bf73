package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	write := func(path string) error { return os.WriteFile(path, []byte("module example.com/m\n"), 0o600) }
	link := func(path string) error { return os.Symlink("go.mod", path) }
	for _, c := range []struct {
		name  string
		make  func(string) error
		valid bool
	}{{"notes.txt", write, true}, {"0000:03:00.0", write, false}, {"link", link, false}} {
		dir := t.TempDir()
		for _, err := range []error{write(filepath.Join(dir, "go.mod")), os.Mkdir(filepath.Join(dir, ".git"), 0o700), c.make(filepath.Join(dir, c.name))} {
			if err != nil {
				t.Fatal(err)
			}
		}
		if err := check(dir); (err == nil) != c.valid || (err != nil && !strings.Contains(err.Error(), c.name)) {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}
