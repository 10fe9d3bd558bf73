package workload

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/jpeg"
	"strings"
	"testing"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/workload/internal/picture"
)

func shownIn(t *testing.T, request *record.Request) (pictures []image.Image, formats []string) {
	t.Helper()
	for _, url := range pictureURL.FindAllString(string(request.Messages), -1) {
		_, encoded, _ := strings.Cut(url, ",")
		decoded, format, err := image.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
		if err != nil {
			t.Fatal(err)
		}
		pictures, formats = append(pictures, decoded), append(formats, format)
	}
	return pictures, formats
}

func TestATwinDiffersOnlyInItsPicturesLowestBits(t *testing.T) {
	request := record.Request{Messages: Shown("What is it?", 1, Picture{40, 30}, Picture{17, 21})}
	first, second := PictureTwin(request, 1), PictureTwin(request, 2)
	if first.Text() != request.Text() || bytes.Equal(first.Messages, second.Messages) ||
		!bytes.Equal(first.Messages, PictureTwin(request, 1).Messages) {
		t.Fatal("a twin must keep the words, and depend on its run alone")
	}
	originals, _ := shownIn(t, &request)
	twins, _ := shownIn(t, first)
	for i, original := range originals {
		changed, size := 0, original.Bounds().Size()
		for at := range size.X * size.Y {
			was, _, _, _ := original.At(at%size.X, at/size.X).RGBA()
			is, _, _, alpha := twins[i].At(at%size.X, at/size.X).RGBA()
			if changed += int((was ^ is) >> 8); (was^is)>>9 != 0 || alpha != 0xffff {
				t.Fatalf("pixel %d went from %x to %x", at, was, is)
			}
		}
		if changed < size.X*size.Y/3 {
			t.Errorf("only %d pixels of picture %d changed", changed, i)
		}
	}
}

func TestOnlyPicturesThatCanBeReadHaveTwins(t *testing.T) {
	var file bytes.Buffer
	if err := jpeg.Encode(&file, image.NewGray(image.Rect(0, 0, 16, 16)), nil); err != nil {
		t.Fatal(err)
	}
	chat := func(parts ...[]byte) record.Request {
		return record.Request{Messages: encodeArray([][]byte{object{{"content", encodeArray(parts)}}.encode()})}
	}
	photo := imagePart(picture.URL(file.Bytes()))
	if _, formats := shownIn(t, PictureTwin(chat(photo), 1)); len(formats) != 1 || formats[0] != "jpeg" {
		t.Errorf("a JPEG became %q", formats)
	}
	for _, other := range [][]byte{imagePart("https://example.org/a.png"), imagePart("data:image/png;base64,AAAA"),
		[]byte(`{"type":"input_audio"}`)} {
		if PictureTwin(chat(photo, other), 1) != nil {
			t.Errorf("%s has a twin", other)
		}
	}
}
