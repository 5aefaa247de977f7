// Package parquetrows reads a Parquet file of any writer as the values of package columns.
package parquetrows

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/kappa/kappa/internal/base/columns"
	"github.com/kappa/kappa/internal/base/usercode"
)

// Read yields a file's rows, each of which is valid until the next. It stops at the first error. That
// wraps [io.ErrUnexpectedEOF] if the file lacks its end.
func Read(file io.ReaderAt, size int64) iter.Seq2[columns.Object, error] {
	return func(yield func(columns.Object, error) bool) {
		f, root, err := open(file, size)
		for i := 0; err == nil && i < len(f.RowGroups()); i++ {
			err = readGroup(f.RowGroups()[i], root, yield)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(columns.Object{}, err)
		}
	}
}

var errStopped = errors.New("the reader wants no more")

func open(file io.ReaderAt, size int64) (f *parquet.File, root *node, err error) {
	const magic = "PAR1"
	head, tail := make([]byte, min(size, 4)), make([]byte, min(size, 4))
	if size > 0 {
		_, headErr := file.ReadAt(head, 0)
		if _, err = file.ReadAt(tail, size-int64(len(tail))); headErr != nil && !errors.Is(headErr, io.EOF) || err != nil && !errors.Is(err, io.EOF) {
			return nil, nil, errors.Join(headErr, err)
		}
	}
	switch {
	case !strings.HasPrefix(magic, string(head)):
		return nil, nil, fmt.Errorf("it begins with %q, and Parquet with %q; it is another kind of file, or is encrypted", head, magic)
	case size < 12 || string(tail) != magic:
		return nil, nil, fmt.Errorf("%w: a Parquet file ends with its footer, and this has none", io.ErrUnexpectedEOF)
	}
	err = guard(func() (err error) {
		if f, err = parquet.OpenFile(file, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true)); err == nil {
			root, err = new(builder).node(f.Root(), 0, 0, 0)
		}
		return err
	})
	return f, root, err
}

// guard turns what parquet-go makes of a damaged file, a panic too, into an error that does not ask to wait for more.
func guard(call func() error) error {
	if err := usercode.Do(call); err != nil {
		return fmt.Errorf("the Parquet cannot be read, and may be damaged: %.300s", err.Error())
	}
	return nil
}

func readGroup(group parquet.RowGroup, root *node, yield func(columns.Object, error) bool) error {
	rows, buffer := group.Rows(), make([]parquet.Row, 64)
	defer rows.Close()
	objects, a := make([]columns.Object, 0, len(buffer)), make(assembler, root.end)
	for left := group.NumRows(); left > 0; left -= int64(len(objects)) {
		objects = objects[:0]
		err := guard(func() error {
			n, err := rows.ReadRows(buffer)
			if n == 0 || err != nil && !errors.Is(err, io.EOF) {
				return cmp.Or(err, io.ErrNoProgress)
			}
			for _, row := range buffer[:n] {
				row.Range(func(column int, values []parquet.Value) bool { a[column] = values; return true })
				objects = append(objects, a.group(root))
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, o := range objects {
			if !yield(o, nil) {
				return errStopped
			}
		}
	}
	return nil
}

// Tag reads a field's "parquet" tag as parquet-go does when it writes.
func Tag(f reflect.StructField) columns.Tag {
	name, options, _ := strings.Cut(f.Tag.Get("parquet"), ",")
	tag, t := columns.Tag{Name: name}, f.Type
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t == reflect.TypeFor[time.Duration]() {
		tag.Unit = time.Nanosecond
	}
	for option := range strings.SplitSeq(options, ",") {
		kind, arguments, _ := strings.Cut(strings.TrimSuffix(option, ")"), "(")
		first, _, _ := strings.Cut(arguments, ":")
		switch kind {
		case "optional":
			tag.Optional = true
		case "date":
			tag.Unit = columns.Day
		case "time", "timestamp":
			tag.Unit = cmp.Or(map[string]time.Duration{"microsecond": time.Microsecond, "nanosecond": time.Nanosecond}[first], time.Millisecond)
		case "decimal":
			if scale, err := strconv.Atoi(first); err == nil {
				tag.Scale = &scale
			}
		}
	}
	return tag
}
