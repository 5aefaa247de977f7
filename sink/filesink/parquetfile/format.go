package parquetfile

import (
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/sink/filesink"
	"github.com/kappa/kappa/sink/internal/parquetrow"
)

// Format writes a row for each record. Row is a struct, whose fields and their "parquet" tags
// give the schema. row is given tombstones too, and returns false to leave a record out. Columns
// are compressed with Snappy unless the options say otherwise. A time.Time field is written in
// microseconds, unless its tag gives a unit.
//
// filesink.New refuses a Row that cannot be written whole, such as one with an unexported field. A
// value that its column cannot hold, such as a string that is not UTF-8 or a zero time, makes a bad record.
func Format[K, V, Row any](row func(sink.Record[K, V]) (Row, bool), options ...parquet.WriterOption) filesink.Format[K, V] {
	encoder, unfit := parquetrow.New(row, options)
	return filesink.Format[K, V]{Extension: ".parquet", Encode: func(w io.Writer, records []sink.Record[K, V]) error {
		if unfit != nil {
			return unfit
		}
		rows, err := encoder.Rows(records)
		if err != nil || len(rows) == 0 {
			return err
		}
		return encoder.Write(w, rows)
	}}
}
