// Package parquetsource is the Parquet format for package filesource. It is built on parquet-go,
// which only programs that import it link.
package parquetsource

import (
	"fmt"
	"hash/crc32"
	"io"

	"github.com/kappa/kappa/internal/base/columns"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/tool/parquetrows"
	"github.com/kappa/kappa/internal/tool/scratch"
	"github.com/kappa/kappa/source/filesource"
)

// Format reads each row as a Row, and has record make a record of that. Row is a struct, such as the one that package
// parquetfile was given. Each file is copied to a temporary one first, since Parquet is read from its end.
//
// A field takes the column that its "parquet" tag names, or else the one of its own name, whatever its case and underscores.
// Other columns are passed over. A row is bad if a field cannot hold its value exactly. A null or a missing column needs
// a pointer, or the tag's option "optional". A date, and a timestamp without a zone, are read as if in UTC.
func Format[K, V, Row any](record func(Row) filesource.Record[K, V]) filesource.Format[K, V] {
	assigner := &columns.Assigner{Tag: parquetrows.Tag, Untagged: `tag the field with its unit, as in parquet:"at,timestamp(millisecond)"`}
	decode := func(row columns.Object) (r filesource.Record[K, V], err error) {
		defer usercode.Recover(&err)
		var typed Row
		if err := assigner.Assign(&typed, row); err != nil {
			return r, err
		}
		return record(typed), nil
	}
	return filesource.Format[K, V]{Extensions: []string{".parquet"}, Decode: func(file io.Reader, emit func(filesource.Record[K, V], []byte, error) error) error {
		spool, err := scratch.Create("")
		if err != nil {
			return fmt.Errorf("%w; set TMPDIR", err)
		}
		defer spool.Close()
		// A Parquet file cannot grow, so any change is a rewrite.
		sum := crc32.NewIEEE()
		size, err := io.Copy(io.MultiWriter(spool, sum), file)
		if err != nil {
			return err
		}
		raw := sum.Sum(nil)
		for row, err := range parquetrows.Read(spool, size) {
			if err == nil {
				r, fault := decode(row)
				err = emit(r, raw, fault)
			}
			if raw = nil; err != nil {
				return err
			}
		}
		return nil
	}}
}
