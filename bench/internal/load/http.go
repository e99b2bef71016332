package load

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/bench/internal/workload"
)

// patience is how long a client may live, so that a server that hangs fails the run.
const patience = time.Hour

// A Script holds requests as they go on the wire, and what their answers must be.
type Script struct {
	requests [][]byte
	stamps   []string
	size     int
}

// NewScript returns the script for keys whose bodies have the given size.
func NewScript(keys []workload.Key, size int) (*Script, error) {
	s := &Script{size: size}
	for _, key := range keys {
		var wire bytes.Buffer
		if err := key.Request().Write(&wire); err != nil {
			return nil, err
		}
		s.requests, s.stamps = append(s.requests, wire.Bytes()), append(s.stamps, key.Stamp())
	}
	return s, nil
}

// HTTP returns a worker that plays the script over conn, with HTTP/1.1.
func (s *Script) HTTP(conn net.Conn) (measure.Worker, error) {
	in := bufio.NewReaderSize(conn, s.size+4096)
	return func(n int) error {
		if _, err := conn.Write(s.requests[n]); err != nil {
			return err
		}
		body, err := readResponse(in)
		if err == nil && !workload.IsBody(body, s.stamps[n], s.size) {
			err = fmt.Errorf("got %d bytes %.32q, want %d bytes for %q", len(body), body, s.size, s.stamps[n])
		}
		return err
	}, conn.SetDeadline(time.Now().Add(patience))
}

// readResponse returns the body of a 200 that has a Content-Length. The body is valid
// until the next read. [net/http.ReadResponse] would cost as much as the server does.
func readResponse(in *bufio.Reader) ([]byte, error) {
	line, err := in.ReadSlice('\n')
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(line, []byte("HTTP/1.1 200 ")) {
		return nil, fmt.Errorf("got %q, want status 200", line)
	}
	length := -1
	for len(line) > len("\r\n") {
		if line, err = in.ReadSlice('\n'); err != nil {
			return nil, err
		}
		if value, ok := bytes.CutPrefix(line, []byte("Content-Length:")); ok {
			if length, err = strconv.Atoi(string(bytes.TrimSpace(value))); err != nil {
				return nil, err
			}
		}
	}
	body, err := in.Peek(length)
	if err != nil {
		return nil, fmt.Errorf("reading a body of length %d: %w", length, err)
	}
	_, err = in.Discard(length)
	return body, err
}
