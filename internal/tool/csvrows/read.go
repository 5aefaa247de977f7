// Package csvrows reads CSV as JSON Lines, for the kappa command.
//
// CSV has no types, so [Survey] first reads the whole file. A column becomes numbers or booleans if all of its cells
// are, and otherwise stays text.
package csvrows

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kappa/kappa/internal/base/columns"
	"github.com/kappa/kappa/internal/tool/jsonl"
)

// Options are the flags that bear on CSV.
type Options struct {
	// Delimiter is 0 for the one that the header has.
	Delimiter rune
	// Text names the columns that stay text, whatever they hold.
	Text []string
	// Null is what stands for a missing value besides an empty cell, such as NA.
	Null string
	// DecimalComma says that numbers are written as 1,5.
	DecimalComma bool
	// MaxLine is the longest row, in bytes.
	MaxLine int
}

// table reads the rows under a header.
type table struct {
	reader *csv.Reader
	limit  *rowLimit
	names  []string
	// skipped counts the lines before those that the reader has seen.
	skipped int
}

// rowLimit keeps a quote that is never closed from taking the whole file into memory.
type rowLimit struct {
	io.Reader
	left int
}

var errTooLong = errors.New("the row is longer than the topic takes, or has a quote that is never closed")

func (r *rowLimit) Read(p []byte) (int, error) {
	if r.left <= 0 {
		return 0, errTooLong
	}
	n, err := r.Reader.Read(p)
	r.left -= n
	return n, err
}

const readAhead = 64 << 10

// excelHint is the line with which a file tells a spreadsheet its delimiter.
var excelHint = regexp.MustCompile(`^sep=(.)\r?\n`)

func open(file io.Reader, o Options) (*table, error) {
	text, err := jsonl.Text(file)
	if err != nil {
		return nil, err
	}
	t := &table{limit: &rowLimit{text, o.MaxLine + readAhead}}
	buffered := bufio.NewReaderSize(t.limit, readAhead)
	start, err := buffered.Peek(readAhead)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if hint := excelHint.FindSubmatch(start); hint != nil {
		o.Delimiter, t.skipped = cmp.Or(o.Delimiter, []rune(string(hint[1]))[0]), 1
		start = start[len(hint[0]):]
		_, _ = buffered.Discard(len(hint[0])) // It has been read.
	}
	t.reader = csv.NewReader(buffered)
	t.reader.Comma, t.reader.FieldsPerRecord = cmp.Or(o.Delimiter, delimiterOf(start)), -1
	header, line, err := t.next(o)
	if errors.Is(err, io.EOF) {
		return t, nil
	}
	if err != nil {
		return nil, err
	}
	// A writer who puts a space after each delimiter does so in the header too.
	t.reader.TrimLeadingSpace = len(header) > 1 && strings.HasPrefix(header[1], " ") && t.reader.Comma != '\t'
	for i, name := range header {
		if name = strings.TrimSpace(name); strings.ContainsRune(name, '\r') {
			return nil, fmt.Errorf("line %d has a carriage return in it; end lines with LF or CRLF", line)
		}
		if name != "" && slices.Contains(t.names, name) || columns.IsNumber(name) && i == 0 {
			return nil, fmt.Errorf("line %d has %q as a column's name; the first row must be a header that names each column once", line, name)
		}
		t.names = append(t.names, name)
	}
	return t, nil
}

var quoted = regexp.MustCompile(`"[^"]*"`)

// delimiterOf returns the usual one that the header has most often.
func delimiterOf(start []byte) rune {
	header, _, _ := strings.Cut(strings.TrimLeft(quoted.ReplaceAllString(string(start), "x"), " \r\n"), "\n")
	return slices.MaxFunc([]rune(",;\t|"), func(a, b rune) int { return strings.Count(header, string(a)) - strings.Count(header, string(b)) })
}

// next returns a row that is not blank, and its line.
func (t *table) next(o Options) ([]string, int, error) {
	for {
		t.limit.left = o.MaxLine + readAhead
		row, err := t.reader.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, 0, fmt.Errorf("line %d: %w; put such a cell in quotes, and double the quotes within it", bad.StartLine+t.skipped, bad.Err)
		}
		if err != nil {
			return nil, 0, err
		}
		line, _ := t.reader.FieldPos(0)
		line += t.skipped
		all := strings.Join(row, "")
		switch {
		case !utf8.ValidString(all) || strings.ContainsRune(all, 0):
			return nil, 0, fmt.Errorf(`line %d is not UTF-8 text; save the file as UTF-8, which a spreadsheet calls "CSV UTF-8"`, line)
		case strings.TrimSpace(all) == "":
		case t.names != nil && (len(row) < len(t.names) && strings.Join(t.names[len(row):], "") != "" || t.strays(row)):
			return nil, 0, fmt.Errorf("line %d has %d cells, and the header names %.200q; the first row must be the header, with no title above it, "+
				"and a cell with %q in it needs quotes", line, len(row), t.names, t.reader.Comma)
		case t.names != nil && slices.Equal(row, t.names):
			// Files that were joined end to end have a header at each seam.
		default:
			return row, line, nil
		}
	}
}

// strays reports that a row has something in a column without a name.
func (t *table) strays(row []string) bool {
	for i, cell := range row {
		if (i >= len(t.names) || t.names[i] == "" && i > 0) && strings.TrimSpace(cell) != "" {
			return true
		}
	}
	return false
}
