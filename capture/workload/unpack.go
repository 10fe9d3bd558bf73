package workload

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	gzipMagic = "\x1f\x8b"
	zstdMagic = "\x28\xb5\x2f\xfd"
	// zstdSkipMagic begins a frame without data, which pzstd writes before each of the others.
	zstdSkipMagic = "\x50\x2a\x4d\x18"

	maxZstdWindow = 128 << 20 // what the zstd program itself accepts unasked
)

var compressedEnding = regexp.MustCompile(`(?i)\.(gz|gzip|zst|zstd)$`)

// unpackedName is the name that a file has without its folder and compression.
func unpackedName(path string) string {
	return compressedEnding.ReplaceAllString(filepath.Base(path), "")
}

func beginsWith(stream *bufio.Reader, magic string) bool {
	start, _ := stream.Peek(len(magic)) // Reading meets any error again.
	return string(start) == magic
}

// unpack undoes any compression, going by the first bytes and not by the name. The file is nil unless the content can
// also be read at any offset.
func unpack(raw io.Reader) (content *bufio.Reader, file *io.SectionReader) {
	content = bufio.NewReaderSize(raw, headBytes)
	unpacked := new(decompressor)
	switch {
	case beginsWith(content, gzipMagic):
		unpacked.format = "gzip"
		unpacked.source, unpacked.err = gzip.NewReader(content)
	case beginsWith(content, zstdMagic), beginsWith(content, zstdSkipMagic):
		// With a concurrency of 1 the decoder starts no goroutine, and so need not be closed.
		unpacked.format = "zstd"
		unpacked.source, unpacked.err = zstd.NewReader(content,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxZstdWindow))
	default:
		file, _ = raw.(*io.SectionReader)
		return content, file
	}
	return bufio.NewReaderSize(unpacked, headBytes), nil
}

// A decompressor explains the errors of a compressed stream. After its first error it returns only that error.
type decompressor struct {
	format string
	source io.Reader
	err    error
}

func (d *decompressor) Read(p []byte) (n int, err error) {
	if d.err == nil {
		n, d.err = d.source.Read(p)
	}
	switch {
	case d.err == nil, errors.Is(d.err, io.EOF):
		return n, d.err
	case errors.Is(d.err, zstd.ErrWindowSizeExceeded), errors.Is(d.err, zstd.ErrDecoderSizeExceeded):
		return n, fmt.Errorf("the zstd file needs over %d MiB to unpack, which is the limit: "+
			"unpack it with zstd -d --long=31", maxZstdWindow>>20)
	}
	return n, fmt.Errorf("the %s file is damaged or cut short (%w): download or compress it again", d.format, d.err)
}
