package server

import (
	"errors"
	"net/rpc"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/corralcache/corral/bench/internal/proc"
)

// A Remote is a contender in a process of its own.
type Remote struct {
	Addr string
	// Process serves the hits, with any workers that it forks.
	Process *proc.Process

	child *rpc.Client
	stops []func()
}

// Start starts a contender. If it is a program that is not installed, the error
// matches [exec.ErrNotFound].
func Start(s Spec) (*Remote, error) {
	r := &Remote{}
	var err error
	if proxy, ok := proxies[s.Kind]; ok {
		s.Kind = Origin
		if err = r.startChild(s); err == nil {
			err = r.startProxy(proxy)
		}
	} else {
		err = r.startChild(s)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Remote) startChild(s Spec) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"=1"), os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	p, err := proc.Start(cmd)
	if err != nil {
		return err
	}
	r.child, r.Process, r.stops = rpc.NewClient(pipes{out, in}), p, append(r.stops, p.Kill)
	return r.child.Call("child.Serve", s, &r.Addr)
}

// Counts says how the server has answered so far.
func (r *Remote) Counts() (counts Counts, err error) {
	err = r.child.Call("child.Counts", struct{}{}, &counts)
	return counts, err
}

// Profile writes a CPU profile of the server over the given time.
func (r *Remote) Profile(path string, length time.Duration) error {
	return r.child.Call("child.Profile", profileRequest{path, length}, &struct{}{})
}

// Close ends the server.
func (r *Remote) Close() {
	for _, stop := range slices.Backward(r.stops) {
		stop()
	}
}
