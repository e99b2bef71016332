package jsonvalue

import (
	"reflect"
	"time"
)

// Size estimates the bytes that a value holds, which can be many times its encoding.
func Size[T any](value *T) int {
	var s sizer
	return s.beyond(reflect.ValueOf(value), 0)
}

type sizer struct{ seen map[uintptr]bool }

// beyond returns the size of what v points to.
func (s *sizer) beyond(v reflect.Value, depth int) (size int) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return v.Len()
	case kind == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for i := range v.NumField() { //nolint:modernize // Fields would describe each field too, on every Redis hit
			size += s.beyond(v.Field(i), depth)
		}
	case kind == reflect.Array:
		return s.elements(v, depth)
	case kind == reflect.Interface && !v.IsNil():
		return int(v.Elem().Type().Size()) + s.beyond(v.Elem(), depth)
	case kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map || v.IsNil() || s.isCycle(v, depth):
	case kind == reflect.Pointer:
		return int(v.Type().Elem().Size()) + s.beyond(v.Elem(), depth+1)
	case kind == reflect.Slice:
		return v.Cap()*int(v.Type().Elem().Size()) + s.elements(v, depth+1)
	default:
		// A map has at least eight slots, and is two thirds full on average.
		size = 48 + max(8, v.Len()*3/2)*int(v.Type().Key().Size()+v.Type().Elem().Size()+1)
		for entry := v.MapRange(); entry.Next(); {
			size += s.beyond(entry.Key(), depth+1) + s.beyond(entry.Value(), depth+1)
		}
	}
	return size
}

func (s *sizer) elements(v reflect.Value, depth int) (size int) {
	if v.Type().Elem().Kind() <= reflect.Complex128 { // a number or a bool
		return 0
	}
	for i := range v.Len() {
		size += s.beyond(v.Index(i), depth)
	}
	return size
}

// isCycle keeps track only of deep values, so that ordinary ones cost no allocation.
func (s *sizer) isCycle(v reflect.Value, depth int) bool {
	if depth < 3 {
		return false
	}
	if s.seen == nil {
		s.seen = map[uintptr]bool{}
	}
	seen := s.seen[v.Pointer()]
	s.seen[v.Pointer()] = true
	return seen
}
