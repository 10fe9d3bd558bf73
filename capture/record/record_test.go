package record

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	json "github.com/goccy/go-json"
	"github.com/klauspost/compress/zstd"
)

var firstRun = PassKey{View: Timed, Phase: "default", Level: 1, Run: 1}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}

func sampleResponse() *Response {
	response := &Response{Request: "a", PassKey: firstRun, E2ES: 0.5, Text: "<é>\n", OutputTokens: new(1), Aligned: 1}
	response.ArrivalsUS, response.EventTokens = []int64{250_000}, []int32{1}
	response.Append(7, -0.125, []int32{7, BytesID([]byte("x"))}, []float32{-0.125, -2.1415927})
	return response
}

// begin returns a writer whose capture holds one finished pass.
func begin(t testing.TB) *Writer {
	t.Helper()
	writer, err := NewWriter(t.TempDir(), false)
	must(t, err)
	t.Cleanup(func() { writer.Close() })
	writer.Manifest = Manifest{ID: "id", Label: "stock", Starts: []Start{{}},
		Workload: Workload{Phases: []string{"default"}}, Schedule: Schedule{Levels: []int{1}, Runs: 2}}
	must(t, writer.WriteWorkload([]Request{{ID: "a", Phase: "default", Prompt: "hi"}}, func(func(Body) bool) {}))
	pass, err := writer.BeginPass(firstRun)
	must(t, err)
	must(t, pass.AddResponse(sampleResponse()))
	must(t, pass.Finish(Pass{PassKey: firstRun, WallS: 1}, map[int32][]byte{7: []byte("é"), 8: {0xe2}}))
	return writer
}

func TestRoundTrip(t *testing.T) {
	capture, err := Open(begin(t).Dir)
	must(t, err)
	var got []*Response
	must(t, capture.EachResponse(capture.Pass(firstRun), func(r *Response) error { got = append(got, r); return nil }))
	if want := []*Response{sampleResponse()}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got[0], want[0])
	}
	vocabulary, err := capture.ReadVocabulary()
	must(t, err)
	if want := map[int32]string{7: "é", 8: "\xe2"}; !reflect.DeepEqual(vocabulary, want) {
		t.Errorf("vocabulary %q, want %q", vocabulary, want)
	}
}

func TestLogprobsKeepNullNaNAndInfinitiesApart(t *testing.T) {
	const text = `[null,"NaN","Infinity","-Infinity",0,-1.5e-07]`
	var logprobs Logprobs
	must(t, json.Unmarshal([]byte(text), &logprobs))
	if !IsNull(logprobs[0]) || IsNull(logprobs[1]) || !math.IsNaN(float64(logprobs[1])) || !math.IsInf(float64(logprobs[3]), -1) {
		t.Errorf("read %v", logprobs)
	}
	if again, _ := json.Marshal(logprobs); string(again) != text {
		t.Errorf("wrote %s, want %s", again, text)
	}
	for _, bad := range []string{`[1,null]`, `[1.5]`, `[4294967296]`, `[[1]]`, `{}`} {
		if err := json.Unmarshal([]byte(bad), new(Ints[int32])); err == nil {
			t.Errorf("%s was taken as token ids", bad)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	replace := func(old, with string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.Replace(data, []byte(old), []byte(with), 1) }
	}
	half := func(data []byte) []byte { return data[:len(data)/2] }
	const responses = "runs/timed-p1-c1-r1.jsonl.zst"
	for name, test := range map[string]struct {
		file, want string
		change     func([]byte) []byte
	}{
		"truncated run":      {responses, "truncated or altered", half},
		"altered run":        {responses, "truncated or altered", func(data []byte) []byte { data[len(data)/2] ^= 1; return data }},
		"truncated manifest": {manifestName, "damaged", half},
		"marked complete":    {manifestName, "was altered", replace(`"complete": false`, `"complete": true`)},
		"faster run":         {manifestName, "was altered", replace(`"wall_s": 1`, `"wall_s": 0.5`)},
		"newer format":       {manifestName, "format version 2", replace(`"format_version": 1`, `"format_version": 2`)},
		"another's manifest": {manifestName, "did not write it", func([]byte) []byte { return []byte(`{"name": "app"}`) }},
		"deep nesting":       {manifestName, "damaged", func([]byte) []byte { return []byte(`{"a":` + strings.Repeat("[", 1<<20)) }},
	} {
		t.Run(name, func(t *testing.T) {
			dir := begin(t).Dir
			data, err := os.ReadFile(filepath.Join(dir, test.file))
			must(t, err)
			must(t, os.WriteFile(filepath.Join(dir, test.file), test.change(data), 0o666))
			_, err = Open(dir)
			wantError(t, err, test.want)
		})
	}
}

func TestConvertedLineEndsDoNoHarm(t *testing.T) {
	path := filepath.Join(begin(t).Dir, manifestName)
	data, _ := os.ReadFile(path)
	must(t, os.WriteFile(path, bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")), 0o666))
	_, err := Open(filepath.Dir(path))
	must(t, err)
}

func TestFilesOutsideTheCaptureAreRefused(t *testing.T) {
	writer := begin(t)
	writer.Requests.Name = "../requests.jsonl.zst"
	must(t, writer.Save())
	_, err := Open(writer.Dir)
	wantError(t, err, "outside the capture")
}

func TestOneWriterAndNoOverwriting(t *testing.T) {
	writer := begin(t)
	_, err := NewWriter(writer.Dir, true)
	wantError(t, err, "another inferpair is writing")
	must(t, writer.Close())
	_, err = NewWriter(writer.Dir, false)
	wantError(t, err, "already holds a capture")
	resumed, err := NewWriter(writer.Dir, true)
	must(t, err)
	defer resumed.Close()
	if resumed.Pass(firstRun) == nil {
		t.Error("resuming lost the finished pass")
	}
}

func TestUnfinishedPassIsNoPartOfTheCapture(t *testing.T) {
	writer, second := begin(t), firstRun
	second.Run = 2
	pass, err := writer.BeginPass(second)
	must(t, err)
	must(t, pass.AddResponse(sampleResponse()))
	pass.Close()
	capture, err := Open(writer.Dir)
	must(t, err)
	if len(capture.Passes) != 1 {
		t.Errorf("%d passes, want only the finished one", len(capture.Passes))
	}
	if _, err := Open(t.TempDir()); !errors.Is(err, ErrNoCapture) {
		t.Errorf("an empty folder gave %v", err)
	}
}

func compressed(data []byte) *bytes.Reader {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	return bytes.NewReader(encoder.EncodeAll(data, nil))
}

func TestLimits(t *testing.T) {
	ignore := func(*word) error { return nil }
	wantError(t, decodeLines(compressed(bytes.Repeat([]byte("{}\n"), 1000)), 100, 1000, ignore), "expands past the limit")
	wantError(t, decodeLines(compressed([]byte("{}\n{}\n")), 100, 1, ignore), "does not have the 1 lines")
	wantError(t, decodeLines(compressed(bytes.Repeat([]byte(" "), maxLineBytes+1)), maxFileBytes, 1, ignore), "over the limit of 128 MiB")
}

func FuzzManifest(f *testing.F) {
	data, _ := os.ReadFile(filepath.Join(begin(f).Dir, manifestName))
	f.Add(data)
	f.Add([]byte(`{"format_version":1,"passes":[{"start":-1}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if manifest, err := parseManifest(data); err == nil && (manifest.validate() != nil || len(manifest.Checksum) != 64) {
			t.Errorf("accepted %+v", manifest)
		}
	})
}

func FuzzResponse(f *testing.F) {
	line, _ := json.Marshal(sampleResponse())
	f.Add(line)
	f.Add([]byte(`{"ids":[1],"logprobs":[null],"top_counts":[-1],"aligned":2}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		var response Response
		if json.Unmarshal(line, &response) != nil || response.validate() != nil {
			return
		}
		offset := 0
		for i := range response.IDs[:response.Aligned] {
			offset += len(response.TopLogprobs[offset : offset+int(response.TopCounts[i])])
		}
		if _, err := json.Marshal(response); err != nil {
			t.Errorf("a valid response cannot be written: %v", err)
		}
	})
}

func TestEveryLogprobIsReadBackExactly(t *testing.T) {
	var written, read Logprobs
	for bits := math.Float32bits(-1e-9); bits < math.Float32bits(-1e6); bits += 1999 {
		written = append(written, math.Float32frombits(bits))
	}
	text, _ := written.MarshalJSON()
	must(t, read.UnmarshalJSON(text))
	if !reflect.DeepEqual(read, written) {
		t.Error("a logprob changed on its way through a file")
	}
}
