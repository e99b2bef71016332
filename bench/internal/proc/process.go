package proc

import (
	"bytes"
	"fmt"
	"net"
	"os/exec"
	"syscall"
	"time"
)

// A Process is a running child.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts cmd, and has the kernel end it if this process dies first.
func Start(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // a server that ends early fails its clients
		close(p.exited)
	}()
	return p, nil
}

// Listening starts a program and waits until it listens on addr. If the program is
// not installed, the error matches [exec.ErrNotFound].
func Listening(addr, program string, args ...string) (*Process, error) {
	var output bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	p, err := Start(cmd)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if conn, err := net.Dial("tcp", addr); err == nil {
			return p, conn.Close()
		}
		select {
		case <-p.exited:
			return nil, fmt.Errorf("%s: %v: %s", program, cmd.ProcessState, &output)
		case <-time.After(10 * time.Millisecond):
		}
	}
	p.Stop()
	return nil, fmt.Errorf("%s did not listen on %s: %s", program, addr, &output)
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal to the process.
func (p *Process) Signal(s syscall.Signal) error { return p.cmd.Process.Signal(s) }

// Stop asks the process to end, so that it can end its own children, and kills it
// if it has not after five seconds.
func (p *Process) Stop() {
	_ = p.Signal(syscall.SIGTERM) // it fails only if the process has ended
	select {
	case <-p.exited:
	case <-time.After(5 * time.Second):
		p.Kill()
	}
}

// Kill ends the process at once.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // as in Stop
	<-p.exited
}

// Listen listens on a free port of loopback.
func Listen() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }

// FreeAddr returns a loopback address that nothing listens on.
func FreeAddr() (string, error) {
	l, err := Listen()
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}
