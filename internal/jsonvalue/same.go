package jsonvalue

import (
	"reflect"
	"slices"
	"strings"
	"time"
)

// Survived reports whether decoded, which came from the JSON of original, has all of
// its data. What is tagged "-", a type's own JSON methods and the types inside an
// interface are taken as meant; nil and empty are taken as the same.
func Survived[T any](original, decoded *T) bool {
	return same(reflect.ValueOf(original).Elem(), reflect.ValueOf(decoded).Elem())
}

func same(a, b reflect.Value) bool {
	t := a.Type()
	if t == reflect.TypeFor[time.Time]() && a.CanInterface() {
		return a.Interface().(time.Time).Equal(b.Interface().(time.Time))
	}
	if decodesItself(t) && !embedsTime(t) {
		return true
	}
	switch t.Kind() {
	case reflect.Interface:
		return true
	case reflect.Pointer:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() || a.Elem().IsZero()
		}
		return same(a.Elem(), b.Elem())
	case reflect.Slice, reflect.Array:
		if a.Len() != b.Len() || t.Elem().Kind() == reflect.Uint8 {
			return a.Len() == b.Len()
		}
		for i := range a.Len() {
			if !same(a.Index(i), b.Index(i)) {
				return false
			}
		}
	case reflect.Map:
		if a.Len() != b.Len() || !a.CanInterface() || decodesItself(t.Key()) {
			return a.Len() == b.Len()
		}
		for key, value := range a.Seq2() {
			if other := b.MapIndex(key); !other.IsValid() || !same(value, other) {
				return false
			}
		}
	case reflect.Struct:
		for i := range t.NumField() {
			field, value := t.Field(i), a.Field(i)
			hidden := !field.IsExported() && !field.Anonymous
			if holdsData(field) && (hidden && !isEmpty(value) || !hidden && !same(value, b.Field(i))) {
				return false
			}
		}
	case reflect.Func:
		return a.IsNil()
	default:
		return a.Equal(b)
	}
	return true
}

func isEmpty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

// embedsTime reports whether a struct may have its JSON methods from an embedded time,
// which would leave its other fields out.
func embedsTime(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() > 1 &&
		slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return f.Anonymous && f.Type == reflect.TypeFor[time.Time]() })
}

// holdsData is false for a field that is left out on purpose, a lock, and the
// bookkeeping of a protobuf message.
func holdsData(field reflect.StructField) bool {
	pkg := field.Type.PkgPath()
	return field.Tag.Get("json") != "-" && pkg != "sync" && field.Name != "sizeCache" &&
		(field.IsExported() || !strings.HasPrefix(pkg, "google.golang.org/protobuf/"))
}
