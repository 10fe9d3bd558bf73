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
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DefaultFile is read from the working folder when --config names none.
const DefaultFile = "inferpair.toml"

const maxFileBytes = 1 << 20

// Load lets a config file override the settings. Its paths are relative to its own folder.
func (s *Settings) Load(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the config file: %w", err)
	}
	defer file.Close()
	// Editors on Windows add a byte-order mark, and PowerShell writes UTF-16.
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxFileBytes+1), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return fmt.Errorf("cannot read the config file: %w", err)
	}
	if len(data) > maxFileBytes {
		return fmt.Errorf("%s is over the limit of 1 MiB for a config file", path)
	}
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(s); err != nil {
		return describeTOMLError(path, err)
	}
	for _, section := range reflect.ValueOf(s).Elem().Fields() {
		for setting := range settingsOf(section.Addr().Interface()) {
			if setting.tag.Get("path") != "" && !setting.value.IsZero() && !filepath.IsAbs(setting.value.String()) {
				setting.value.SetString(filepath.Join(filepath.Dir(path), setting.value.String()))
			}
		}
	}
	return nil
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
			cause = "this key does not take a TOML " + match[1] + "; `inferpair init --output -` shows an example of each"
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
	for field, section := range reflect.ValueOf(&Settings{}).Elem().Fields() {
		table := field.Tag.Get("toml")
		consider(table, "["+table+"]", len(key) == 1)
		for setting := range settingsOf(section.Addr().Interface()) {
			consider(setting.key(), setting.key()+" under ["+table+"]", key[0] == table)
		}
	}
	if best == "" {
		return "`inferpair init --output -` lists them all"
	}
	return "did you mean " + best + "?"
}

// Load takes the policy, and nothing else, from a config file. A run's folder may have come from
// anyone, so it must not be able to name commands or paths.
func (g *Gate) Load(path string) error {
	stored := Settings{Gate: *g}
	err := stored.Load(path)
	*g = stored.Gate
	return err
}

// Save stores a policy as a config file.
func (g Gate) Save(path string) error {
	data, err := toml.Marshal(struct {
		Gate Gate `toml:"gate"`
	}{g})
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o666)
}
