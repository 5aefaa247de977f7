package csvrows

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/base/columns"
	"github.com/kappa/kappa/internal/tool/jsonl"
)

// kind is what a cell or a column holds.
type kind int

const (
	empty kind = iota
	number
	boolean
	// unclear is a number that is not as JSON has it, such as 1,234 or 5%, or a mark for a missing one.
	unclear
	// digits is a code such as 01234, which makes text of its column.
	digits
	text
)

var (
	nearNumber = regexp.MustCompile(`^[-+−(]?\p{Sc}? ?-?([0-9]+([,.' \x{a0}\x{202f}][0-9]{3})*([.,][0-9]*)?|[.,][0-9]+) ?[%\p{Sc}]?[-)]?$`)
	// code is digits that stand for no amount, such as a postcode or a telephone number.
	code    = regexp.MustCompile(`^(0|\+[0-9]{6})[0-9 ]+$`)
	missing = []string{"na", "n/a", "#n/a", "nan", "null", "none", "-", `\n`}
)

// read returns a cell's kind, and its value if it is of a column of that kind.
func (o Options) read(cell string) (kind, any) {
	cell = strings.TrimSpace(cell)
	plain := cell
	if o.DecimalComma {
		plain = strings.NewReplacer(",", ".", ".", ",").Replace(cell)
	}
	switch lower := strings.ToLower(cell); {
	case cell == "" || cell == o.Null:
		return empty, nil
	case columns.IsNumber(plain):
		return number, columns.Number(plain)
	case lower == "true" || lower == "false":
		return boolean, lower == "true"
	case code.MatchString(cell):
		return digits, nil
	case nearNumber.MatchString(cell) || slices.Contains(missing, lower):
		return unclear, nil
	}
	return text, nil
}

// Columns is what a survey has found.
type Columns struct {
	options Options
	kinds   []kind
}

// Survey reads a whole file, and fails for a column that may or may not be numbers.
func Survey(file io.Reader, o Options) (*Columns, error) {
	t, err := open(file, o)
	if err != nil {
		return nil, err
	}
	// first has each column's first cell of each kind, with its line.
	first, counts := make([][text + 1]string, len(t.names)), make([][text + 1]int, len(t.names))
	for {
		row, line, err := t.next(o)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		for i, cell := range row[:min(len(row), len(first))] {
			k, _ := o.read(cell)
			if counts[i][k]++; first[i][k] == "" {
				first[i][k] = fmt.Sprintf("%.60q in line %d", cell, line)
			}
		}
	}
	for _, name := range o.Text {
		if !slices.Contains(t.names, name) {
			return nil, fmt.Errorf("--text names %q, and the columns are %.200q", name, t.names)
		}
	}
	c := &Columns{options: o, kinds: slices.Repeat([]kind{text}, len(first))}
	for i, seen := range first {
		switch {
		case slices.Contains(o.Text, t.names[i]) || seen[digits] != "":
		case counts[i][text] > 0 && counts[i][text] < counts[i][number]:
			return nil, fmt.Errorf("column %q is mostly numbers, and has %s; correct that, or give --null if it marks a missing value, or --text with the column's name", t.names[i], seen[text])
		case seen[text] != "" || seen[number] != "" && seen[boolean] != "":
		case seen[unclear] != "":
			return nil, fmt.Errorf("column %q has %s, which may or may not be a number; write plain numbers, or give --decimal-comma if 1,5 is one and a half, "+
				"--null with the mark for a missing value, or --text with the column's name", t.names[i], seen[unclear])
		case seen[number] != "":
			c.kinds[i] = number
		case seen[boolean] != "":
			c.kinds[i] = boolean
		}
	}
	return c, nil
}

// Lines yields an object for each row of the file that was surveyed. An empty cell is a null.
func (c *Columns) Lines(file io.Reader) iter.Seq2[jsonl.Line, error] {
	return func(yield func(jsonl.Line, error) bool) {
		t, err := open(file, c.options)
		for err == nil {
			var row []string
			var line jsonl.Line
			if row, line.Number, err = t.next(c.options); err == nil {
				line.Text, err = c.object(t.names, row)
			}
			if err == nil && !yield(line, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(jsonl.Line{}, err)
		}
	}
}

func (c *Columns) object(names, row []string) (string, error) {
	var o columns.Object
	for i, name := range names {
		// A first column without a name is the index that pandas and R write.
		if name == "" {
			continue
		}
		var value any
		if c.kinds[i] != text {
			_, value = c.options.read(row[i])
		} else if row[i] != "" && row[i] != c.options.Null {
			value = row[i]
		}
		o.Add(name, value)
	}
	object, err := columns.AppendJSON(nil, o)
	return string(object), err
}
