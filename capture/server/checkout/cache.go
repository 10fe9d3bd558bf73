package checkout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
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
