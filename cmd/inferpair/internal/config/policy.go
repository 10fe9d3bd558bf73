package config

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/urfave/cli/v3"
)

// policyHeading opens a stored policy, and is followed by the keys that flags gave. It is a comment, so that the file
// also serves as a config file.
const policyHeading = "# inferpair stored this policy. Given as flags:"

// IsStoredPolicy reports whether StoredPolicy made a file's content.
func IsStoredPolicy(content []byte) bool { return bytes.HasPrefix(content, []byte(policyHeading)) }

// StoredPolicy is the policy as a config file, for the folder of a run.
func (c *Case) StoredPolicy() ([]byte, error) {
	table, err := toml.Marshal(struct {
		Gate Gate `toml:"gate"`
	}{c.Gate})
	heading := strings.Join(append([]string{policyHeading}, c.policyFlags...), " ")
	return fmt.Appendf(nil, "%s\n%s", heading, table), err
}

// Load takes the policy, and nothing else, from a config file. A run's folder may have come from
// anyone, so it must not be able to name commands or paths.
func (g *Gate) Load(path string) error {
	stored := Settings{Gate: *g}
	err := stored.Load(path)
	*g = stored.Gate
	return err
}

// KeepPolicyFlags takes from a stored policy the keys that flags gave. They override the config file, as they did.
func (c *Case) KeepPolicyFlags(path string) error {
	content, err := readFile(path)
	if err != nil || !IsStoredPolicy(content) {
		return err
	}
	heading, _, _ := strings.Cut(string(content[len(policyHeading):]), "\n")
	var stored Gate
	if err := stored.Load(path); err != nil {
		return err
	}
	for field, value := range reflect.ValueOf(stored).Fields() {
		if key := (setting{tag: field.Tag}).key(); slices.Contains(strings.Fields(heading), key) && !value.IsZero() {
			reflect.ValueOf(&c.Gate).Elem().FieldByIndex(field.Index).Set(value)
			c.policyFlags = append(c.policyFlags, key)
		}
	}
	return nil
}

func (c *Case) notePolicyFlags(cmd *cli.Command) {
	for setting := range settingsOf(&c.Gate) {
		if cmd.IsSet(setting.flagName("")) && !slices.Contains(c.policyFlags, setting.key()) {
			c.policyFlags = append(c.policyFlags, setting.key())
		}
	}
}
