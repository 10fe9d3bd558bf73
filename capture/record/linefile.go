package record

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"sync"

	json "github.com/goccy/go-json"
	"github.com/klauspost/compress/zstd"
)

// lineFile is a JSON Lines file that is plain while it grows and compressed once it is finished.
type lineFile struct {
	dir, name string

	mu    sync.Mutex
	file  *os.File
	lines int
	err   error // the first failure; a file with a hole in it is never finished
}

func createLineFile(dir, name string) (*lineFile, error) {
	path := filepath.Join(dir, name+".partial")
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	return &lineFile{dir: dir, name: name, file: file}, err
}

func (l *lineFile) add(item any) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = json.NewEncoder(l.file).EncodeWithOption(item, json.DisableHTMLEscape())
		l.lines++
	}
	return l.err
}

func (l *lineFile) close() { _ = l.file.Close() }

// compress finishes the file. An empty one is not kept, and is described by the zero File.
func (l *lineFile) compress() (File, error) {
	defer l.close()
	if l.err != nil {
		return File{}, l.err
	}
	if l.lines == 0 {
		return File{}, os.Remove(l.file.Name())
	}
	if _, err := l.file.Seek(0, io.SeekStart); err != nil {
		return File{}, err
	}
	name, hash := l.name+".zst", sha256.New()
	err := replaceFile(filepath.Join(l.dir, name), func(file *os.File) error {
		encoder, err := zstd.NewWriter(io.MultiWriter(file, hash), zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		if err != nil {
			return err
		}
		_, err = io.Copy(encoder, l.file)
		return errors.Join(err, encoder.Close())
	})
	if err != nil {
		return File{}, err
	}
	return File{Name: name, Lines: l.lines, SHA256: hex.EncodeToString(hash.Sum(nil))}, os.Remove(l.file.Name())
}

func writeAll[T any](dir, name string, items iter.Seq[T]) (File, error) {
	file, err := createLineFile(dir, name)
	if err != nil {
		return File{}, err
	}
	for item := range items {
		_ = file.add(&item) // compress reports it
	}
	return file.compress()
}

// replaceFile leaves either the old file or the whole new one, even if the power fails.
func replaceFile(path string, write func(*os.File) error) error {
	file, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	return os.Rename(file.Name(), path)
}
