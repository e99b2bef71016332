// Package report writes results as a Markdown table and an SVG chart.
package report
