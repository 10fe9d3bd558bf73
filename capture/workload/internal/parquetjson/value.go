package parquetjson

import (
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/goccy/go-json/jsontext"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/inferpair/inferpair/capture/workload/internal/picture"
)

// appendValue writes text, numbers, time stamps and images, which become data URLs. Any other value becomes an object
// that names its type: a column that is ignored then does no harm, and one that is needed is refused, not misread.
func appendValue(row []byte, value parquet.Value, logical format.LogicalTypeValue) []byte {
	switch logical := logical.(type) {
	case *format.TimestampType:
		unit := logical.Unit.Value.Duration()
		perSecond := int64(time.Second / unit)
		stamp := time.Unix(value.Int64()/perSecond, value.Int64()%perSecond*int64(unit))
		return appendString(row, stamp.UTC().Format(time.RFC3339Nano))
	case *format.IntType:
		if !logical.IsSigned && value.Kind() == parquet.Int32 {
			return strconv.AppendUint(row, uint64(value.Uint32()), 10)
		} else if !logical.IsSigned {
			return strconv.AppendUint(row, value.Uint64(), 10)
		}
	case nil, *format.StringType, *format.EnumType, *format.JsonType:
	default:
		return appendUnread(row, (&format.LogicalType{Value: logical}).String())
	}
	switch value.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(row, value.Boolean())
	case parquet.Int32:
		return strconv.AppendInt(row, int64(value.Int32()), 10)
	case parquet.Int64:
		return strconv.AppendInt(row, value.Int64(), 10)
	case parquet.Float:
		return appendFloat(row, float64(value.Float()), 32)
	case parquet.Double:
		return appendFloat(row, value.Double(), 64)
	case parquet.ByteArray:
		if text := value.ByteArray(); utf8.Valid(text) {
			return appendString(row, string(text))
		} else if url := picture.URL(text); url != "" {
			return appendString(row, url)
		}
	}
	return appendUnread(row, value.Kind().String())
}

func bytesOf(value parquet.Value) []byte {
	if value.Kind() != parquet.ByteArray {
		return nil
	}
	return value.ByteArray()
}

// appendFloat writes null for NaN, by which data frames mark a missing number, and for an infinity, which JSON lacks.
func appendFloat(row []byte, number float64, bits int) []byte {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return append(row, "null"...)
	}
	return strconv.AppendFloat(row, number, 'f', -1, bits)
}

func appendUnread(row []byte, kind string) []byte {
	return append(appendString(append(row, `{"unread":`...), kind), '}')
}

func appendString(row []byte, text string) []byte {
	row, _ = jsontext.AppendQuote(row, text) // Invalid UTF-8 in a column's name is reported, and becomes U+FFFD.
	return row
}
