package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/corralcache/corral/bench/internal/server"
)

func TestMain(m *testing.M) {
	server.ServeIfChild()
	os.Exit(m.Run())
}

// bench runs the command as briefly as it can.
func bench(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	if err := run(append([]string{"-pairs", "1", "-duration", "10ms", "-shrink", "50"}, args...), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	return out.String()
}

func TestEveryKindOfRowRunsAndGivesRightAnswers(t *testing.T) {
	if _, err := exec.LookPath("redis-server"); err != nil && os.Getenv("CORRAL_REQUIRE_REDIS") != "1" {
		t.Skip(err)
	}
	const picked = `^(Memory hit in|No route|Live heap)|(1 KiB|codec|120 B, by default|Clone|a miss), PerUser`
	table := bench(t, "-rows", picked)
	for name := range strings.Lines(bench(t, "-list", "-rows", picked)) {
		if !strings.Contains(table, "\n| "+strings.TrimSpace(name)) {
			t.Errorf("no line for %q in:\n%s", name, table)
		}
	}
}

func TestPageIsRewrittenOnlyBetweenItsMarkers(t *testing.T) {
	const before, after = "# Title\n<!-- begin results -->\n", "<!-- end results -->\nThe method.\n"
	dir := t.TempDir()
	page := filepath.Join(dir, "speed.md")
	if err := os.WriteFile(page, []byte(before+"outdated\n"+after), 0o600); err != nil {
		t.Fatal(err)
	}
	table := bench(t, "-rows", "all cores, Public", "-page", page)

	text, _ := os.ReadFile(page)
	if got := string(text); !strings.HasPrefix(got, before) || !strings.HasSuffix(got, "(speed.svg)\n\n"+table+after) || strings.Contains(got, "outdated") {
		t.Errorf("the page is:\n%s", got)
	}
	if chart, err := os.ReadFile(filepath.Join(dir, "speed.svg")); !strings.Contains(string(chart), "all cores, Public") {
		t.Errorf("the chart is %q, %v", chart, err)
	}
}
