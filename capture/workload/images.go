package workload

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/workload/internal/picture"
)

// This file puts the images that an entry names into its chat, as data URLs.

// maxImageBytes, in base64, leaves a request under the limit of one entry.
const maxImageBytes = 20 << 20

var (
	imageField = fieldNames(`((decoded|input|query|question)_?)?(image|img|picture|photo|screenshot)s?` +
		`(_?(\d+|url|path|file|file_?name|name|base64|b64|data|bytes)s?)?`)
	urlScheme = regexp.MustCompile(`^(data:|[A-Za-z][\w+.-]+://)`)
	// imageMark is where LLaVA's data sets want the image. A server puts in a mark of its own.
	imageMark = regexp.MustCompile(`<image>\n?`)
)

// imageReader reads the images of one file of requests.
type imageReader struct {
	folder string // that paths are relative to
	read   int    // bytes so far
}

// takeImages sends the images in an entry's own fields with its prompt, and those that its chat names by path.
func (it *item) takeImages(fields *object, images *imageReader) error {
	var sources, held []string
	isHeld := func(source string) bool { return heldImage(source) != "" }
	for _, f := range slices.Clone(*fields) {
		if imageField.MatchString(f.name) && !media.harmless.Match(f.value) {
			named := imageSources(fields.take(f.name))
			if sources = append(sources, named...); slices.ContainsFunc(named, isHeld) {
				held = append(held, named...)
			}
		}
	}
	if len(sources) == 0 && it.Media() == 0 {
		return nil
	} else if len(it.PromptIDs) > 0 {
		return errors.New("an image cannot go with token ids: give the prompt as text")
	}
	fields.take("num_images")
	if len(held) > 0 { // a field of paths beside one of bytes only says where those came from
		sources = held
	}
	it.becomeChat()
	var messages []object
	for message := range elements(it.Messages) {
		parsed, _ := parseObject(message) // it was written by setMessages or encodeTurns
		messages = append(messages, parsed)
	}
	changed, err := images.fill(messages, sources)
	if changed {
		var encoded [][]byte
		for _, message := range messages {
			encoded = append(encoded, message.encode())
		}
		it.Messages = encodeArray(encoded)
	}
	if len(it.Messages) > maxEntryBytes {
		return fmt.Errorf("its images come to over %d MiB, which is the limit", maxEntryBytes>>20)
	}
	return err
}

// fill gives each image part of a chat its data. A part that names nothing takes the next of the sources, and those
// that are left go before the user's first words.
func (r *imageReader) fill(messages []object, sources []string) (changed bool, err error) {
	for _, message := range messages {
		parts := slices.Collect(elements(message.get("content")))
		for i, part := range parts {
			kind := scalar(member(part, "type"))
			if kind != "image" && kind != "image_url" {
				continue
			}
			named := imageSources(part)
			if len(named) == 0 && len(sources) > 0 {
				named, sources = sources[:1], sources[1:]
			} else if len(named) == 0 {
				return false, errors.New(`a part of the chat is an image that it does not name: give it in "images"`)
			} else if urlScheme.MatchString(named[0]) && (kind == "image_url" || heldImage(named[0]) == "") {
				continue // the server understands it as it is
			}
			if parts[i], err = r.part(named[0]); err != nil {
				return false, err
			}
			message[message.index("content")].value, changed = encodeArray(parts), true
		}
	}
	if len(sources) == 0 {
		return changed, nil
	}
	first := slices.IndexFunc(messages, func(m object) bool { return m.has("content") && scalar(m.get("role")) == "user" })
	if first < 0 {
		return false, errors.New("the entry has an image, and no turn of the user's to put it in")
	}
	parts := make([][]byte, len(sources))
	for i, source := range sources {
		if parts[i], err = r.part(source); err != nil {
			return false, err
		}
	}
	content := &messages[first][messages[first].index("content")].value
	if parts = slices.AppendSeq(parts, elements(*content)); isText(*content) {
		parts = append(parts, textPart(imageMark.ReplaceAllString(unquote(*content), "")))
	}
	*content = encodeArray(parts)
	return true, nil
}

// imageSources lists the paths, URLs or bytes in a value. An object is one image, as Hugging Face's {bytes, path} is.
func imageSources(value []byte) (sources []string) {
	if isObject(value) {
		fields, _ := parseObject(value) // one that is refused names nothing
		if inner := fields.get("bytes", "image_url", "url", "image", "path", "src"); inner != nil || fields.has("type") {
			return imageSources(inner)
		}
	}
	for element := range elements(value) {
		sources = append(sources, imageSources(element)...)
	}
	if !isArray(value) && !isBlank(value) {
		sources = append(sources, scalar(value))
	}
	return sources
}

// heldImage is the data URL of a source that is itself an image in base64, and is otherwise empty.
func heldImage(source string) string {
	if _, encoded, found := strings.Cut(source, ";base64,"); found {
		source = encoded
	}
	file, _ := base64.StdEncoding.DecodeString(source) // the start of a path is no image
	return picture.URL(file)
}

// part is the part of a chat that holds an image. A data set may come from anywhere, so a path gives nothing else.
func (r *imageReader) part(source string) ([]byte, error) {
	if url := heldImage(source); url != "" {
		return imagePart(url), nil
	} else if urlScheme.MatchString(source) || strings.HasPrefix(source, "{") {
		return nil, fmt.Errorf("the image %s is neither a path nor the bytes of a %s file; inferpair downloads nothing",
			excerpt([]byte(source)), picture.Formats)
	}
	path := source
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.folder, path)
	}
	// To open a pipe would wait for ever.
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxImageBytes) {
		return nil, fmt.Errorf("the image %.200q is not a file of up to %d MiB", path, maxImageBytes>>20)
	}
	file, err := withFile("image", path, func(raw io.Reader) ([]byte, error) {
		return io.ReadAll(io.LimitReader(raw, maxImageBytes))
	})
	url := picture.URL(file)
	if r.read += len(file); r.read > maxFileBytes {
		return nil, errors.New("the file's images come to over 1 GiB, which is the limit: keep fewer with --count")
	} else if url == "" {
		return nil, cmp.Or(err, fmt.Errorf("%.200q is not a %s image, so it is not sent", path, picture.Formats))
	}
	return imagePart(url), nil
}

func imagePart(url string) []byte {
	return object{{"type", quote("image_url")}, {"image_url", object{{"url", quote(url)}}.encode()}}.encode()
}

func textPart(text string) []byte {
	return object{{"type", quote("text")}, {"text", quote(text)}}.encode()
}
