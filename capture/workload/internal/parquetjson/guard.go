package parquetjson

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	maxHeaderBytes   = 32 << 20 // of the footer, or of a page's header
	maxHeaderStructs = 1 << 18  // some four describe each column of each row group
	maxHeaderDepth   = 16       // the format needs 7
	maxSchemaNodes   = 2048
	maxUnpackedBytes = 8 << 30 // of all pages; it bounds the time that a small file can take
	bytesPerValue    = 8       // what the library allocates for a value's levels and its offset or index

	rewrite = "write the file again with pyarrow's defaults, or export it as JSON Lines"
)

// A guard checks the sizes that a file declares before the library sees them, since that allocates whatever they say.
type guard struct {
	source   *io.SectionReader
	limits   Limits
	unpacked int64
}

func (g *guard) checkFooter() error {
	var tail [8]byte // the footer's length and the magic letters
	end := g.source.Size() - int64(len(tail))
	if _, err := g.source.ReadAt(tail[:], end); err != nil || string(tail[4:]) != Magic[:4] {
		return errors.New("it has no footer")
	}
	var footer format.FileMetaData
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if read, err := g.decodeAt(end-length, &footer); err != nil {
		return err
	} else if read != length {
		return errors.New("its footer has the wrong length")
	}
	if len(footer.Schema) > maxSchemaNodes {
		return refusal(fmt.Sprintf("the file has over %d columns, which is the limit: keep fewer", maxSchemaNodes))
	}
	return nil
}

// checkGroup returns the columns of a row group that are safe to read.
func (g *guard) checkGroup(group parquet.RowGroup, described *format.RowGroup) ([]parquet.ColumnChunk, error) {
	var held int64
	columns := slices.Clone(group.ColumnChunks())
	for i, column := range columns {
		chunk, source := &described.Columns[i].MetaData, &gapless{file: g.source}
		if !canUnpack(chunk.Codec) {
			return nil, refusal(fmt.Sprintf("the Parquet file is compressed with %v, and only snappy, zstd and gzip "+
				"are read: %s", chunk.Codec, rewrite))
		}
		bytes, err := g.checkChunk(chunk, source)
		if held += bytes; err != nil {
			return nil, err
		}
		columns[i] = gaplessChunk{column.(*parquet.FileColumnChunk), source}
	}
	if held > int64(g.limits.Pages) {
		return nil, refusal(fmt.Sprintf("the Parquet file's pages need over %d MiB at a time, which is the limit: "+
			"write it with smaller row groups", g.limits.Pages>>20))
	}
	return columns, nil
}

// checkChunk goes through the pages of one column in one row group, and hides the empty ones. It returns the most
// memory that they need at once.
func (g *guard) checkChunk(chunk *format.ColumnMetaData, shown *gapless) (int64, error) {
	at := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		at = chunk.DictionaryPageOffset
	}
	if at < 0 || chunk.TotalCompressedSize < 0 || chunk.TotalCompressedSize > g.source.Size()-at {
		return 0, errors.New("a column lies outside the file")
	}
	var dictionary, largest, values int64
	for end := at + chunk.TotalCompressedSize; at < end; {
		var header format.PageHeader
		length, err := g.decodeAt(at, &header)
		if err != nil {
			return 0, err
		}
		count, encoding := contentOf(&header)
		length += int64(header.CompressedPageSize)
		if at += length; at > end || min(header.CompressedPageSize, header.UncompressedPageSize, count) < 0 {
			return 0, errors.New("a page has an impossible size")
		}
		bytes := int64(max(header.UncompressedPageSize, header.CompressedPageSize)) + bytesPerValue*int64(count)
		if g.unpacked += bytes; g.unpacked > maxUnpackedBytes {
			return 0, refusal(fmt.Sprintf("the Parquet file unpacks to over %d GiB, which is the limit: "+
				"keep a part of it", maxUnpackedBytes>>30))
		}
		if !slices.Contains(boundedEncodings, encoding) {
			return 0, refusal(fmt.Sprintf("the Parquet encoding %v is not read: %s", encoding, rewrite))
		}
		if header.Type == format.DictionaryPage {
			dictionary += bytes
		} else if count == 0 {
			shown.skip(at-length, length)
		} else {
			largest, values = max(largest, bytes), values+int64(count)
		}
	}
	if values != chunk.NumValues {
		return 0, errors.New("a column's pages hold another number of values than the footer says")
	}
	return dictionary + largest, nil
}

// boundedEncodings are those whose decoded size follows from the page's header. The delta encodings, which the usual
// writers use only on request, keep their sizes within the page, where a few bytes can claim gigabytes.
var boundedEncodings = []format.Encoding{
	format.Plain, format.RLEDictionary, format.RLE, format.ByteStreamSplit,
	format.PlainDictionary, //nolint:staticcheck // Deprecated for writers, but files still have it.
}

// contentOf gives a negative count for a page that contradicts itself.
func contentOf(header *format.PageHeader) (values int32, encoding format.Encoding) {
	switch header.Type {
	case format.DictionaryPage:
		return header.DictionaryPageHeader.V.NumValues, header.DictionaryPageHeader.V.Encoding
	case format.DataPage:
		return header.DataPageHeader.V.NumValues, header.DataPageHeader.V.Encoding
	case format.DataPageV2:
		if page := header.DataPageHeaderV2.V; 0 <= page.NumNulls && page.NumNulls <= page.NumValues {
			return page.NumValues, page.Encoding
		}
	}
	return -1, format.Plain
}

// decodeAt reads the Thrift structure that begins at an offset, and returns its length.
func (g *guard) decodeAt(offset int64, into any) (int64, error) {
	if offset < 0 {
		return 0, errors.New("its footer is longer than the file")
	}
	const usualHeaderBytes = 256
	protocol, section := new(thrift.CompactProtocol), io.NewSectionReader(g.source, offset, maxHeaderBytes)
	stream := bufio.NewReaderSize(section, usualHeaderBytes)
	walk := walker{Reader: protocol.NewReader(stream)}
	if err := walk.pass(thrift.STRUCT, 0); err != nil {
		return 0, err
	}
	fetched, _ := section.Seek(0, io.SeekCurrent) // which cannot fail
	encoded := make([]byte, fetched-int64(stream.Buffered()))
	if _, err := section.ReadAt(encoded, 0); err != nil {
		return 0, err
	}
	return int64(len(encoded)), thrift.Unmarshal(protocol, encoded, into)
}

// A walker passes over Thrift data to bound its depth and size. The library's decoder recurses without a limit, and a
// stack that overflows cannot be recovered from.
type walker struct {
	thrift.Reader
	structs int
}

func (w *walker) pass(kind thrift.Type, depth int) (err error) {
	if depth > maxHeaderDepth {
		return errors.New("a header nests too deep")
	}
	switch kind {
	case thrift.I8, thrift.TRUE, thrift.FALSE:
		_, err = w.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = w.ReadInt64()
	case thrift.DOUBLE:
		_, err = w.ReadFloat64()
	case thrift.BINARY:
		_, err = w.ReadBytes()
	case thrift.LIST:
		var list thrift.List
		for list, err = w.ReadList(); err == nil && list.Size > 0; list.Size-- {
			err = w.pass(list.Type, depth+1)
		}
	case thrift.STRUCT:
		err = w.passFields(depth)
	default:
		err = errors.New("a header holds a type that Parquet does not use")
	}
	return err
}

func (w *walker) passFields(depth int) error {
	if w.structs++; w.structs > maxHeaderStructs {
		return refusal("the Parquet file has too many row groups and columns: write it with larger row groups")
	}
	for {
		field, err := w.ReadField()
		switch {
		case err != nil || field.Type == thrift.STOP:
			return err
		case field.Type == thrift.TRUE || field.Type == thrift.FALSE: // a field's type is then its value too
		default:
			if err := w.pass(field.Type, depth+1); err != nil {
				return err
			}
		}
	}
}
