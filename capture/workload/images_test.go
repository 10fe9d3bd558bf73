package workload

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/inferpair/inferpair/capture/record"
)

func drawn(seed uint64) (file []byte, encoded string) {
	file = Picture{16, 16}.draw(rand.New(rand.NewPCG(seed, 0)))
	return file, base64.StdEncoding.EncodeToString(file)
}

// besideImages writes a file of requests into a folder that also has door.png, roof.png and some things that are no images.
func besideImages(t *testing.T, content string) Source {
	dir := t.TempDir()
	door, _ := drawn(1)
	roof, _ := drawn(2)
	for name, data := range map[string][]byte{
		"requests": []byte(content), "door.png": door, "roof.png": roof, "key.png": []byte("hunter2"),
		"bm.png": []byte("BM is how this secret begins, and a bitmap too"), "head.png": []byte("\x89PNG\r\n\x1a\nhunter2"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := syscall.Mkfifo(filepath.Join(dir, "pipe.png"), 0o600); err != nil {
		t.Fatal(err)
	}
	return Source{File: filepath.Join(dir, "requests")}
}

func TestImagesAreSentWithTheirQuestion(t *testing.T) {
	doorFile, door := drawn(1)
	_, roof := drawn(2)
	part := func(encoded string) string {
		return `{"type":"image_url","image_url":{"url":"data:image/png;base64,` + encoded + `"}},`
	}
	asked := func(parts string) string {
		return `[{"role":"user","content":[` + parts + `{"type":"text","text":"a"}]}]`
	}
	type stored struct {
		Bytes []byte `parquet:"bytes,plain"`
		Path  string `parquet:"path,plain"`
	}
	type row struct {
		Question string `parquet:"question,plain"`
		Image    stored `parquet:"image"`
	}
	var table bytes.Buffer
	if err := parquet.Write(&table, []row{{"a", stored{doorFile, "elsewhere.png"}}}); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string][2]string{
		"path":                {`{"question":"a","image":"door.png"}`, part(door)},
		"table":               {"question,image_1,image_2,answer\na,door.png,roof.png,7", part(door) + part(roof)},
		"list":                {`{"prompt":"a","images":["roof.png","door.png"],"num_images":2}`, part(roof) + part(door)},
		"data URL":            {`{"prompt":"a","image_url":"data:image/jpeg;base64,` + door + `"}`, part(door)},
		"base64":              {`{"prompt":"a","image":"gone.png","decoded_image":"` + door + `"}`, part(door)},
		"both in a list":      {`{"prompt":"a","images":["roof.png","` + door + `"]}`, part(roof) + part(door)},
		"Hugging Face's part": {`{"messages":` + asked(`{"type":"image","url":"data:image/png;base64,`+door+`"},`) + `}`, part(door)},
		"Parquet":             {table.String(), part(door)},
		"LLaVA":               {`{"image":"door.png","conversations":[{"from":"human","value":"<image>\na"}]}`, part(door)},
		"a gap":               {`{"messages":` + asked(`{"type":"image"},`) + `,"images":["door.png"]}`, part(door)},
		"in a part":           {`{"messages":` + asked(`{"type":"image_url","image_url":{"url":"roof.png"}},`) + `}`, part(roof)},
		"as it was":           {`{"messages":` + asked(part("AAAA")) + `}`, part("AAAA")},
		"with a body":         {`{"image":"door.png","body":{"prompt":"a"}}`, part(door)},
	} {
		set := mustBuild(t, besideImages(t, c[0]), nil)
		if got := string(set.Requests[0].Messages); got != asked(c[1]) {
			t.Errorf("%s: got %s", name, got)
		}
		var written bytes.Buffer
		if err := Write(&written, set.Requests); err != nil {
			t.Fatal(err)
		}
		if again := mustBuild(t, Source{File: writeFile(t, "again", written.String())}, nil); !reflect.DeepEqual(again.Requests, set.Requests) {
			t.Errorf("%s: it does not read back as it was written", name)
		}
	}
}

func TestAPathSendsNothingButAnImage(t *testing.T) {
	for path, want := range map[string]string{
		"key.png": "is not a PNG", "bm.png": "is not a PNG", "head.png": "is not a PNG", "requests": "is not a PNG",
		"pipe.png": "is not a file", "/dev/zero": "is not a file", ".": "is not a file",
		"https://example.org/a.png": "downloads nothing", "data:image/png;base64,aHVudGVyMg==": "neither a path nor",
	} {
		for _, layout := range []string{`{"prompt":"a","image":%q}`, `{"messages":[{"role":"user","content":[{"type":"image"}]}],"images":[%q]}`} {
			_, err := Build(besideImages(t, fmt.Sprintf(layout, path)), nil)
			if wantError(t, err, want); err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error shows the file: %v", err)
			}
		}
	}
	_, err := Build(besideImages(t, `{"prompt":[1,2],"image":"door.png"}`), nil)
	wantError(t, err, "token ids")
}

func TestAReportNeedNotShowAPicturesBytes(t *testing.T) {
	request := Pictures(Source{}, PictureRequests).Requests[PictureRequests-1]
	if text := request.Text(); request.Media() != 2 || len(text) > 300 || !strings.Contains(text, "shapes") {
		t.Errorf("%d pictures in %s", request.Media(), text)
	}
	talk := record.Request{Messages: encodeTurns(turn{"user", `Is {"type": "image_url"} valid?`})}
	if talk.Media() != 0 {
		t.Error("a question about a picture's JSON counts as a picture")
	}
}
