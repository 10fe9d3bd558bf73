// Package digest finds the files of a local server's program and model, and identifies them at a bounded cost.
package digest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/inferpair/inferpair/capture/record"
)

const (
	// wholeBytes is how much of a program or model is read whole, smallest files first. The rest are sampled.
	wholeBytes = 1 << 30
	// A sample of a file is so many blocks, which include its first and its last.
	blocks, blockBytes = 128, 32 << 10
	// mostFiles bounds the work that samples can add up to.
	mostFiles = 2048
)

// of is the digest of some files. It is nil unless each can be read, since a part would pass for the whole.
func of(ctx context.Context, paths []string) *record.Digest {
	if len(paths) == 0 || len(paths) > mostFiles {
		return nil
	}
	digest := &record.Digest{Files: make([]record.FileDigest, len(paths))}
	var bySize []*record.FileDigest
	for i, path := range paths {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			return nil
		}
		digest.Files[i] = record.FileDigest{Path: path, Bytes: info.Size()}
		bySize = append(bySize, &digest.Files[i])
	}
	slices.SortStableFunc(bySize, func(a, b *record.FileDigest) int { return cmp.Compare(a.Bytes, b.Bytes) })
	var total int64
	var sums []string
	for _, file := range bySize {
		total += file.Bytes
		file.Sampled = total > wholeBytes && file.Bytes > blocks*blockBytes
		if ctx.Err() != nil || read(file) != nil {
			return nil
		}
		digest.Sum, digest.Sampled, sums = file.Sum, digest.Sampled || file.Sampled, append(sums, file.Sum+"\n")
	}
	if slices.Sort(sums); len(sums) > 1 {
		digest.Sum = fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(sums, ""))))
	}
	return digest
}

// Rewritten reports whether a file has other content by now. One that cannot be read shows nothing.
func Rewritten(file record.FileDigest) bool {
	now := file
	return read(&now) == nil && now.Sum != file.Sum
}

// sample reads a regular file at a small cost, whatever its size.
func sample(path string) (file record.FileDigest, ok bool) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return file, false
	}
	file = record.FileDigest{Path: path, Bytes: info.Size(), Sampled: info.Size() > blocks*blockBytes}
	return file, read(&file) == nil
}

// version is one state of a file. Any write moves the time of its inode, which no program can set back.
type version struct {
	device, inode uint64
	changed       unix.Timespec
	bytes         int64
	sampled       bool
}

// knownSums keeps what has been read, by version, since every start of both sides has most of the same files.
var knownSums sync.Map

// read fills in a file's sum.
func read(file *record.FileDigest) error {
	// The file may have become a pipe since it was seen, and opening one would otherwise wait for a writer.
	opened, err := os.OpenFile(file.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer opened.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(opened.Fd()), &stat); err != nil {
		return err
	}
	state := version{uint64(stat.Dev), stat.Ino, stat.Ctim, file.Bytes, file.Sampled} //nolint:unconvert // Dev varies
	if sum, known := knownSums.Load(state); known {
		file.Sum = sum.(string)
		return nil
	}
	hash, count, length := sha256.New(), int64(1), file.Bytes
	if file.Sampled {
		count, length = blocks, blockBytes
		fmt.Fprintln(hash, file.Bytes)
	}
	for block := range count {
		offset := (file.Bytes - length) * block / (blocks - 1)
		if _, err := io.CopyN(hash, io.NewSectionReader(opened, offset, length), length); err != nil {
			return err
		}
	}
	file.Sum = hex.EncodeToString(hash.Sum(nil))
	// A file system's clock is coarse, so a file that has just been written could be written again unseen.
	if time.Since(time.Unix(stat.Ctim.Unix())) > 2*time.Second {
		knownSums.Store(state, file.Sum)
	}
	return nil
}
