package checkout

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/inferpair/inferpair/capture/internal/credential"
	"github.com/inferpair/inferpair/capture/record"
)

var (
	weights = regexp.MustCompile(`\.(safetensors|gguf|bin|pt|pth)$`)
	code    = regexp.MustCompile(`\.(py|sh|js|jar|so|dylib)(\.[\d.]+)?$`)
)

// Lend puts into both trees what the servers' commands name by a relative path, and only the user's side has, such as
// a model that git ignores. It never lends the checkout's code or build, which both sides would then run.
func (p *Pair) Lend(commands ...string) (err error) {
	for _, own := range p.trees {
		for _, word := range credential.Paths(strings.Join(commands, "\n")) {
			if theirs := filepath.Join(p.here, word); !filepath.IsAbs(word) && !exists(filepath.Join(own.home, theirs)) {
				for _, path := range p.toLend(own, theirs) {
					err = errors.Join(err, own.lend(path, record.Within(p.repository.dir, path)))
				}
			}
		}
		own.state.Serves = own.Digest
		err = errors.Join(err, own.save())
	}
	return err
}

func (p *Pair) toLend(own *tree, path string) []string {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	if !record.Within(p.repository.dir, path) { // the whole of a neighbour, such as a virtual environment
		for !exists(filepath.Join(own.home, filepath.Dir(path))) {
			path = filepath.Dir(path)
		}
		return []string{path}
	}
	switch {
	case info.IsDir() && len(weightsIn(path)) > 0:
	case info.IsDir():
		return nil
	case weights.MatchString(path): // with its other shards
		return weightsIn(filepath.Dir(path))
	case info.Mode()&0o111 != 0 || code.MatchString(path):
		return nil
	}
	return []string{path}
}

func weightsIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // the server will say so if it cannot be read
	for _, entry := range entries {
		if weights.MatchString(entry.Name()) && !entry.IsDir() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// lend links to a file or folder. A small file of the checkout is copied, since the server may log to it.
func (t *tree) lend(path string, ofCheckout bool) error {
	lent := filepath.Join(t.home, path)
	info, err := os.Stat(path)
	if err != nil || exists(lent) {
		return err
	} else if err := os.MkdirAll(filepath.Dir(lent), 0o777); err != nil {
		return err
	}
	t.state.Lent = append(t.state.Lent, lent)
	if !ofCheckout || !info.Mode().IsRegular() || info.Size() > largestSource || weights.MatchString(path) {
		return os.Symlink(path, lent)
	}
	content, err := os.ReadFile(path)
	return cmp.Or(err, os.WriteFile(lent, content, info.Mode()))
}
