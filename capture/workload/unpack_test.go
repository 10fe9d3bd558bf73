package workload

import (
	"bytes"
	"compress/gzip"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
)

func gzipOf(t testing.TB, text string) string {
	t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if _, err := io.WriteString(writer, text); err != nil || writer.Close() != nil {
		t.Fatal("cannot compress:", err)
	}
	return packed.String()
}

func zstdOf(t testing.TB, text string) string {
	t.Helper()
	writer, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	return string(writer.EncodeAll([]byte(text), nil))
}

var compressions = map[string]func(testing.TB, string) string{"gzip": gzipOf, "zstd": zstdOf}

func TestCompressedFilesReadAsTheirContent(t *testing.T) {
	for format, compress := range compressions {
		for name, want := range formats {
			text := fixtureText(t, name)
			joined := compress(t, text[:9]) + compress(t, text[9:])
			set, err := readRequests(iotest.OneByteReader(strings.NewReader(joined)), Source{})
			if err != nil || !reflect.DeepEqual(set.Requests, want) {
				t.Errorf("%s in %s: got %+v, %v", name, format, set.Requests, err)
			}
		}
		packed := compress(t, "One\nTwo\nThree\n")
		for length := len(zstdMagic); length < len(packed); length++ {
			_, err := readRequests(strings.NewReader(packed[:length]), Source{})
			wantError(t, err, "the "+format+" file is damaged or cut short")
		}
	}
	reading{zstdSkipMagic + "\x00\x00\x00\x00" + zstdOf(t, "One"), `"prompt":"One"`, ""}.check(t, Source{})
	reading{gzipOf(t, "text\na, b"), `"prompt":"a, b"`, `"text"`}.check(t, Source{File: "f.CSV.gz"})
}

func TestABombIsUnpackedOnlyUpToTheLimit(t *testing.T) {
	for format, compress := range compressions {
		bomb := strings.NewReader(strings.Repeat(compress(t, strings.Repeat("a", 1<<20)), 1<<13))
		_, err := readRequests(bomb, Source{})
		wantError(t, err, "line 1: the line or request is over 32 MiB")
		if bomb.Len() < int(bomb.Size())*9/10 {
			t.Errorf("%s: only %d of %d bytes are unread", format, bomb.Len(), bomb.Size())
		}
	}
	const windowOf1GiB = zstdMagic + "\x00\xa0\x01\x00\x00"
	_, err := readRequests(strings.NewReader(windowOf1GiB), Source{})
	wantError(t, err, "needs over 128 MiB")
}

func TestParquetIsReadFromAFileAPipeOrAnArchive(t *testing.T) {
	const name = "parquet/chat-zstd.parquet"
	want := reading{fixtureText(t, name), `"messages":[{"role":"user","content":"How do kites stay up?"},` +
		`{"role":"assistant","content":"The wind pushes on them."},{"role":"user","content":"And with no wind?"}]` +
		"\n" + asks("Un café, s’il vous plaît") + "\n" + asks("Name a knot."), "last turn was dropped"}
	want.check(t, Source{Encoding: "gbk"}) // Parquet is UTF-8, whatever the other files are
	want.file = gzipOf(t, want.file)
	want.check(t, Source{})

	set := mustBuild(t, Source{File: fixture(name), Count: 2}, nil)
	if len(set.Requests) != 2 || set.Requests[1].ID != "café" {
		t.Errorf("got %+v", set.Requests)
	}
}

func TestEncodings(t *testing.T) {
	late := strings.Repeat("a", 2*headBytes)
	reading{late + "é", `"prompt":"` + late + `é"`, ""}.check(t, Source{})
	reading{"a\ufffd", "\"prompt\":\"a\ufffd\"", ""}.check(t, Source{Encoding: "utf8"})
	excel := fixtureText(t, "excel-windows-1252.csv")
	reading{excel, `"prompt":"Un café, s’il vous plaît"` + "\n" + `"prompt":"Zwölf Boote für 5 €"`, `ignored "nr"`}.
		check(t, Source{Encoding: "windows-1252"})
	reading{"\xe4\xe0", `"prompt":"да"`, ""}.check(t, Source{Encoding: "windows-1251"})
	reading{"\x93\xfa\x81\x42", `"prompt":"日。"`, ""}.check(t, Source{Encoding: "Shift_JIS"})
	reading{"\ufeffé", `"prompt":"é"`, ""}.check(t, Source{Encoding: "latin1"})

	for _, c := range []struct{ file, encoding, want string }{
		{"a\n\x93\xfa\x81\x42", "", "line 2: the text is not valid UTF-8"},
		{excel, "", "--encoding windows-1252"},
		{"a\n" + late + "\n\xe9", "", "line 3: the text is not valid UTF-8"},
		{"{\n\"prompt\": \"" + late + "\",\n\"id\": \"\xe9\"}", "", "line 3: the text is not valid UTF-8"},
		{"Prompts\nid,r\xe9sum\xe9,prompt\n", "", "line 2: the text is not valid UTF-8"},
		{"BZh9\xe9\x01\x02", "", "not valid UTF-8"},
		{"\ufeffcaf\xe9 noir", "", "not valid UTF-8"},
		{"caf\xe9 noir", "utf-8", "not valid UTF-8"},
		{"a\x93", "shift_jis", "not text in shift_jis"},
		{"a", "ansi", `--encoding is "ansi"`},
	} {
		_, err := readRequests(strings.NewReader(c.file), Source{Encoding: c.encoding})
		wantError(t, err, c.want)
	}
}

func TestTracesAreUnpackedLikeRequests(t *testing.T) {
	const table = "TIMESTAMP,Modèle,ContextTokens,GeneratedTokens\n0.1,a,700,30\n0.9,a,1500,12\n"
	want := []arrival{{0, 700, 30, false}, {0.8, 1500, 12, false}}
	for path, encoding := range map[string]string{
		fixture("parquet/trace.parquet"):                         "",
		traceFile(t, zstdOf(t, table)):                           "",
		traceFile(t, strings.Replace(table, "è", "\xe8", 1)):     "windows-1252",
		traceFile(t, strings.Replace(table, "è", "\x81\x42", 1)): "shift_jis",
	} {
		got := arrivalsOf(replayed(t, Traffic{Trace: path}, Source{Encoding: encoding}, byteTokens))
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v", path, got)
		}
	}
	for _, text := range []string{strings.Replace(table, "è", "\xe8", 1), "T\x00I\x00M\x00E\x00"} {
		_, err := Traffic{Trace: traceFile(t, text)}.Prepare(Source{})(Set{}, nil)
		wantError(t, err, "line 1: ", "--encoding")
	}
}
