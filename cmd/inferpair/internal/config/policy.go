package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/compare/job/rundir"
)

// StoredPolicy is the policy as a config file, for the folder of a run. Its heading names the keys that flags gave.
func (c *Case) StoredPolicy() []byte {
	table, _ := toml.Marshal(struct { // it has only strings and booleans
		Gate Gate `toml:"gate"`
	}{c.Gate})
	heading := strings.Join(append([]string{rundir.PolicyHeading}, c.policyFlags...), " ")
	return fmt.Appendf(nil, "%s\n%s", heading, table)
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
	keys, isStored := strings.CutPrefix(string(content), rundir.PolicyHeading)
	if err != nil || !isStored {
		return err
	}
	heading, _, _ := strings.Cut(keys, "\n")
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
