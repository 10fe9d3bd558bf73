package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"reflect"
	"strings"

	json "github.com/goccy/go-json"
	"github.com/pelletier/go-toml/v2"
	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/capture/workload"
	"github.com/inferpair/inferpair/compare/gate"
)

// Case is the settings of one comparison, which may be one of a matrix.
type Case struct {
	Settings
	Name string // empty outside a matrix, and for the settings of a matrix as a whole
	// Among is the number of cases that make one verdict with this one, wherever they are run. It is 0 without a name.
	Among int

	policyFlags []string // the keys of the gate that flags have set, now or before a resume
}

// Matrix is what a config file says of its cases as a whole.
type Matrix struct {
	Names []string // empty if it has no [[case]]
	// Digest tells one file's matrix from another's. Comments, layout and the file's place do not change it.
	Digest string
}

// caseTable is a [[case]] of a config file. Keys that it does not give are zero.
type caseTable struct {
	Name string `toml:"name"`
	Settings
}

// Load lets a config file override the settings: first by its own sections, then by its case of this name, if it has
// one. Each call decodes the file anew, so no two cases share a slice or a pointer.
func (c *Case) Load(path string) (matrix Matrix, err error) {
	data, tables, err := c.decode(path)
	if err != nil {
		return matrix, err
	}
	if c.inherit(); len(tables) == 0 {
		return matrix, nil
	}
	// Only the untyped form tells a key that is false or 0 from one that is left out.
	var whole map[string]any
	if err := toml.Unmarshal(data, &whole); err != nil {
		return matrix, describeTOMLError(path, err)
	}
	written, _ := valueAt(whole, "case").([]any)
	if len(written) != len(tables) {
		return matrix, fmt.Errorf("%s: begin each case with [[case]], in double brackets", path)
	}
	for i, table := range tables {
		output := valueAt(written[i], "output")
		if valueAt(written[i], "source") != nil {
			return matrix, fmt.Errorf("%s: case %q sets source, but the cases test one build; set it under [source]", path,
				table.Name)
		} else if valueAt(output, "format") != nil || valueAt(output, "output") != nil {
			return matrix, fmt.Errorf("%s: case %q sets output.format or output.output, but the cases have one "+
				"report; set it under [output]", path, table.Name)
		}
		if matrix.Names = append(matrix.Names, table.Name); table.Name == c.Name {
			c.override(&table.Settings, written[i])
		}
	}
	canonical, err := toml.Marshal(whole) // with its keys sorted
	matrix.Digest = fmt.Sprintf("%x", sha256.Sum256(canonical))
	return matrix, err
}

// Digest changes with anything that could change what a run of the case captures, the budget aside.
// It is empty if that cannot be told.
func (c *Case) Digest() string {
	settings := c.Settings
	settings.Output, settings.Capture.Budget = Output{}, Duration{}
	sum := sha256.New()
	if json.NewEncoder(sum).Encode(settings) != nil {
		return ""
	}
	for _, path := range settings.paths() {
		if info, err := os.Stat(path.String()); err == nil && info.Mode().IsRegular() {
			fmt.Fprintln(sum, info.Size(), info.ModTime().UnixNano())
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// StockDigest changes with any setting that could change stock's answers, and with the requests of the user's files.
func (c *Case) StockDigest() string {
	stock := *c
	stock.Source, stock.Patched, stock.Reference, stock.Gate = Source{}, Server{}, Server{}, Gate{}
	stock.Capture.PatchedExpect = ""
	sum := sha256.New()
	if source, _ := c.Workload.Source(); source.File != "" { // a file may name others, such as pictures
		set, _ := workload.Build(source, nil) // the job has been checked
		_ = workload.Write(sum, set.Requests) // a hash takes every write
	}
	return fmt.Sprintf("%s %x", stock.Digest(), sum.Sum(nil))
}

// override takes from a case the keys that were written in it. What it says of all servers comes before what it says
// of one, and beats what the file says of one.
func (c *Case) override(from *Settings, written any) {
	for side, server := range c.Sides() {
		for field, value := range reflect.ValueOf(from.Servers).Fields() {
			if valueAt(valueAt(written, "servers"), setting{tag: field.Tag}.key()) != nil && isShared(field, side) {
				reflect.ValueOf(server).Elem().FieldByIndex(field.Index).Set(value)
			}
		}
	}
	for table, section := range reflect.ValueOf(&c.Settings).Elem().Fields() {
		keys := valueAt(written, table.Tag.Get("toml"))
		for field, value := range reflect.ValueOf(from).Elem().FieldByIndex(table.Index).Fields() {
			if valueAt(keys, setting{tag: field.Tag}.key()) != nil {
				section.FieldByIndex(field.Index).Set(value)
			}
		}
	}
}

// valueAt finds a key in an untyped table, ignoring case as the typed decoder does. It is nil if there is none.
func valueAt(table any, key string) any {
	values, _ := table.(map[string]any)
	for name, value := range values {
		if strings.EqualFold(name, key) {
			return value
		}
	}
	return nil
}

// ApplyFlags lets the command line override the case. Load has already given each server the keys for all, and doing
// so again would undo a key that the case has emptied.
func (c *Case) ApplyFlags(cmd *cli.Command) error {
	c.notePolicyFlags(cmd)
	return c.applyFlags(cmd)
}

// Policy is the gate's policy for this case.
func (c *Case) Policy() (gate.Policy, error) {
	policy, err := c.Gate.Policy()
	policy.Cases = c.Among
	return policy, err
}
