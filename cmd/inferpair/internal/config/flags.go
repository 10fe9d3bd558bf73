package config

import (
	"encoding"
	"errors"
	"fmt"
	"iter"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/inferpair/inferpair/compare/report"
)

// setting is one field of a section.
type setting struct {
	tag   reflect.StructTag
	value reflect.Value
}

// settingsOf lists the fields of a pointer to a section.
func settingsOf(section any) iter.Seq[setting] {
	return func(yield func(setting) bool) {
		for field, value := range reflect.ValueOf(section).Elem().Fields() {
			if !yield(setting{field.Tag, value}) {
				return
			}
		}
	}
}

func (s setting) key() string { return strings.TrimSuffix(s.tag.Get("toml"), ",omitempty") }

// flagName gives a side's settings its prefix: --stock-model, and for its URL just --stock.
func (s setting) flagName(side string) string {
	name := strings.ReplaceAll(s.key(), "_", "-")
	switch {
	case side == "":
		return name
	case name == "url":
		return side
	}
	return side + "-" + name
}

func (s setting) isBool() bool {
	return s.value.Type() == reflect.TypeFor[bool]() || s.value.Type() == reflect.TypeFor[*bool]()
}

func (s setting) repeatable() bool {
	return s.value.Kind() == reflect.Slice || s.value.Type() == reflect.TypeFor[List]()
}

var placeholder = regexp.MustCompile(`\b[A-Z][A-Z_=]*\b`)

func (s setting) help() string {
	return strings.ReplaceAll(s.tag.Get("help"), "{formats}", report.FormatNames())
}

func (s setting) flag(side, category string, hidden bool) cli.Flag {
	name, help, shown := s.flagName(side), s.help(), ""
	if !s.value.IsZero() {
		shown = fmt.Sprint(s.value.Interface())
	}
	if s.isBool() {
		return &cli.BoolFlag{Name: name, Usage: help, Category: category, Hidden: hidden, Local: true,
			DefaultText: shown, HideDefault: shown == ""}
	}
	// The library shows the first back-quoted word as the flag's argument.
	if at := placeholder.FindStringIndex(help); at != nil {
		help = help[:at[0]] + "`" + help[at[0]:at[1]] + "`" + help[at[1]:]
	}
	if shown != "" {
		help += " (default: " + shown + ")"
	}
	// Every value is taken as text: the library would read 010 as 8.
	if s.repeatable() {
		return &cli.GenericFlag{Name: name, Usage: help, Category: category, Hidden: hidden, Local: true,
			HideDefault: true, Value: &repeated{}}
	}
	return &cli.StringFlag{Name: name, Usage: help, Category: category, Hidden: hidden, Local: true}
}

// repeated collects a flag's values whole. The library's slice flags would split headers at commas.
type repeated []string

func (r *repeated) Set(text string) error { *r = append(*r, text); return nil }
func (r *repeated) String() string        { return "" }
func (r *repeated) Get() any              { return []string(*r) }

// Flags are the flags of a section, such as &settings.Workload, for the named command.
func Flags(command string, section any) (flags []cli.Flag) {
	category := reflect.TypeOf(section).Elem().Name()
	for setting := range settingsOf(section) {
		if only := setting.tag.Get("only"); only == "" || only == command {
			flags = append(flags, setting.flag("", category, false))
		}
	}
	return flags
}

// PairFlags are the server flags of a command with two sides. The per-side forms of the shared ones are hidden from
// help.
func PairFlags() (flags []cli.Flag) {
	for setting := range settingsOf(&Server{}) {
		own := setting.tag.Get("own")
		hidden := own == "" && setting.key() != "env"
		flags = append(flags, setting.flag("stock", "Server", hidden), setting.flag("patched", "Server", hidden))
		if own != "true" {
			flags = append(flags, setting.flag("", "Server (both; --stock-NAME and --patched-NAME set one)", false))
		}
	}
	return flags
}

// ReferenceFlags are those of the third server. It also takes what is given for both of the others.
func ReferenceFlags() (flags []cli.Flag) {
	for setting := range settingsOf(&Server{}) {
		hidden := setting.key() != "url" && setting.key() != "cmd"
		flags = append(flags, setting.flag("reference", referenceCategory, hidden))
	}
	return flags
}

const referenceCategory = "Reference (optional: a more precise server, such as the same model in F32; never timed)"

// Args are the flags that give a server's settings to one side of a run.
func (s Server) Args(side string) (args []string) {
	for setting := range settingsOf(&s) {
		values, isList := setting.value.Interface().([]string)
		if !isList && !setting.value.IsZero() {
			values = []string{setting.value.String()}
		}
		for _, value := range values {
			args = append(args, "--"+setting.flagName(side), value)
		}
	}
	return args
}

// Given lists the flags of a section that are on the command line.
func Given(cmd *cli.Command, section any) (names []string) {
	for setting := range settingsOf(section) {
		if name := setting.flagName(""); cmd.IsSet(name) {
			names = append(names, "--"+name)
		}
	}
	return names
}

// Sides are the servers by name.
func (s *Settings) Sides() map[string]*Server {
	return map[string]*Server{"stock": &s.Stock, "patched": &s.Patched, "reference": &s.Reference}
}

// ApplyFlags lets the command line override the settings. For each server the order is:
// its own flag, the flag for both, its own key, the key for both.
func (s *Settings) ApplyFlags(cmd *cli.Command) error {
	s.inherit()
	return s.applyFlags(cmd)
}

// inherit gives each server the keys for all that it does not set itself.
func (s *Settings) inherit() {
	for side, server := range s.Sides() {
		for field, value := range reflect.ValueOf(server).Elem().Fields() {
			if value.IsZero() && isShared(field, side) {
				value.Set(reflect.ValueOf(s.Servers).FieldByIndex(field.Index))
			}
		}
	}
}

// isShared keeps a URL or command for both sides from making a reference of that server. Variables add up
// instead, so none is handed down.
func isShared(field reflect.StructField, side string) bool {
	return field.Name != "Env" && (side != "reference" || field.Tag.Get("own") == "")
}

func (s *Settings) applyFlags(cmd *cli.Command) error {
	hasSides := cmd.Value("stock") != nil // otherwise --cmd is of the one server, which may be the reference
	for side, server := range s.Sides() {
		own := *server
		err := apply(cmd, server, "")
		if server.Env = own.Env; hasSides && side == "reference" { // variables add up, and are joined in Target
			server.Cmd = own.Cmd
		}
		if err = errors.Join(err, apply(cmd, server, side)); err != nil {
			return err
		}
	}
	for _, section := range []any{&s.Source, &s.Servers, &s.Workload, &s.Capture, &s.Telemetry, &s.Gate, &s.Output} {
		if err := apply(cmd, section, ""); err != nil {
			return err
		}
	}
	return nil
}

func apply(cmd *cli.Command, section any, side string) error {
	for setting := range settingsOf(section) {
		name := setting.flagName(side)
		if !cmd.IsSet(name) {
			continue
		}
		texts := Values(cmd, name)
		if err := setting.set(texts); err != nil {
			return fmt.Errorf("--%s is %q; %w", name, strings.Join(texts, ","), err)
		}
	}
	return nil
}

// Values are the texts that a flag was given.
func Values(cmd *cli.Command, name string) []string {
	if texts, isList := cmd.Value(name).([]string); isList {
		return texts
	}
	return []string{fmt.Sprint(cmd.Value(name))}
}

func (s setting) set(texts []string) (err error) {
	text := strings.Join(texts, ",")
	switch target := s.value.Addr().Interface().(type) {
	case *Paths:
		*target = texts
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *string:
		*target = text
	case *bool:
		*target = text == "true"
	case **bool:
		*target = new(text == "true")
	case *int:
		*target, err = parseInt(text)
	case **int:
		*target = new(0)
		**target, err = parseInt(text)
	case *float64:
		*target, err = parseFloat(text)
	case **float64:
		*target = new(0.0)
		**target, err = parseFloat(text)
	case *[]float64:
		*target, err = parseList(text, parseFloat, "numbers")
	case *[]string:
		if *target = texts; s.key() != "header" && s.key() != "env" {
			*target = strings.Split(text, ",")
		}
	case *[]int:
		*target, err = parseList(text, parseInt, "whole numbers")
	}
	return err
}

func parseList[T any](text string, parse func(string) (T, error), wanted string) (list []T, err error) {
	for item := range strings.SplitSeq(text, ",") {
		number, err := parse(item)
		if err != nil {
			return nil, fmt.Errorf("give %s separated by commas", wanted)
		}
		list = append(list, number)
	}
	return list, nil
}

func parseFloat(text string) (float64, error) {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(number) {
		return 0, errors.New("give a number")
	}
	return number, nil
}

func parseInt(text string) (int, error) {
	number, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		return 0, errors.New("give a whole number")
	}
	return number, nil
}
