package workload

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

// bracketsToDots lets turns[0] stand for turns.0.
var bracketsToDots = strings.NewReplacer("[", ".", "]", "")

// lookUp returns the value at a path such as instances.0.input, and the field of the entry in which that lies. Both are
// empty if there is none.
func lookUp(fields object, path string) (value []byte, within string) {
	// A table's column may have dots in its name, and has lost its spaces and dashes.
	for _, name := range []string{path, columnName(path)} {
		if value := fields.get(name); value != nil {
			return value, name
		}
	}
	steps := strings.Split(bracketsToDots.Replace(path), ".")
	value = fields.get(steps[0])
	for _, step := range steps[1:] {
		value = member(value, step)
	}
	if value == nil {
		return nil, ""
	}
	return value, steps[0]
}

// member is nil unless the value is an object with that field, or an array with that position.
func member(value []byte, step string) []byte {
	if isObject(value) {
		fields, _ := parseObject(value) // one that is refused has no members
		return fields.get(step)
	}
	position, err := strconv.Atoi(step)
	for element := range elements(value) {
		if err != nil || position == 0 && string(element) == "null" {
			break
		} else if position == 0 {
			return element
		}
		position--
	}
	return nil
}

func isText(value []byte) bool   { return bytes.HasPrefix(value, []byte(`"`)) }
func isArray(value []byte) bool  { return bytes.HasPrefix(value, []byte("[")) }
func isObject(value []byte) bool { return bytes.HasPrefix(value, []byte("{")) }

// isBlank is true of an array without elements, and of a text of white space alone.
func isBlank(value []byte) bool {
	if isArray(value) {
		return member(value, "0") == nil
	}
	text, err := parseText(value)
	return err == nil && strings.TrimSpace(text) == ""
}

// listFields names an entry's values as --prompt-field takes them, for an error message.
func listFields(fields object) string {
	const shown = 24
	var paths []string
	var visit func(prefix string, fields object)
	visit = func(prefix string, fields object) {
		for _, f := range fields {
			if len(paths) > shown {
				return
			}
			path, value := prefix+f.name, []byte(f.value)
			if first := member(value, "0"); isArray(value) && isObject(first) {
				path, value = path+".0", first
			}
			if inner, _ := parseObject(value); len(inner) > 0 {
				visit(path+".", inner)
			} else {
				paths = append(paths, fmt.Sprintf("%.60q", prefix+f.name))
			}
		}
	}
	switch visit("", fields); {
	case len(paths) == 0:
		return "no field"
	case len(paths) > shown:
		return strings.Join(paths[:shown], ", ") + " and more"
	}
	return strings.Join(paths, ", ")
}
