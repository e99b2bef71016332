package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	beginMarker = "<!-- begin results -->\n"
	endMarker   = "<!-- end results -->\n"
)

// A Page is a Markdown file with a place for results between two markers.
type Page string

// Check returns an error if [Page.Rewrite] would find no place.
func (p Page) Check() error {
	_, _, err := p.surroundings()
	return err
}

// Rewrite puts the chart and the text between the markers. The chart goes in a file
// beside the page, of the same name.
func (p Page) Rewrite(text string, chart []byte) error {
	before, after, err := p.surroundings()
	if err != nil {
		return err
	}
	chartPath := strings.TrimSuffix(string(p), filepath.Ext(string(p))) + ".svg"
	if err := os.WriteFile(chartPath, chart, 0o644); err != nil {
		return err
	}
	image := fmt.Sprintf("![The ratios of the table below that have a target](%s)\n\n", filepath.Base(chartPath))
	return os.WriteFile(string(p), []byte(before+beginMarker+image+text+endMarker+after), 0o644)
}

func (p Page) surroundings() (before, after string, err error) {
	content, err := os.ReadFile(string(p))
	if err != nil {
		return "", "", err
	}
	before, rest, _ := strings.Cut(string(content), beginMarker)
	_, after, ok := strings.Cut(rest, endMarker)
	if !ok {
		return "", "", fmt.Errorf("%s needs the line %q and, after it, %q", p, beginMarker, endMarker)
	}
	return before, after, nil
}
