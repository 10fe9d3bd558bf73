package workload

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/inferpair/inferpair/capture/workload/internal/parquetjson"
)

const (
	gzipMagic = "\x1f\x8b"
	zstdMagic = "\x28\xb5\x2f\xfd"
	// zstdSkipMagic begins a frame without data, which pzstd writes before each of the others.
	zstdSkipMagic = "\x50\x2a\x4d\x18"

	maxZstdWindow       = 128 << 20 // what the zstd program itself accepts unasked
	maxParquetPageBytes = 512 << 20
	maxHeldParquetBytes = 128 << 20 // of a Parquet file that has to be read into memory
)

var compressedEnding = regexp.MustCompile(`(?i)\.(gz|gzip|zst|zstd)$`)

// unpackedName is the name that a file has without its folder and compression.
func unpackedName(path string) string {
	return compressedEnding.ReplaceAllString(filepath.Base(path), "")
}

func beginsWith(stream *bufio.Reader, magic string) bool {
	start, _ := stream.Peek(len(magic)) // an error comes again on reading
	return string(start) == magic
}

// unpack undoes any compression and turns Parquet into JSON Lines, going by the first bytes and not by the name. What
// it returns has no limit of its own, so the limits of a text file apply to the unpacked bytes.
func unpack(raw io.Reader) (content *bufio.Reader, isParquet bool) {
	content = bufio.NewReaderSize(raw, headBytes)
	file, _ := raw.(*io.SectionReader)
	if unpacked := decompress(content); unpacked != nil {
		content, file = bufio.NewReaderSize(unpacked, headBytes), nil
	}
	if !beginsWith(content, parquetjson.Magic) {
		return content, false
	}
	if file == nil {
		var err error
		if file, err = hold(content); err != nil {
			return bufio.NewReader(failedReader{err}), true
		}
	}
	limits := parquetjson.Limits{Row: maxEntryBytes, Pages: maxParquetPageBytes}
	return bufio.NewReaderSize(parquetjson.NewReader(file, limits), headBytes), true
}

// decompress is nil for a stream that is not compressed.
func decompress(stream *bufio.Reader) io.Reader {
	unpacked := new(decompressor)
	switch {
	case beginsWith(stream, gzipMagic):
		unpacked.format = "gzip"
		unpacked.source, unpacked.err = gzip.NewReader(stream)
	case beginsWith(stream, zstdMagic), beginsWith(stream, zstdSkipMagic):
		// With a concurrency of 1 the decoder starts no goroutine, and so need not be closed.
		unpacked.format = "zstd"
		unpacked.source, unpacked.err = zstd.NewReader(stream,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxZstdWindow))
	default:
		return nil
	}
	return unpacked
}

// A decompressor words the errors of a compressed stream, and repeats them to whoever reads on.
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

// hold reads a stream into memory, because Parquet is read from its end.
func hold(stream io.Reader) (*io.SectionReader, error) {
	data, err := io.ReadAll(io.LimitReader(stream, maxHeldParquetBytes+1))
	if len(data) > maxHeldParquetBytes {
		err = fmt.Errorf("the Parquet file is over %d MiB, which is the limit if it is piped or compressed again: "+
			"give the file itself", maxHeldParquetBytes>>20)
	}
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), err
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }
