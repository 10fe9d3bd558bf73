package report

import "reflect"

// rewrite copies a value deeply, passing each exported field and element of one kind to change.
// Walking by reflection means that a field added later is covered too.
// Fields tagged report:"-" are there for the verdict alone, and the copy leaves them out.
func rewrite[T any](value T, kind reflect.Kind, change func(reflect.Value)) T {
	rewriteInPlace(reflect.ValueOf(&value).Elem(), kind, change)
	return value
}

func rewriteInPlace(value reflect.Value, kind reflect.Kind, change func(reflect.Value)) {
	copyOf := func(item reflect.Value) reflect.Value {
		fresh := reflect.New(item.Type()).Elem()
		fresh.Set(item)
		rewriteInPlace(fresh, kind, change)
		return fresh
	}
	if !value.CanSet() || value.IsZero() {
		return
	}
	if value.Kind() == reflect.Pointer || value.Kind() == reflect.Slice {
		if element := value.Type().Elem().Kind(); element != kind && element <= reflect.Float64 {
			return // numbers and booleans, which can be millions, stay shared
		}
	}
	switch value.Kind() {
	case kind:
		change(value)
	case reflect.Pointer:
		value.Set(copyOf(value.Elem()).Addr())
	case reflect.Struct:
		for i := range value.NumField() {
			field := value.Field(i)
			if !field.IsZero() && value.Type().Field(i).Tag.Get("report") == "-" {
				field.SetZero()
			}
			rewriteInPlace(field, kind, change)
		}
	case reflect.Slice:
		value.Set(reflect.AppendSlice(reflect.MakeSlice(value.Type(), 0, value.Len()), value))
		fallthrough
	case reflect.Array:
		for i := range value.Len() {
			rewriteInPlace(value.Index(i), kind, change)
		}
	case reflect.Map:
		fresh := reflect.MakeMapWithSize(value.Type(), value.Len())
		for key, item := range value.Seq2() {
			fresh.SetMapIndex(key, copyOf(item))
		}
		value.Set(fresh)
	}
}
