package cache_test

import (
	"os"
	"strings"
	"testing"
)

func TestTheDocsQuoteTheCompiledSynctestExample(t *testing.T) {
	page, err := os.ReadFile("../docs/operations.md")
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile("example_test.go")
	if err != nil {
		t.Fatal(err)
	}
	_, quoted, _ := strings.Cut(string(page), "func Test")
	quoted, _, found := strings.Cut(quoted, "```")
	if !found || !strings.Contains(string(source), quoted) {
		t.Errorf("example_test.go does not hold what docs/operations.md quotes:\nfunc Test%s", quoted)
	}
}
