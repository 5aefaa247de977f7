package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/kappa/kappa/cmd/kappa/internal/show"
)

// emit prints v under --json, and otherwise calls text.
func emit[T any](c *cli, v T, text func()) error {
	c.meter.clear()
	if c.json {
		line, err := show.JSON(v)
		if err != nil {
			return err
		}
		c.out.WriteString(line) //nolint:errcheck // the write below reports it
	} else {
		text()
	}
	_, err := c.out.Write(nil)
	return err
}

// say prints a line.
func (c *cli) say(format string, args ...any) {
	fmt.Fprintln(c.out, show.Text(fmt.Sprintf(format, args...)))
}

// table prints items in columns, whose names are separated by spaces in heading. An empty cell
// becomes "-".
func table[T any](c *cli, heading string, items []T, cells func(T) []any) {
	w := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(heading, " ", "\t"))
	for _, item := range items {
		var row []string
		for _, cell := range cells(item) {
			if datum, safe := cell.(show.Datum); safe {
				row = append(row, datum.Text)
			} else if text := fmt.Sprint(cell); text == "" {
				row = append(row, "-")
			} else {
				row = append(row, show.Word(text))
			}
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	w.Flush()
}

// section is a table after a blank line, or nothing if there are no items.
func section[T any](c *cli, heading string, items []T, cells func(T) []any) {
	if len(items) > 0 {
		c.say("")
		table(c, heading, items, cells)
	}
}

// count returns a phrase such as "1 record" or "2 records".
func count[N int | int32 | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// offset is empty for the -1 that stands for none.
func offset(n int64) string {
	if n < 0 {
		return ""
	}
	return fmt.Sprint(n)
}

// notes joins the names whose conditions hold.
func notes(conditions map[string]bool) string {
	var list []string
	for _, name := range show.Names(conditions) {
		if conditions[name] {
			list = append(list, name)
		}
	}
	return strings.Join(list, ", ")
}
