package parquetjson

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

const samples = "../../../../fixtures/requests/parquet"

var small = Limits{Row: 1 << 20, Pages: 4 << 20}

func sample(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(samples, name+".parquet"))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func convert(file []byte) (string, error) {
	rows := NewReader(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), small)
	var lines strings.Builder
	for lines.Len() < 4<<20 {
		row, err := rows.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return lines.String(), err
		}
		lines.Write(row)
		lines.WriteByte('\n')
	}
	return lines.String(), nil
}

func TestRowsAreWhatPyarrowWasGiven(t *testing.T) {
	const chats = `{"id":"kite","messages":[{"content":"How do kites stay up?","role":"user"},` +
		`{"content":"The wind pushes on them.","role":"assistant"},{"content":"And with no wind?","role":"user"}]}
{"id":"café","messages":[{"content":"Un café, s’il vous plaît","role":"user"},{"content":"Voilà.","role":"assistant"}]}
{"id":"knot","messages":[{"content":"Name a knot.","role":"user"}]}
`
	for name, want := range map[string]string{
		"chat-snappy": chats, "chat-zstd": chats, "chat-gzip": chats, "chat-plain": chats,
		"chat-small-pages": chats,
		"types": `{"text":"a \"b\"\n","lists":[[1,null],[],null],"record":{"flag":true,"tags":["x"]},` +
			`"pairs":{"key_value":[{"key":"k","value":1}]},"ratio":0.1,"large":18446744073709551615,` +
			`"price":{"unread":"DECIMAL(4,2)"},"image":{"unread":"BYTE_ARRAY"},"nothing":null}` + "\n" +
			`{"text":null,"lists":[],"record":null,"pairs":{"key_value":[]},"ratio":null,"large":0,"price":null,` +
			`"image":"text","nothing":null}` + "\n",
	} {
		if got, err := convert(sample(t, name)); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, want)
		}
	}
}

func written[Row any](t *testing.T, rows ...Row) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, parquet.Compression(&parquet.Zstd)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestRefusalsNameTheirCause(t *testing.T) {
	type text struct {
		Text string `parquet:"text,plain"`
	}
	type list struct {
		Texts []string `parquet:"texts,dict"`
	}
	long := strings.Repeat("a", small.Row/4)
	nested := bytes.Repeat([]byte{0x1c}, 1<<20) // a structure whose first field is a structure, and so on
	whole := sample(t, "chat-snappy")
	for want, file := range map[string][]byte{
		"compressed with BROTLI":                sample(t, "chat-brotli"),
		"encoding DELTA_BYTE_ARRAY is not read": sample(t, "chat-delta"),
		"it has no footer":                      whole[:len(whole)-1],
		"nests too deep":                        append(binary.LittleEndian.AppendUint32(nested, 1<<20), "PAR1"...),
		"pages need over 4 MiB":                 written(t, text{strings.Repeat("a", small.Pages)}),
		"the row is over 1 MiB":                 written(t, list{[]string{long, long, long, long, long}}),
	} {
		if _, err := convert(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPageCannotOutgrowItsHeader(t *testing.T) {
	for _, bounded := range boundedCodecs {
		packed, err := bounded.Encode(nil, make([]byte, 1<<20))
		if err != nil {
			t.Fatal(err)
		}
		if page, err := bounded.Decode(make([]byte, 100), packed); err == nil {
			t.Errorf("%v gave %d bytes", bounded, len(page))
		}
	}
}

// checkBounded wants whole lines of JSON, or a plain error, for a bounded allocation.
func checkBounded(t *testing.T, file []byte) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	text, err := convert(file)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 128<<20 {
		t.Fatalf("allocated %d bytes for %q", allocated, file)
	}
	if err != nil && strings.ContainsAny(err.Error(), "\x1b\n") {
		t.Fatalf("the error %q is not plain text", err)
	}
	for line := range strings.Lines(text) {
		if strings.HasSuffix(line, "\n") && !json.Valid([]byte(line)) {
			t.Fatalf("%q gave %q", file, line)
		}
	}
}

func TestDamageToAnyByteIsSurvived(t *testing.T) {
	whole := sample(t, "chat-zstd")
	for i := range whole {
		damaged := bytes.Clone(whole)
		damaged[i] ^= 0xff
		checkBounded(t, damaged)
	}
}

func FuzzParquet(f *testing.F) {
	for _, name := range []string{"chat-snappy", "chat-zstd", "chat-gzip", "chat-plain", "types", "trace"} {
		f.Add(sample(f, name))
	}
	f.Fuzz(checkBounded)
}
