package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/corralcache/corral/metrics"
)

// runMain makes the test binary act as the shop, so that tests drive the real command.
const runMain = "CORRAL_SHOP_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(runMain) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

// A process is killed when its test ends.
type process struct {
	t   *testing.T
	cmd *exec.Cmd
	log string // the file that takes stdout and stderr
}

func start(t *testing.T, program string, args ...string) *process {
	t.Helper()
	p := &process{t, exec.CommandContext(t.Context(), program, args...), filepath.Join(t.TempDir(), "output")}
	out, err := os.Create(p.log)
	must(t, err)
	defer out.Close()
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.Env = out, out, append(os.Environ(), runMain+"=1", "no_proxy=*")
	must(t, p.cmd.Start())
	t.Cleanup(func() {
		_ = p.cmd.Wait()
		if t.Failed() {
			t.Logf("%v wrote:\n%s", p.cmd, p.output())
		}
	})
	return p
}

func shopPath(t *testing.T) string {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return self
}

func startShop(t *testing.T, args ...string) *process {
	t.Helper()
	return start(t, shopPath(t), args...)
}

func (p *process) output() string {
	out, _ := os.ReadFile(p.log)
	return string(out)
}

// await waits for the output to match pattern, and returns the first group.
func (p *process) await(pattern string) string {
	p.t.Helper()
	var match []string
	eventually(p.t, "output that matches "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.output())
		return match != nil
	})
	return match[1]
}

// wait returns the output, and fails the test unless the exit code is the given one.
func (p *process) wait(code int) string {
	p.t.Helper()
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != code {
		p.t.Fatalf("%v ended with %v, want exit code %d", p.cmd, err, code)
	}
	return p.output()
}

func (p *process) interrupt() {
	p.t.Helper()
	if runtime.GOOS == "windows" {
		p.t.Skip("Windows cannot send an interrupt")
	}
	must(p.t, p.cmd.Process.Signal(os.Interrupt))
}

type servedShop struct {
	*process
	addr string
}

func serveShop(t *testing.T, args ...string) servedShop {
	t.Helper()
	p := startShop(t, append([]string{"-serve", "127.0.0.1:0", "-query", "50ms"}, args...)...)
	return servedShop{p, p.await(`(?s)is on http://(\S+),.*Ctrl-C`)}
}

// stop interrupts the shop, and returns how many queries its database counted.
func (s servedShop) stop() int {
	s.t.Helper()
	s.interrupt()
	s.wait(0)
	queries, err := strconv.Atoi(s.await(`Database queries: (\d+)`))
	must(s.t, err)
	return queries
}

type response struct {
	status            int
	cacheStatus, body string
}

func send(t *testing.T, method, url, token, body string) response {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	req.Close = true
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(t, err)
	return response{resp.StatusCode, resp.Header.Get("Cache-Status"), string(text)}
}

func (s servedShop) get(token, path string) response {
	s.t.Helper()
	return send(s.t, http.MethodGet, "http://"+s.addr+path, token, "")
}

func (s servedShop) stats() (stats metrics.Snapshot) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.get("operator", "/admin/stats").body), &stats))
	return stats
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
