package proc

import (
	"net"
	"os"
)

// A Redis is a redis-server that saves nothing.
type Redis struct {
	*Process
	Addr string
	dir  string
}

// StartRedis starts an empty server.
func StartRedis() (*Redis, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "corral-bench-")
	if err != nil {
		return nil, err
	}
	r := &Redis{Addr: addr, dir: dir}
	if err := r.Revive(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Revive starts a server that was killed again, empty and on the same address.
func (r *Redis) Revive() error {
	host, port, err := net.SplitHostPort(r.Addr)
	if err != nil {
		return err
	}
	r.Process, err = Listening(r.Addr, "redis-server", "--bind", host, "--port", port, "--dir", r.dir,
		"--save", "", "--maxmemory", "1gb", "--maxmemory-policy", "volatile-lru")
	return err
}

// Close ends the server.
func (r *Redis) Close() {
	if r.Process != nil {
		r.Kill()
	}
	_ = os.Remove(r.dir) // an empty temporary directory
}
