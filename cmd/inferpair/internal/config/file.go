package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DefaultFile is read from the working folder when --config names none.
const DefaultFile = "inferpair.toml"

const maxFileBytes = 1 << 20

// Load lets a config file's own sections override the settings. Its paths are relative to its own folder.
func (s *Settings) Load(path string) error {
	_, _, err := s.decode(path)
	return err
}

// decode is Load, and also returns the file's text and its cases.
func (s *Settings) decode(path string) ([]byte, []caseTable, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, nil, err
	}
	file := struct {
		Settings
		Cases []caseTable `toml:"case"`
	}{Settings: *s}
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&file); err != nil {
		return nil, nil, describeTOMLError(path, err)
	}
	*s = file.Settings
	s.anchorPaths(filepath.Dir(path))
	for i := range file.Cases {
		file.Cases[i].anchorPaths(filepath.Dir(path))
	}
	return data, file.Cases, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config file: %w", err)
	}
	defer file.Close()
	// Editors on Windows add a byte-order mark, and PowerShell writes UTF-16.
	utf8 := transform.NewReader(io.LimitReader(file, maxFileBytes+1), unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(utf8)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config file: %w", err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB for a config file", path)
	}
	return data, nil
}

func (s *Settings) anchorPaths(dir string) {
	for _, path := range s.paths() {
		if !filepath.IsAbs(path.String()) {
			path.SetString(filepath.Join(dir, path.String()))
		}
	}
}

// paths are the settings that name a file or a folder.
func (s *Settings) paths() (paths []reflect.Value) {
	for _, section := range reflect.ValueOf(s).Elem().Fields() {
		for setting := range settingsOf(section.Addr().Interface()) {
			if setting.value.Type() == reflect.TypeFor[Paths]() {
				for _, path := range setting.value.Seq2() {
					paths = append(paths, path)
				}
			} else if setting.tag.Get("path") != "" {
				paths = append(paths, setting.value)
			}
		}
	}
	return slices.DeleteFunc(paths, reflect.Value.IsZero)
}

// wrongType matches the library's message for that mistake, which goes on to name Go types.
var wrongType = regexp.MustCompile(`^cannot decode TOML (.+?) into`)

func describeTOMLError(path string, err error) error {
	var unknown *toml.StrictMissingError
	var invalid *toml.DecodeError
	switch {
	case errors.As(err, &unknown):
		line, _ := unknown.Errors[0].Position()
		key := unknown.Errors[0].Key()
		return fmt.Errorf("%s, line %d: there is no key %s; %s", path, line, strings.Join(key, "."), suggestion(key))
	case errors.As(err, &invalid):
		line, _ := invalid.Position()
		cause := strings.TrimPrefix(invalid.Error(), "toml: ")
		if match := wrongType.FindStringSubmatch(cause); match != nil {
			cause = "this key does not take a TOML " + match[1] +
				"; `inferpair init --output -` shows an example of each"
		}
		return fmt.Errorf("%s, line %d: %s", path, line, cause)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// suggestion names the known key nearest to a misspelt or misplaced one.
func suggestion(key []string) string {
	name := strings.ToLower(key[len(key)-1])
	best, bestDistance := "", 2*(len(name)/3+1)+1
	consider := func(known, advice string, inPlace bool) {
		distance := 2 * levenshtein.ComputeDistance(name, known)
		if !inPlace {
			distance++
		}
		if distance < bestDistance {
			best, bestDistance = advice, distance
		}
	}
	within := ""
	if len(key) > 1 && key[0] == "case" {
		within, key = "case.", key[1:]
		consider("name", "name under [[case]]", len(key) == 1)
	} else {
		consider("case", "[[case]]", len(key) == 1)
	}
	for field, section := range reflect.ValueOf(&Settings{}).Elem().Fields() {
		table := field.Tag.Get("toml")
		consider(table, "["+within+table+"]", len(key) == 1)
		for setting := range settingsOf(section.Addr().Interface()) {
			consider(setting.key(), setting.key()+" under ["+within+table+"]", key[0] == table)
		}
	}
	if best == "" {
		return "`inferpair init --output -` lists them all"
	}
	return "did you mean " + best + "?"
}
