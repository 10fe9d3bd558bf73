package parquetjson

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/format"
)

// boundedCodecs unpack a page into the room that its header asked for, which the guard has allowed. The library's own
// would grow that room for as long as the page yields bytes.
var boundedCodecs = []compress.Codec{
	codec{&parquet.Snappy, unpackSnappy}, codec{&parquet.Gzip, unpackGzip}, codec{&parquet.Zstd, unpackZstd},
}

func canUnpack(kind format.CompressionCodec) bool {
	return kind == format.Uncompressed ||
		slices.ContainsFunc(boundedCodecs, func(c compress.Codec) bool { return c.CompressionCodec() == kind })
}

type codec struct {
	compress.Codec
	unpack func(room, packed []byte) ([]byte, error)
}

func (c codec) Decode(room, packed []byte) ([]byte, error) {
	if len(room) == 0 || len(packed) == 0 { // a page of nulls alone, which a writer may leave without a stream
		return room[:0], nil
	}
	return c.unpack(room[:len(room):len(room)], packed)
}

var errPageOverflows = errors.New("a page is longer than its header says")

func unpackSnappy(room, packed []byte) ([]byte, error) {
	if length, err := snappy.DecodedLen(packed); err == nil && length > len(room) {
		return nil, errPageOverflows
	}
	return snappy.Decode(room, packed)
}

func unpackGzip(room, packed []byte) ([]byte, error) {
	stream, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	// The page may be shorter than its room, since the header's size can include levels that are not compressed.
	length, _ := io.ReadFull(stream, room)
	// Reading on repeats any fault. Otherwise it has to meet the stream's end, which verifies the checksum.
	excess, err := io.Copy(io.Discard, io.LimitReader(stream, 1))
	if excess > 0 {
		return nil, errPageOverflows
	}
	return room[:length], err
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
})

func unpackZstd(room, packed []byte) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(packed, room[:0])
}
