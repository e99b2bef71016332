package corral_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func readFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheREADMEsCodeIsCompiled(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	examples := squeeze(readFile(t, "example_test.go") + readFile(t, "example_grpc_test.go"))
	blocks := regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(readFile(t, "README.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the README has no code")
	}
	for _, block := range blocks {
		if !strings.Contains(examples, squeeze(block[1])) {
			t.Errorf("this is in no example:\n%s", block[1])
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages, err := fs.Glob(os.DirFS("."), "docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	for _, page := range append(pages, "README.md") {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]+)(#[\w-]+)?\)`).FindAllStringSubmatch(readFile(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestHTTPUsersCompileNeitherGRPCNorAMetricsLibrary(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "./httpcache", "./admin").Output()
	if err != nil || !strings.Contains(string(out), "net/http") {
		t.Fatalf("go list: %v", err)
	}
	if found := regexp.MustCompile(`.*(grpc|protobuf|prometheus|opentelemetry\.io).*`).FindAll(out, -1); found != nil {
		t.Errorf("httpcache or admin imports %q", found)
	}
}
