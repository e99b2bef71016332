package jsonvalue

import (
	"reflect"
	"time"
)

// Immutable reports whether nothing in a value of type t can be changed through a copy.
func Immutable(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface, reflect.Chan, reflect.Func, reflect.UnsafePointer:
		return false
	case reflect.Array:
		return Immutable(t.Elem())
	case reflect.Struct:
		if t == reflect.TypeFor[time.Time]() {
			return true
		}
		for field := range t.Fields() {
			if !Immutable(field.Type) {
				return false
			}
		}
	}
	return true
}

// Copier returns a function that makes a deep copy of a T, which costs a fraction of
// decoding one. It returns nil unless JSON itself builds all that is mutable in a T,
// since only then is a decoded value known to be free of cycles.
func Copier[T any]() func(T) T {
	unshare, ok := unsharers{}.of(reflect.TypeFor[T]())
	if !ok {
		return nil
	}
	return func(value T) T {
		unshare(reflect.ValueOf(&value).Elem())
		return value
	}
}

// An unsharer replaces what a shallow copy points to with copies.
type unsharer func(shallow reflect.Value)

// unsharers holds those that are made or being made, as a type may contain itself.
type unsharers map[reflect.Type]*unsharer

func (all unsharers) of(t reflect.Type) (u unsharer, ok bool) {
	if Immutable(t) {
		return func(reflect.Value) {}, true
	}
	if known := all[t]; known != nil {
		return func(v reflect.Value) { (*known)(v) }, true
	}
	if decodesItself(t) && (t.Kind() != reflect.Slice || !Immutable(t.Elem())) {
		return nil, false
	}
	all[t] = &u
	switch t.Kind() {
	case reflect.Struct:
		return all.ofFields(t)
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		elem, ok := all.of(t.Elem())
		return ofElements(t, elem), ok && (t.Kind() != reflect.Map || Immutable(t.Key()))
	}
	return nil, false
}

func (all unsharers) ofFields(t reflect.Type) (_ unsharer, ok bool) {
	var indexes []int
	var fields []unsharer
	for field := range t.Fields() {
		if Immutable(field.Type) {
			continue
		}
		u, ok := all.of(field.Type)
		if !ok || !field.IsExported() || field.Tag.Get("json") == "-" {
			return nil, false
		}
		indexes, fields = append(indexes, field.Index[0]), append(fields, u)
	}
	return func(v reflect.Value) {
		for i, unshare := range fields {
			unshare(v.Field(indexes[i]))
		}
	}, true
}

func ofElements(t reflect.Type, elem unsharer) unsharer {
	flat := Immutable(t.Elem())
	return func(v reflect.Value) {
		switch {
		case t.Kind() != reflect.Array && v.IsNil():
		case t.Kind() == reflect.Pointer:
			target := reflect.New(t.Elem())
			target.Elem().Set(v.Elem())
			elem(target.Elem())
			v.Set(target)
		case t.Kind() == reflect.Map:
			copied, key, value := reflect.MakeMapWithSize(t, v.Len()), reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			for entry := v.MapRange(); entry.Next(); {
				key.SetIterKey(entry)
				value.SetIterValue(entry)
				elem(value)
				copied.SetMapIndex(key, value)
			}
			v.Set(copied)
		default:
			if t.Kind() == reflect.Slice {
				copied := reflect.MakeSlice(t, v.Len(), v.Len())
				reflect.Copy(copied, v)
				v.Set(copied)
			}
			for i := 0; !flat && i < v.Len(); i++ {
				elem(v.Index(i))
			}
		}
	}
}
