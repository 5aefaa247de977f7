package parquetfile

import (
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/parquet-go/parquet-go"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/sink/filesink"
)

// Format writes a row for each record. Row is a struct, whose fields and their "parquet" tags
// give the schema. row is given tombstones too, and returns false to leave a record out. Columns
// are compressed with Snappy unless the options say otherwise.
func Format[K, V, Row any](row func(sink.Record[K, V]) (Row, bool), options ...parquet.WriterOption) filesink.Format[K, V] {
	options = append([]parquet.WriterOption{parquet.Compression(&parquet.Snappy)}, options...)
	// parquet-go panics at a type that has no schema.
	unfit := core.Do(func() error { return parquet.Write[Row](io.Discard, nil, options...) })
	if p, ok := errors.AsType[*core.PanicError](unfit); ok {
		unfit = fmt.Errorf("%v gives no Parquet schema (%v); make the row a struct of exported fields", reflect.TypeFor[Row](), p.Value)
	}
	return filesink.Format[K, V]{Extension: ".parquet", Encode: func(w io.Writer, records []sink.Record[K, V]) error {
		rows := make([]Row, 0, len(records))
		for _, r := range records {
			err := core.Do(func() error {
				if next, keep := row(r); keep {
					rows = append(rows, next)
				}
				return nil
			})
			if err != nil {
				return &processor.RecordError{Position: r.Position, Node: "Parquet", Err: err}
			}
		}
		if unfit != nil || len(rows) == 0 {
			return unfit
		}
		return core.Do(func() error { return parquet.Write(w, rows, options...) })
	}}
}
