package report

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"

	"github.com/corralcache/corral/bench/internal/measure"
)

// The chart's layout, in pixels.
const (
	width      = 980
	plotLeft   = 540
	plotRight  = 910
	plotTop    = 84
	lineHeight = 20
)

// Chart draws each ratio that has a target as a bar from 1x, on a logarithmic axis.
func Chart(results []measure.Result) []byte {
	bars := slices.DeleteFunc(slices.Clone(results), func(r measure.Result) bool { return r.Need == 0 || r.Skipped != "" })
	low, high := -1.0, 2.0 // powers of two
	for _, r := range bars {
		low, high = min(low, math.Floor(math.Log2(r.Ratio.Low))), max(high, math.Ceil(math.Log2(r.Ratio.High)))
	}
	x := func(ratio float64) float64 {
		return plotLeft + (math.Log2(ratio)-low)/(high-low)*(plotRight-plotLeft)
	}
	bottom := plotTop + lineHeight*len(bars)

	var svg bytes.Buffer
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">`, width, bottom+16)
	draw(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	draw(`<text x="16" y="26" font-size="16" font-weight="bold">The other's cost divided by Corral's: right of 1x, Corral is cheaper</text>`)
	draw(`<text x="16" y="46" fill="#59636e">Bar: median, blue if it meets its target and orange if not. Line: lowest to highest pair. Diamond: target.</text>`)
	for power := low; power <= high; power++ {
		ratio, stroke := math.Exp2(power), "#e1e4e8"
		if power == 0 {
			stroke = "#59636e"
		}
		draw(`<path d="M%.1f %dV%d" stroke="%s"/>`, x(ratio), plotTop-4, bottom, stroke)
		draw(`<text x="%.1f" y="%d" text-anchor="middle" fill="#59636e">%.3gx</text>`, x(ratio), plotTop-10, ratio)
	}
	for i, r := range bars {
		y, fill := plotTop+lineHeight*i+lineHeight/2, "#f0a04b"
		if r.Met {
			fill = "#6aa9e9"
		}
		draw(`<text x="16" y="%d">%s</text>`, y+4, html.EscapeString(r.Row))
		draw(`<text x="%d" y="%d" text-anchor="end" fill="#59636e">%s</text>`, plotLeft-12, y+4, html.EscapeString(r.Peer))
		draw(`<path d="M%.1f %dH%.1f" stroke="%s" stroke-width="13"/>`, x(1), y, x(r.Ratio.Median), fill)
		draw(`<path d="M%.1f %dH%.1f" stroke="#1f2328"/>`, x(r.Ratio.Low), y, x(r.Ratio.High))
		draw(`<path d="M%.1f %dl4 4-4 4-4-4z" fill="#fff" stroke="#1f2328"/>`, x(r.Need), y-4)
		draw(`<text x="%d" y="%d" text-anchor="end" font-weight="bold">%.2fx</text>`, width-16, y+4, r.Ratio.Median)
	}
	draw(`</svg>`)
	return svg.Bytes()
}
