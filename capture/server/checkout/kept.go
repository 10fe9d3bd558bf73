package checkout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	json "github.com/goccy/go-json"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server"
	"github.com/inferpair/inferpair/capture/server/internal/digest"
	"github.com/inferpair/inferpair/telemetry"
)

// A capture of stock is kept under a sum of all that is known before a start: the sources, the settings, the variables
// and the machine. The files that the server turned out to use have a stamp, which is stored beside it.

// Shelf is the place of stock's capture for one set of those.
type Shelf struct {
	dir   string
	named []string // the files and programs in stock's command
	stock *tree
}

// Shelf finds that place. Settings covers all that the user chose, apart from the patched side and the policy.
func (p *Pair) Shelf(ctx context.Context, stock server.Target, settings string) (Shelf, error) {
	monitor, err := telemetry.Open(ctx, stock.Telemetry)
	if err != nil {
		return Shelf{}, err
	}
	machine, _ := json.Marshal(monitor.Inventory()) // it has only strings and numbers
	key := sum(p.Stock.Digest, p.Stock.Commit, p.Stock.Dir, settings, digest.Surroundings(), machine)
	shelf := Shelf{filepath.Join(p.Dir, "captures", key[:16]), namedBy(stock.Command, p.Stock.Dir), p.trees[1]}
	return shelf, monitor.Close()
}

func (s Shelf) stampFile() string { return s.dir + ".stamp" }

// Capture is the folder of the kept capture. It is empty if there is none, or if any of its files has changed.
func (s Shelf) Capture() string {
	stored, _ := os.ReadFile(s.stampFile())
	if kept, err := record.Open(s.dir); err == nil {
		if stamp, err := s.stamp(kept); err == nil && stamp == string(stored) {
			return s.dir
		}
	}
	return ""
}

// Keep copies a finished capture to the shelf, or says why it could not be trusted later.
func (s Shelf) Keep(stock *record.Capture) error {
	stamp, err := s.stamp(stock)
	if err = cmp.Or(err, os.RemoveAll(s.dir)); err != nil {
		return err
	}
	writer, err := record.NewWriter(s.dir, false)
	if err != nil {
		return err
	}
	return cmp.Or(errors.Join(writer.Adopt(stock), writer.Close()), os.WriteFile(s.stampFile(), []byte(stamp), 0o666))
}

// stamp changes with any write to a file that went into a capture. It reads none of them, so it takes a moment.
func (s Shelf) stamp(capture *record.Capture) (string, error) {
	program, model := capture.Server.ProgramDigest, capture.Server.ModelDigest
	if program == nil || model == nil {
		return "", errors.New("its program or its model's files could not be seen, so a change in them would go unnoticed")
	}
	self, err := os.Executable()
	paths := slices.Concat([]string{self}, s.named, capture.NamedFiles)
	for _, file := range slices.Concat(program.Files, model.Files) {
		paths = append(paths, file.Path)
	}
	if len(model.Files) > 1 {
		paths = append(paths, filepath.Dir(model.Files[0].Path)) // for a file that is added beside them
	}
	// A digest leaves out the system's libraries, and this list of them is written anew when one is installed.
	if libraries := "/etc/ld.so.cache"; exists(libraries) {
		paths = append(paths, libraries)
	}
	for _, root := range program.SourceRoots {
		_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && (entry.Name() == "__pycache__" || entry.Name() == ".git") {
				return fs.SkipDir
			} else if err == nil && entry.Type().IsRegular() {
				paths = append(paths, filepath.Join(root, name))
			}
			return nil // Python cannot import from what cannot be read
		})
	}
	stamps, began := sha256.New(), capture.Starts[0].Began
	for _, path := range paths {
		if slices.Contains(s.stock.state.Lent, path) { // it is lent anew for each run
			path = strings.TrimPrefix(path, s.stock.home)
		}
		mark, written, err := markOf(path)
		if err != nil || time.Unix(written.Unix()).After(began) {
			return "", fmt.Errorf("%s has changed since stock was started", path)
		}
		fmt.Fprint(stamps, mark)
	}
	return fmt.Sprintf("%x", stamps.Sum(nil)), err
}
