// Package parquetrow makes Parquet of a sink's records, and refuses what parquet-go would write wrongly.
package parquetrow

import (
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/parquet-go/parquet-go"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/sink"
)

// Encoder writes a row for each record. It is safe for concurrent use.
type Encoder[K, V, Row any] struct {
	// Schema is that of the files.
	Schema *parquet.Schema

	row     func(sink.Record[K, V]) (Row, bool)
	check   check
	options []parquet.WriterOption
}

// New fails if a Row cannot be written whole.
func New[K, V, Row any](row func(sink.Record[K, V]) (Row, bool), options []parquet.WriterOption) (*Encoder[K, V, Row], error) {
	e := &Encoder[K, V, Row]{row: row}
	// parquet-go panics at a type that has no schema.
	err := usercode.Do(func() (err error) {
		e.check, e.options, err = prepare(reflect.TypeFor[Row](), append([]parquet.WriterOption{parquet.Compression(&parquet.Snappy)}, options...))
		if err != nil {
			return fmt.Errorf("%v as Parquet: %w", reflect.TypeFor[Row](), err)
		}
		trial := parquet.NewGenericWriter[Row](io.Discard, e.options...)
		e.Schema = trial.Schema()
		return trial.Close()
	})
	if p, ok := errors.AsType[*usercode.PanicError](err); ok {
		err = fmt.Errorf("%v gives no Parquet schema (%v); make the row a struct of exported fields", reflect.TypeFor[Row](), p.Value)
	}
	return e, err
}

// Rows returns those of the records that are not left out.
func (e *Encoder[K, V, Row]) Rows(records []sink.Record[K, V]) ([]Row, error) {
	rows := make([]Row, 0, len(records))
	for _, r := range records {
		err := usercode.Do(func() error {
			if next, keep := e.row(r); keep {
				rows = append(rows, next)
				return e.check(reflect.ValueOf(&rows[len(rows)-1]).Elem())
			}
			return nil
		})
		if err != nil {
			return nil, &processor.RecordError{Position: r.Position, Node: "Parquet", Err: err}
		}
	}
	return rows, nil
}

// Write writes one whole file.
func (e *Encoder[K, V, Row]) Write(w io.Writer, rows []Row) error {
	return usercode.Do(func() error { return parquet.Write(w, rows, e.options...) })
}

// prepare returns the check of a row, and the options to write rows with.
func prepare(row reflect.Type, options []parquet.WriterOption) (check, []parquet.WriterOption, error) {
	config, err := parquet.NewWriterConfig(options...)
	if err != nil {
		return nil, nil, err
	}
	s := survey{tags: config.SchemaConfig.StructTags}
	checkRow, err := s.run(row)
	// A schema among the options has its own units.
	if err != nil || len(s.micros) == 0 || config.Schema != nil {
		return checkRow, options, err
	}
	return prepare(row, append(options, s.micros...))
}
