package events

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// MaxLine is the longest line in bytes. Escaped, and with its key, such a line
// still fits in the 1 MB that Kafka allows a record by default.
const MaxLine = 256 << 10

// File yields the events of a JSON Lines file, which is gzipped if its name ends
// in .gz. It holds one line in memory, and stops at the first error.
func File(path string, fields Fields) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(Event{}, err)
			return
		}
		defer file.Close()
		var r io.Reader = file
		if strings.EqualFold(filepath.Ext(path), ".gz") {
			if r, err = gzip.NewReader(file); err != nil {
				yield(Event{}, fmt.Errorf("%s is not gzipped (%w); if it is plain text, take .gz off its name", path, err))
				return
			}
		}
		if err := scan(r, fields, func(e Event) bool { return yield(e, nil) }); err != nil {
			yield(Event{}, fmt.Errorf("%s: %w", path, err))
		}
	}
}

func scan(r io.Reader, fields Fields, yield func(Event) bool) error {
	const bom = "\uFEFF"
	tooLong := func(n int) error {
		return fmt.Errorf("line %d is longer than %d KiB; write one event on each line, and drop large fields", n, MaxLine>>10)
	}
	p := parser{fields: fields}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, len(bom)+MaxLine+len("\r\n"))
	var crlf bool
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		crlf = len(line) < advance && data[len(line)] == '\r'
		return advance, line, err
	})
	n := 1
	for ; lines.Scan(); n++ {
		// Files that were joined end to end have a mark at each seam.
		line := bytes.TrimPrefix(lines.Bytes(), []byte(bom))
		if len(line) > MaxLine {
			return tooLong(n)
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		e, err := p.parse(line)
		if err != nil && lines.Err() != nil {
			break // the failed read cut the line short, and is the real cause
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
		if e.CRLF = crlf; !yield(e) {
			return nil
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return tooLong(n)
	case err != nil:
		return fmt.Errorf("reading line %d: %w; check that this is a complete JSON Lines file", n, err)
	}
	return p.finish()
}
