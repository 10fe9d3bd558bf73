package workload

import (
	"fmt"
	"slices"
	"strings"
)

const maxFields = 256

// An object is a JSON object that keeps the order of its fields, which chat templates show to the model. Its methods
// find a name in any letter case. Those that take several names take them as synonyms, the preferred one first.
type object []field

type field struct {
	name  string
	value []byte // valid JSON
}

// parseObject reads valid JSON. A null field counts as absent.
func parseObject(data []byte) (object, error) {
	if !isObject(data) {
		return nil, fmt.Errorf("want a JSON object, found %s", excerpt(data))
	}
	const usualFields = 4
	fields, next := make(object, 0, usualFields), children(data)
	for key := next(); key != nil; key = next() {
		switch name, value := unquote(key), next(); {
		case fields.has(name):
			return nil, fmt.Errorf("the field %.40q is given twice: keep one", name)
		case len(fields) == maxFields:
			return nil, fmt.Errorf("an object has over %d fields, which is the limit", maxFields)
		case string(value) != "null":
			fields = append(fields, field{name, value})
		}
	}
	return fields, nil
}

func (o object) index(name string) int {
	// Every entry is asked for many names that it lacks, and most of those differ in length.
	return slices.IndexFunc(o, func(f field) bool { return len(f.name) == len(name) && strings.EqualFold(f.name, name) })
}

// first returns the first of the names that the object has, with its value, or an empty field.
func (o object) first(names ...string) field {
	for _, name := range names {
		if i := o.index(name); i >= 0 {
			return field{name, o[i].value}
		}
	}
	return field{}
}

func (o object) get(names ...string) []byte { return o.first(names...).value }

func (o object) has(names ...string) bool { return o.get(names...) != nil }

// take is get, and removes the fields of all the names.
func (o *object) take(names ...string) []byte {
	value := o.get(names...)
	for _, name := range names {
		if i := o.index(name); i >= 0 {
			*o = slices.Delete(*o, i, i+1)
		}
	}
	return value
}

// rename does nothing if there is no such field.
func (o object) rename(name, to string) {
	if i := o.index(name); i >= 0 {
		o[i].name = to
	}
}

// withDefaults adds those of the other fields that the object lacks.
func (o object) withDefaults(others object) object {
	for _, other := range others {
		if !o.has(other.name) {
			o = append(o, other)
		}
	}
	return o
}

// sorted orders the fields by name, so that their order in a file does not change a fingerprint.
func (o object) sorted() object {
	slices.SortFunc(o, func(a, b field) int { return strings.Compare(a.name, b.name) })
	return o
}

func (o object) encode() []byte {
	out := []byte{'{'}
	for i, f := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, quote(f.name)...), ':'), f.value...)
	}
	return append(out, '}')
}
