package grpccache

import (
	"bytes"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

func FuzzDecode(f *testing.F) {
	md := metadata.Pairs("a", "1", "a", "2", "b-bin", "\xff")
	f.Add((&response{envelope: envelope{md, md, "gzip"}, typeName: "google.protobuf.StringValue", age: 5}).AppendHead(nil), []byte("\n\x02hi"))
	f.Add((&response{notFound: true, typeName: "google.rpc.Status"}).AppendHead(nil), []byte("\x08\x05"))
	f.Add((&response{notFound: true, typeName: "google.rpc.Status"}).AppendHead(nil), []byte{})
	f.Fuzz(func(t *testing.T, head, body []byte) {
		m := &method{side: serverSide}
		r, err := m.decode(head, body)
		if err != nil {
			return
		}
		if r.notFound != (status.Code(r.err()) == codes.NotFound) {
			t.Errorf("an entry with notFound %v answers %v", r.notFound, r.err())
		}
		if again, err := m.decode(r.AppendHead(nil), body); err != nil || !bytes.Equal(again.AppendHead(nil), r.AppendHead(nil)) {
			t.Errorf("%q does not survive a second round: %v", head, err)
		}
	})
}
