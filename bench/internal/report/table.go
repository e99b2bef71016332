package report

import (
	"fmt"
	"strings"

	"github.com/corralcache/corral/bench/internal/measure"
)

// Header starts the table whose lines [Line] returns.
const Header = "| Case | Against | Ratio (range) | Corral | Other | Target | Met |\n| --- | --- | --- | --- | --- | --- | --- |\n"

// Line returns a result as a line of a Markdown table.
func Line(r measure.Result) string {
	var ratio, met string
	if r.Ratio.Median > 0 {
		ratio = fmt.Sprintf("%.2f (%.2f-%.2f)", r.Ratio.Median, r.Ratio.Low, r.Ratio.High)
	}
	switch {
	case r.Skipped != "":
		met = "skipped: " + r.Skipped
	case r.Met:
		met = "yes"
	case r.Target != "":
		met = "**no**"
	}
	return "| " + strings.Join([]string{r.Row, r.Peer, ratio, r.Ours, r.Theirs, r.Target, met}, " | ") + " |\n"
}

// Score says how many targets were met.
func Score(results []measure.Result) string {
	var met, targets int
	for _, r := range results {
		if r.Target != "" {
			targets++
		}
		if r.Met {
			met++
		}
	}
	return fmt.Sprintf("Targets met: %d of %d.", met, targets)
}
