package main

import (
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"

	"github.com/kappa/kappa/internal/base/columns"
	"github.com/kappa/kappa/internal/tool/csvrows"
	"github.com/kappa/kappa/internal/tool/jsonl"
	"github.com/kappa/kappa/internal/tool/parquetrows"
)

// lineReader yields what the input holds as JSON Lines. It is given the input from its start.
type lineReader func(io.Reader) iter.Seq2[jsonl.Line, error]

// formatOf returns the format that a file's name says.
func formatOf(name string) string {
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz")) {
	case ".csv", ".tsv":
		return "csv"
	case ".parquet":
		return "parquet"
	default:
		return "jsonl"
	}
}

// asCSV reads the whole input once, to learn its columns.
func (in *input) asCSV(o csvrows.Options) error {
	return in.readThrough(func() error {
		found, err := csvrows.Survey(in.metered("reading"), o)
		if err != nil {
			return in.bad(err)
		}
		in.lines = found.Lines
		return nil
	})
}

func (in *input) asParquet() error {
	in.options.Unit = "row"
	in.lines = func(io.Reader) iter.Seq2[jsonl.Line, error] {
		return func(yield func(jsonl.Line, error) bool) {
			var number int
			var text []byte
			for row, err := range parquetrows.Read(in.again, in.size) {
				if number++; err == nil {
					if text, err = columns.AppendJSON(text[:0], row); err != nil {
						err = fmt.Errorf("row %d: %w", number, err)
					}
				}
				if !yield(jsonl.Line{Number: number, Text: string(text)}, err) {
					return
				}
			}
		}
	}
	// Parquet is read from its end.
	return in.readThrough(func() (err error) {
		if in.spool != nil {
			_, err = io.Copy(io.Discard, in.metered("reading"))
		}
		return err
	})
}
