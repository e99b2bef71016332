package load

import (
	"bufio"
	"strings"
	"testing"
)

var responses = map[string]bool{
	"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok":                            true,
	"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok":                            false,
	"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n": false,
	"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 2\r\n\r\nok":           false,
}

func TestOnlyAWhole200IsAccepted(t *testing.T) {
	for wire, accepted := range responses {
		if body, err := readResponse(bufio.NewReader(strings.NewReader(wire))); (err == nil) != accepted || accepted && string(body) != "ok" {
			t.Errorf("%q: got %q, %v", wire, body, err)
		}
	}
}

func FuzzBodyFollowsTheHeader(f *testing.F) {
	for wire := range responses {
		f.Add(wire)
	}
	f.Fuzz(func(t *testing.T, wire string) {
		if body, err := readResponse(bufio.NewReader(strings.NewReader(wire))); err == nil && !strings.Contains(wire, "\n"+string(body)) {
			t.Errorf("%q: got %q", wire, body)
		}
	})
}
