package grpccache

import (
	"encoding/json"
	"sync/atomic"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Codec returns the protobuf codec that is registered now, extended to send the bytes
// of [Server.StoredBytes] as they are. Pass it to [encoding.RegisterCodecV2] in an init
// function, or to grpc.ForceServerCodecV2 if the server speaks nothing but protobuf.
func Codec() encoding.CodecV2 { return codec{encoding.GetCodecV2(protocodec.Name)} }

type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if s, ok := v.(*standIn); ok {
		if s.copy.Load() == nil {
			return mem.BufferSlice{mem.SliceBuffer(s.stored.body)}, nil // gRPC neither writes to it nor pools it
		}
		v = s.message()
	}
	return c.CodecV2.Marshal(v)
}

// A standIn is a reply that has not been copied yet. Whatever looks into it, be that
// a stats handler or another codec, gets a copy, which is then what is sent.
type standIn struct {
	stored *response
	copy   atomic.Pointer[proto.Message]
}

func (s *standIn) message() proto.Message {
	if s.copy.Load() == nil {
		s.copy.CompareAndSwap(nil, new(proto.Clone(s.stored.message)))
	}
	return *s.copy.Load()
}

func (s *standIn) ProtoReflect() protoreflect.Message { return s.message().ProtoReflect() }
func (s *standIn) MarshalJSON() ([]byte, error)       { return json.Marshal(s.message()) }
