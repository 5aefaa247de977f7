// Package jsonl reads JSON Lines, with a key and perhaps a time from each line, for the kappa
// command and the examples. Start with [Read].
package jsonl

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kappa/kappa/serde"
)

// Field is a top-level field of each line.
type Field struct {
	// Name is empty if the field is not wanted.
	Name string
	// Flag is the flag that sets Name, for errors to mention.
	Flag string
}

// Options says what to take from each line.
type Options struct {
	Key, Time Field
	// MaxLine is the longest line, in bytes of UTF-8.
	MaxLine int
	// Zone is that of times which have none. If it is nil, they are refused.
	Zone *time.Location
	// Unit is what errors call a line. Default "line".
	Unit string
}

// Line is a line that is not blank.
type Line struct {
	// Number counts from 1, and includes blank lines.
	Number int
	// Text is the line in UTF-8, without its ending.
	Text string
	// CRLF says that the ending was a carriage return and a line feed.
	CRLF bool
	// Unended says that it is the last, and has no ending.
	Unended bool
	// Key is absent when its field is missing or null.
	Key serde.Optional[string]
	At  time.Time
}

// Read yields the lines of r, each with its key and its time. It holds one line in memory, and stops at the first error.
func Read(r io.Reader, opts Options) iter.Seq2[Line, error] {
	return Parse(Lines(r, opts.MaxLine), opts)
}

// Parse gives lines their keys and their times, and stops at the first error.
func Parse(lines iter.Seq2[Line, error], opts Options) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		p := parser{opts: opts, clock: clock{zone: opts.Zone}}
		for l, err := range lines {
			if err == nil {
				if err = p.parse(&l); err != nil {
					err = fmt.Errorf("%s %d: %w", cmp.Or(opts.Unit, "line"), l.Number, err)
				}
			}
			if !yield(l, err) || err != nil {
				return
			}
		}
		if err := p.finish(); err != nil {
			yield(Line{}, err)
		}
	}
}

// Lines yields the lines of r that are not blank, without looking into them.
func Lines(r io.Reader, maxLine int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		text, err := Text(r)
		if err == nil {
			err = scan(text, maxLine, func(l Line) bool { return yield(l, nil) })
		}
		if err != nil {
			yield(Line{}, err)
		}
	}
}

// Text returns the text of r, which may be gzipped, and is UTF-8 unless a byte order mark says UTF-16.
func Text(r io.Reader) (io.Reader, error) {
	r, err := unzip(r)
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop)), err
}

// unzip goes by gzip's magic number, with which no text begins, since a pipe has no name.
func unzip(r io.Reader) (io.Reader, error) {
	const magic = "\x1f\x8b"
	buffered := bufio.NewReaderSize(r, 64<<10)
	start, err := buffered.Peek(len(magic))
	switch {
	case errors.Is(err, io.EOF):
		return bytes.NewReader(start), nil
	case err != nil:
		return nil, err
	case string(start) != magic:
		return buffered, nil
	}
	unzipped, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, cutShort(1, err)
	}
	return unzipped, nil
}

func cutShort(line int, err error) error {
	return fmt.Errorf("reading line %d: %w; check that this is a complete JSON Lines file", line, err)
}

func scan(r io.Reader, maxLine int, yield func(Line) bool) error {
	const bom = "\uFEFF"
	tooLong := func(n int) error {
		return fmt.Errorf("line %d is longer than %d KiB; write one object on each line, ended by a line feed, and drop large fields", n, maxLine>>10)
	}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, len(bom)+maxLine+len("\r\n"))
	var crlf, unended bool
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		crlf = len(line) < advance && data[len(line)] == '\r'
		unended = advance > 0 && data[advance-1] != '\n'
		return advance, line, err
	})
	n := 1
	for ; lines.Scan(); n++ {
		// Files that were joined end to end have a mark at each seam.
		text := bytes.TrimPrefix(lines.Bytes(), []byte(bom))
		if len(text) > maxLine {
			return tooLong(n)
		}
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		if unended && lines.Err() != nil {
			break // the failed read cut the line short, and is the real cause
		}
		if !yield(Line{Number: n, Text: string(text), CRLF: crlf, Unended: unended}) {
			return nil
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return tooLong(n)
	case err != nil:
		return cutShort(n, err)
	}
	return nil
}
