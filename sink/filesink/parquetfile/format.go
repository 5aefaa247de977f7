package parquetfile

import (
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/sink/filesink"
)

// Format writes a row for each record. Row is a struct, whose fields and their "parquet" tags
// give the schema. row is given tombstones too. Columns are compressed with Snappy unless
// the options say otherwise.
func Format[K, V, Row any](row func(sink.Record[K, V]) Row, options ...parquet.WriterOption) filesink.Format[K, V] {
	options = append([]parquet.WriterOption{parquet.Compression(&parquet.Snappy)}, options...)
	return filesink.Format[K, V]{Extension: ".parquet", Encode: func(w io.Writer, records []sink.Record[K, V]) error {
		rows := make([]Row, len(records))
		for i, r := range records {
			if err := core.Do(func() error { rows[i] = row(r); return nil }); err != nil {
				return &processor.RecordError{Position: r.Position, Node: "Parquet", Err: err}
			}
		}
		// parquet-go panics at a type that has no schema.
		return core.Do(func() error { return parquet.Write(w, rows, options...) })
	}}
}
