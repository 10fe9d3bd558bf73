package workload

import (
	"cmp"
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
		fields, _ := parseObject(value) // An object that is refused has no members.
		return fields.get(step)
	}
	position, err := strconv.Atoi(step)
	if err != nil {
		return nil
	}
	for element := range elements(value) {
		if position == 0 && string(element) != "null" {
			return element
		} else if position--; position < 0 {
			break
		}
	}
	return nil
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
			path, value := prefix+f.name, f.value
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
	visit("", fields)
	return cmp.Or(listFirst(shown, paths), "no field")
}
