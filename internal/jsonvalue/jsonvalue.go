// Package jsonvalue is the default codec for cached values, and what a cache needs
// to know about their types.
package jsonvalue

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
)

// Codec returns JSON functions for T, or an error if T plainly cannot come back from
// JSON as it went in.
func Codec[T any]() (marshal func(T) ([]byte, error), unmarshal func([]byte) (T, error), err error) {
	var s survey
	if s.visit(reflect.TypeFor[T](), map[reflect.Type]bool{}); s.lost != nil {
		return nil, nil, fmt.Errorf("JSON cannot restore a %v: export its fields, or set ResourceConfig.Marshal and Unmarshal", s.lost)
	}
	marshal = func(value T) ([]byte, error) { return json.Marshal(&value) } // a pointer, for methods that need one
	return marshal, func(data []byte) (value T, err error) {
		if !s.untyped {
			err = json.Unmarshal(data, &value)
			return value, err
		}
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		err = decoder.Decode(&value)
		return value, err
	}, nil
}

// A survey is what JSON will meet in a type.
type survey struct {
	untyped bool         // an empty interface
	lost    reflect.Type // something that it cannot restore
}

func (s *survey) visit(t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] || decodesItself(t) {
		return
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface:
		s.untyped = true
		if t.NumMethod() > 0 && len(seen) == 1 { // a field of this kind survives if it is nil
			s.lost = t
		}
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		s.lost = t
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		s.visit(t.Elem(), seen)
	case reflect.Struct:
		visible := t.NumField() == 0 || t.PkgPath() == "sync"
		for field := range t.Fields() {
			if field.IsExported() || field.Anonymous {
				if visible = true; field.Tag.Get("json") != "-" {
					s.visit(field.Type, seen)
				}
			}
		}
		if !visible {
			s.lost = t
		}
	}
}

func decodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}
