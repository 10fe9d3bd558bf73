package parquetjson

import (
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	json "github.com/goccy/go-json"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// appendValue writes text, numbers and time stamps. Any other value, such as an image, becomes an object that names
// its type: a column that is ignored then does no harm, and one that is needed is refused rather than misread.
func appendValue(line []byte, value parquet.Value, logical format.LogicalTypeValue) []byte {
	switch logical := logical.(type) {
	case *format.TimestampType:
		unit := logical.Unit.Value.Duration()
		perSecond := int64(time.Second / unit)
		stamp := time.Unix(value.Int64()/perSecond, value.Int64()%perSecond*int64(unit))
		return appendString(line, stamp.UTC().Format(time.RFC3339Nano))
	case *format.IntType:
		if !logical.IsSigned && value.Kind() == parquet.Int32 {
			return strconv.AppendUint(line, uint64(value.Uint32()), 10)
		} else if !logical.IsSigned {
			return strconv.AppendUint(line, value.Uint64(), 10)
		}
	case nil, *format.StringType, *format.EnumType, *format.JsonType:
	default:
		return appendUnread(line, (&format.LogicalType{Value: logical}).String())
	}
	switch value.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(line, value.Boolean())
	case parquet.Int32:
		return strconv.AppendInt(line, int64(value.Int32()), 10)
	case parquet.Int64:
		return strconv.AppendInt(line, value.Int64(), 10)
	case parquet.Float:
		return appendFloat(line, float64(value.Float()), 32)
	case parquet.Double:
		return appendFloat(line, value.Double(), 64)
	case parquet.ByteArray:
		if text := value.ByteArray(); utf8.Valid(text) {
			return appendString(line, string(text))
		}
	}
	return appendUnread(line, value.Kind().String())
}

func bytesOf(value parquet.Value) []byte {
	if value.Kind() != parquet.ByteArray {
		return nil
	}
	return value.ByteArray()
}

// appendFloat writes null for NaN, by which data frames mark a missing number, and for an infinity, which JSON lacks.
func appendFloat(line []byte, number float64, bits int) []byte {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return append(line, "null"...)
	}
	return strconv.AppendFloat(line, number, 'f', -1, bits)
}

func appendUnread(line []byte, kind string) []byte {
	return append(appendString(append(line, `{"unread":`...), kind), '}')
}

func appendString(line []byte, text string) []byte {
	quoted, _ := json.MarshalWithOption(text, json.DisableHTMLEscape()) // every string can be encoded
	return append(line, quoted...)
}
