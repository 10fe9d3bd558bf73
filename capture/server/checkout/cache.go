package checkout

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/inferpair/inferpair/capture/record"
)

// Cache is the folder of all that inferpair keeps between runs.
func Cache() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is no folder to keep builds and results in: %w", err)
	}
	// The kernel names a server's files without links, and they are looked for under this path.
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return filepath.Join(dir, "inferpair", "kept"), nil
}

// lock keeps two runs from changing one tree, and a tree that is in use from being removed.
func lock(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	opened, err := os.Open(dir)
	if err == nil && errors.Is(unix.Flock(int(opened.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return nil, errors.Join(fmt.Errorf("another inferpair is using %s; wait until it has ended", dir), opened.Close())
	}
	return opened, err
}

// Size is the bytes of the files under a folder, without what its links lead to.
func Size(dir string) (bytes uint64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				bytes += uint64(info.Size())
			}
		}
		return nil // a file that has gone meanwhile takes no room
	})
	return bytes
}

// Remove clears one folder of the cache, unless a run is using it.
func Remove(dir string) error {
	held, err := lock(dir)
	if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(dir), held.Close())
}

// Hold keeps the trees of a finished run as they are until it is closed, if they still have that run's builds.
func Hold(stock, patched *record.Source) (io.Closer, error) {
	cache, err := Cache()
	gone := errors.New("the run's builds have been replaced or cleared; repeat the run, or give both servers' commands")
	relative, _ := filepath.Rel(cache, stock.Root) // a path outside the cache is refused below
	dir := filepath.Join(cache, strings.Split(relative, string(filepath.Separator))[0])
	if err != nil || !record.Within(cache, dir) || !exists(dir) {
		return nil, cmp.Or(err, gone)
	}
	held, err := lock(dir)
	if err != nil {
		return nil, err
	}
	for side, source := range map[string]*record.Source{"stock": stock, "patched": patched} {
		own := tree{home: filepath.Join(dir, side)}
		if !own.load() || own.state.Serves != source.Digest || !record.Within(own.home, source.Dir) {
			return nil, errors.Join(gone, held.Close())
		}
	}
	return held, nil
}
