// Command bench compares Corral with its peers, or soaks it. docs/performance.md
// gives the method. It needs Linux, and redis-server on the PATH.
//
//	go run .                                        every row
//	go run . -rows REGEXP -cpuprofile cpu.prof      one row, and its profile
//	go run . -page ../docs/performance.md           rewrite the page's table and chart
//	go run . -soak 10m
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/corralcache/corral/bench/internal/measure"
	"github.com/corralcache/corral/bench/internal/report"
	"github.com/corralcache/corral/bench/internal/rows"
	"github.com/corralcache/corral/bench/internal/server"
	"github.com/corralcache/corral/bench/internal/soak"
)

func main() {
	server.ServeIfChild()
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	var b benchmark
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	pattern := flags.String("rows", "", "run the rows whose names match this `regexp`, in any letter case")
	list := flags.Bool("list", false, "list the rows and run none")
	soakFor := flags.Duration("soak", 0, "run the soak for this long, in place of the rows")
	flags.IntVar(&b.Pairs, "pairs", 10, "turns of each contender")
	flags.DurationVar(&b.Turn, "duration", 200*time.Millisecond, "length of a turn over loopback; one in process is half as long")
	flags.IntVar(&b.Shrink, "shrink", 1, "divide MaxMemory and the keys by this, from 1 to 50, in rows that fill memory")
	flags.StringVar(&b.Profile, "cpuprofile", "", "after a row's pairs, profile Corral for 5 s into this `file`; needs -rows to pick one row")
	flags.StringVar(&b.chart, "chart", "", "draw the chart in this SVG `file`")
	flags.StringVar((*string)(&b.page), "page", "", "rewrite the table in this Markdown `file`, and the chart beside it")
	if err := flags.Parse(args); err != nil {
		return err
	}
	picked, err := regexp.Compile("(?i)" + *pattern)
	if err != nil {
		return fmt.Errorf("-rows: %w", err)
	}
	b.rows = slices.DeleteFunc(rows.All(), func(r rows.Row) bool { return !picked.MatchString(r.Name) })
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: see -help", flags.Arg(0))
	case *soakFor != 0:
		return soak.Run(*soakFor, out)
	case *list:
		for _, row := range b.rows {
			fmt.Fprintln(out, row.Name)
		}
		return nil
	case len(b.rows) == 0:
		return fmt.Errorf("no row matches %q: see -list", *pattern)
	case b.Profile != "" && len(b.rows) > 1:
		return fmt.Errorf("-cpuprofile needs one row, and -rows matches %d: see -list", len(b.rows))
	case b.Pairs < 1 || b.Turn <= 0 || b.Shrink < 1 || b.Shrink > 50:
		return errors.New("-pairs and -duration must be positive, and -shrink from 1 to 50")
	}
	return b.run(out)
}

// A benchmark is one run of some rows.
type benchmark struct {
	rows.Options
	rows  []rows.Row
	chart string
	page  report.Page
}

// run prints each row as it ends. A row that fails does not stop the others, but
// nothing is then published. A target that is missed is no error.
func (b *benchmark) run(out io.Writer) error {
	if b.page != "" {
		if err := b.page.Check(); err != nil {
			return err
		}
	}
	var (
		text     strings.Builder
		results  []measure.Result
		failures error
		start    = time.Now()
	)
	out = io.MultiWriter(out, &text)
	fmt.Fprint(out, report.Machine(), "\n", report.Header)
	for _, row := range b.rows {
		lines, err := row.Run(b.Options)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", row.Name, err))
		}
		for _, line := range lines {
			fmt.Fprint(out, report.Line(line))
		}
		results = append(results, lines...)
	}
	fmt.Fprintf(out, "\n%s Pairs: %d, of %v a turn. The run took %v.\n", report.Score(results), b.Pairs, b.Turn, time.Since(start).Round(time.Second))
	if failures != nil {
		return failures
	}
	if b.chart != "" {
		if err := os.WriteFile(b.chart, report.Chart(results), 0o644); err != nil {
			return err
		}
	}
	if b.page != "" {
		return b.page.Rewrite(text.String(), report.Chart(results))
	}
	return nil
}
