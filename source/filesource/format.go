package filesource

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/tool/jsonl"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/source"
)

// Record is what a row of a file stands for.
type Record[K, V any] struct {
	Key   K
	Value V
	// NullKey says that it has no key, and Tombstone that its value is null.
	NullKey, Tombstone bool
	// Time is its event time. With the zero Time, it gets the time of writing.
	Time    time.Time
	Headers []serde.Header
	// Offset is where it was in the topic that an archive was made of. Only [History] uses it.
	Offset int64
}

func (r Record[K, V]) at(position string) source.Record[K, V] {
	return source.Record[K, V]{
		Record:   processor.Record[K, V]{Key: r.Key, Value: r.Value, NullKey: r.NullKey, Time: r.Time, Headers: r.Headers},
		Position: position, Tombstone: r.Tombstone,
	}
}

// Format is a kind of file.
type Format[K, V any] struct {
	// Extensions end the names of such files, as ".jsonl" does. Case does not count.
	Extensions []string
	// Decode calls emit for each row of a file, and returns any error of that. raw is the row's bytes, by which a
	// file that has been rewritten is noticed. fault says why the row gives no record.
	//
	// If the file may be one that is still being written, the error wraps [io.ErrUnexpectedEOF].
	Decode func(file io.Reader, emit func(r Record[K, V], raw []byte, fault error) error) error
}

func (f Format[K, V]) takes(name string) bool {
	return slices.ContainsFunc(f.Extensions, func(e string) bool { return strings.HasSuffix(strings.ToLower(name), strings.ToLower(e)) })
}

// maxLine is the longest line, in bytes.
const maxLine = 16 << 20

// JSONLines reads each line that is not blank as a Row, by the rules of serde.JSON, and has record make a
// record of that. Names end in .jsonl, .ndjson or .json, and then perhaps in .gz. A file is UTF-8, unless its
// byte order mark says UTF-16. A line may have 16 MiB.
func JSONLines[K, V, Row any](record func(Row) Record[K, V]) Format[K, V] {
	rows := serde.JSON[Row]()
	decode := func(text []byte) (r Record[K, V], err error) {
		defer usercode.Recover(&err)
		if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
			return r, fmt.Errorf("%.60q is not UTF-8 text; save the file as UTF-8", text)
		}
		row, err := rows.Decode(&serde.Context{}, text)
		if err != nil {
			return r, fmt.Errorf("%w; each line must be one whole row, as jq -c writes it", err)
		}
		return record(row), nil
	}
	return Format[K, V]{
		Extensions: []string{".jsonl", ".ndjson", ".json", ".jsonl.gz", ".ndjson.gz", ".json.gz"},
		Decode: func(file io.Reader, emit func(Record[K, V], []byte, error) error) error {
			for line, err := range jsonl.Lines(file, maxLine) {
				if err != nil {
					return err
				}
				text := []byte(line.Text)
				r, fault := decode(text)
				if fault != nil {
					if fault = fmt.Errorf("line %d: %w", line.Number, fault); line.Unended && !json.Valid(text) {
						return fmt.Errorf("%w in the last %w", io.ErrUnexpectedEOF, fault)
					}
				}
				if err := emit(r, text, fault); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
