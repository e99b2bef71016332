package figures

import "strings"

// A Figure describes one metric.
type Figure struct {
	Name   string // as OpenTelemetry spells it
	Unit   string // in UCUM: "s", "By", or a thing in braces
	Help   string
	Kind   Kind
	Labels []string // at most MaxLabels, of which the first is always "cache"
}

// Kind says how a figure's values behave, and how those of two caches combine.
type Kind int

// The kinds of figure.
const (
	Counter      Kind = iota // only grows; summed
	Level                    // goes up and down; summed
	Worst                    // goes up and down; the largest counts
	Distribution             // a histogram
)

// MaxLabels is the most labels that a figure has.
const MaxLabels = 3

// Label makes a name fit to be a label's value. Exporters reject invalid UTF-8.
func Label(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }

// All returns every figure: the [Values], and then the [Histograms].
func All() (all []Figure) {
	for _, f := range Values {
		all = append(all, f.Figure)
	}
	for _, h := range Histograms {
		all = append(all, h.Figure)
	}
	return all
}
