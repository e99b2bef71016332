package grpccache

import (
	"context"
	"strings"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

// incoming returns a call's metadata, which must not be changed. It avoids the copy
// that metadata.FromIncomingContext makes, which is half of a small hit's allocations.
func incoming(ctx context.Context) metadata.MD {
	md, ok := ctx.Value(incomingKey).(metadata.MD)
	for name := range md {
		ok = ok && name == strings.ToLower(name) // an interceptor may have added any spelling
	}
	if !ok {
		md, _ = metadata.FromIncomingContext(ctx)
	}
	return md
}

// incomingKey is the key that package metadata asks a context for.
var incomingKey = func() any {
	spy := &keySpy{Context: context.Background()}
	metadata.FromIncomingContext(spy)
	return spy.key
}()

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}

// contentSubtype returns the name of the call's codec, or "" for protobuf.
func contentSubtype(md metadata.MD) string {
	if types := md["content-type"]; len(types) > 0 {
		if name := strings.TrimLeft(strings.TrimPrefix(types[0], "application/grpc"), "+;"); name != "proto" {
			return name
		}
	}
	return ""
}

func clientCert(ctx context.Context) []byte {
	if p, ok := peer.FromContext(ctx); ok {
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok && len(info.State.PeerCertificates) > 0 {
			return info.State.PeerCertificates[0].Raw
		}
	}
	return nil
}
