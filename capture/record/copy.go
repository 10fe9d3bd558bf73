package record

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Adopt makes a writer that has no capture yet hold a copy of another.
func (w *Writer) Adopt(original *Capture) error {
	for _, name := range original.fileNames() {
		path := filepath.Join(original.Dir, name)
		// No checksum vouches for a log, so a link in its place could lead to any file of the user's.
		if info, err := os.Lstat(path); strings.HasPrefix(name, "logs/") && (err != nil || !info.Mode().IsRegular()) {
			continue
		}
		if err := copyFile(path, filepath.Join(w.Dir, name)); err != nil {
			return err
		}
	}
	w.Manifest = original.Manifest
	return w.Save()
}

func copyFile(from, to string) error {
	source, err := openRegular(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	return replaceFile(to, func(file *os.File) error {
		_, err := io.Copy(file, source)
		return err
	})
}

// TakenHere reports whether the capture was taken into this very folder, and is no copy that could have come from
// anyone. Only then may its stored command line be run unasked.
func (c *Capture) TakenHere() bool { return c.Birthmark != "" && c.Birthmark == c.birthmark() }

// birthmark is the inode and change time of the file of requests, which is written once. No archive can set those.
func (c *Capture) birthmark() string {
	var status unix.Stat_t
	if unix.Lstat(filepath.Join(c.Dir, c.Requests.Name), &status) != nil {
		return ""
	}
	return fmt.Sprintf("%x-%x", status.Ino, status.Ctim.Nano())
}
