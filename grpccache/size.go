package grpccache

import (
	"reflect"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// Estimates, in bytes, of what Go spends on top of the content.
const (
	mapOverhead   = 320 // a map's header and first group
	entryOverhead = 64  // a map's entry, with its spare slots
	sliceHeader   = 24
	word          = 8
)

// measure sets the size. A decoded message can take many times its encoding.
func (r *response) measure() {
	// The metadata is held twice: as it was stored, and as it was last sent.
	r.size = int(reflect.TypeFor[response]().Size()) + cap(r.body) + 2*(metadataSize(r.header)+metadataSize(r.trailer)) + mapOverhead
	if r.message != nil {
		r.size += messageSize(r.message.ProtoReflect())
	}
}

func metadataSize(md metadata.MD) (size int) {
	for name, values := range md {
		size += entryOverhead + len(name)
		for _, value := range values {
			size += 2*word + len(value)
		}
	}
	if size > 0 {
		size += mapOverhead
	}
	return size
}

func messageSize(m protoreflect.Message) int {
	size, perField := len(m.GetUnknown()), 0
	if t := reflect.TypeOf(m.Interface()); t.Kind() == reflect.Pointer {
		size += int(t.Elem().Size())
	}
	if _, dynamic := m.(*dynamicpb.Message); dynamic {
		size, perField = size+2*mapOverhead, entryOverhead
	}
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		size += perField + fieldSize(field, value)
		return true
	})
	return size
}

// fieldSize returns what a field holds outside its message's struct.
func fieldSize(field protoreflect.FieldDescriptor, value protoreflect.Value) (size int) {
	switch {
	case field.IsMap():
		size = mapOverhead
		value.Map().Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
			size += entryOverhead + contentSize(field.MapKey(), key.Value()) + contentSize(field.MapValue(), value)
			return true
		})
	case field.IsList():
		slot := word
		if field.Kind() == protoreflect.StringKind || field.Kind() == protoreflect.BytesKind {
			slot = sliceHeader
		}
		for list, i := value.List(), 0; i < list.Len(); i++ {
			size += slot + contentSize(field, list.Get(i))
		}
	case field.HasPresence():
		size = 2*word + contentSize(field, value) // a pointer's target, or a oneof's wrapper
	default:
		size = contentSize(field, value)
	}
	return size
}

func contentSize(field protoreflect.FieldDescriptor, value protoreflect.Value) int {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return messageSize(value.Message())
	case protoreflect.StringKind:
		return len(value.String())
	case protoreflect.BytesKind:
		return len(value.Bytes())
	default:
		return 0
	}
}
