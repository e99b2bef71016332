package storefront

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"
)

// Serve serves HTTP/1.1, and HTTP/2 without TLS, until ctx ends. It then lets running
// requests finish, for up to ten seconds, and closes the cache.
func (s *Shop) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{
		Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 1000},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		err = server.Shutdown(grace)
	}
	return errors.Join(err, server.Close(), s.Cache.Close())
}
