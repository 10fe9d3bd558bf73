package foreign

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	json "github.com/goccy/go-json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 512 << 20 // guidellm stores every prompt and answer
	maxDepth     = 64
)

// readFile returns the content of a result file, which may be a pipe.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tooLarge := fmt.Errorf("it is larger than %d MiB; save the results without per-request detail", maxFileBytes>>20)
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, errors.New("it is a folder; give the result file inside it")
	} else if err == nil && info.Size() > maxFileBytes {
		return nil, tooLarge
	}
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, tooLarge
	}
	return content, err
}

// document is one top-level JSON object of a file.
type document struct {
	line   int // where it begins
	text   []byte
	fields map[string]json.RawMessage
}

func (d *document) has(keys ...string) bool {
	for _, key := range keys {
		if _, found := d.fields[key]; !found {
			return false
		}
	}
	return true
}

func (d *document) decode(into any) error {
	err := json.Unmarshal(d.text, into)
	if wrongType := (*json.UnmarshalTypeError)(nil); errors.As(err, &wrongType) {
		// The library's own message names Go types.
		return fmt.Errorf("line %d has a value of the wrong kind; give the file as the tool wrote it",
			d.lineAt(wrongType.Offset))
	}
	if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
		return fmt.Errorf("line %d is not the JSON that was expected (%w); give the file as the tool wrote it",
			d.lineAt(syntax.Offset), err)
	}
	return err
}

func (d *document) lineAt(offset int64) int {
	return d.line + bytes.Count(d.text[:min(max(offset, 0), int64(len(d.text)))], []byte("\n"))
}

// scalarText is a JSON string without its quotes, or any other value as it is written. It is empty for null.
func scalarText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

const blank = " \t\r\n\ufeff"

// splitDocuments finds the objects of a JSON or JSON Lines file, also inside arrays. There is at least one.
func splitDocuments(text []byte) (documents []*document, err error) {
	inArray := false
	for line := 1; ; {
		rest := bytes.TrimLeft(text, blank)
		line += bytes.Count(text[:len(text)-len(rest)], []byte("\n"))
		switch {
		case len(rest) == 0 && inArray:
			return nil, errors.New("its JSON array never ends, so the file is cut short; " +
				"copy it again, or let the benchmark finish")
		case len(rest) == 0 && len(documents) == 0:
			return nil, errors.New("it is empty; run the benchmark again")
		case len(rest) == 0:
			return documents, nil
		case rest[0] == '[' && !inArray, inArray && (rest[0] == ',' || rest[0] == ']'):
			inArray, text = rest[0] != ']', rest[1:]
			continue
		case rest[0] != '{' && len(documents) == 0:
			if at := jsonLine.FindIndex(rest); at != nil {
				return nil, fmt.Errorf("it has other text before the JSON on line %d; remove that text",
					line+bytes.Count(rest[:at[0]], []byte("\n"))+1)
			}
			return nil, fmt.Errorf("it does not begin with a JSON object, so %w", errUnknown)
		case rest[0] != '{':
			return nil, fmt.Errorf("line %d has other text after the JSON; remove it", line)
		}
		d := &document{line: line}
		if d.text, text, err = cutObject(rest); err != nil {
			return nil, fmt.Errorf("the JSON object that begins on line %d %w", line, err)
		}
		if err := d.decode(&d.fields); err != nil {
			return nil, err
		}
		documents = append(documents, d)
		line = d.lineAt(int64(len(d.text)))
	}
}

var jsonLine = regexp.MustCompile(`\n(\[\s*)?\{`)

// asUTF8 undoes what PowerShell's redirection does. JSON begins in ASCII, so UTF-16 shows even without a mark.
func asUTF8(content []byte) ([]byte, error) {
	var fallback transform.Transformer = transform.Nop
	switch zero := bytes.IndexByte(content[:min(len(content), 2)], 0); zero {
	case 0:
		fallback = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case 1:
		fallback = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(fallback), content)
	return text, err
}

// cutObject splits text after the object that opens it. Python's NaN and Infinity, which are not JSON, become null.
func cutObject(text []byte) (object, rest []byte, err error) {
	depth, copied, inString := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == 0:
			return nil, nil, errors.New("has a zero byte in it, so the file is damaged; copy it again")
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return nil, nil, fmt.Errorf("is nested over %d deep, so %w", maxDepth, errUnknown)
			}
		case c == '}' || c == ']':
			if depth--; depth == 0 && copied == 0 {
				return text[:i+1], text[i+1:], nil
			} else if depth == 0 {
				return append(object, text[copied:i+1]...), text[i+1:], nil
			}
		case c == 'N' || c == 'I' || c == '-':
			for _, word := range []string{"NaN", "Infinity", "-Infinity"} {
				if bytes.HasPrefix(text[i:], []byte(word)) {
					object = append(append(object, text[copied:i]...), "null"...)
					copied = i + len(word)
					i = copied - 1
					break
				}
			}
		}
	}
	return nil, nil, errors.New("never ends, so the file is cut short; copy it again, or let the benchmark finish")
}
