// Package filesource is a source.Origin for files in a directory, in S3 or in HDFS. [New] reads any files, and [History]
// reads the archive that package filesink has made of a topic, and then that topic. [JSONLines] is here, and Parquet
// in package parquetsource.
package filesource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/source"
)

// Config says which files are read.
type Config struct {
	// Dir is the directory in the bucket. Those below it are read too. Default: the whole bucket.
	Dir string
	// Parallel is how many files may be read at once, by all instances together. Their records then mingle, so leave it
	// if later files have later events: the earlier ones would be late. Default 1, which reads them in order of name.
	Parallel int
}

// New returns the origin of the files that have one of the format's extensions, those that come later too. It passes over
// files and directories whose names begin with "." or "_". It makes no request.
//
// Each file is a split, and is known by its name. One that grows is read on. One whose copied rows have changed stops
// the source. One that is cut short is waited for, since it may still be being written.
func New[K, V any](b bucket.Bucket, format Format[K, V], cfg Config) (source.Origin[K, V], error) {
	f, err := newFiles(b, format, cmp.Or(strings.TrimSuffix(cfg.Dir, "/"), "."))
	if cfg.Parallel < 0 {
		err = errors.Join(err, fmt.Errorf("filesource: Config.Parallel is %d; give a positive number, or 0 for the default", cfg.Parallel))
	}
	if err != nil {
		return nil, err
	}
	return &directory[K, V]{f, uint32(max(cfg.Parallel, 1))}, nil
}

// files is those of one format under a directory.
type files[K, V any] struct {
	bucket bucket.Bucket
	walker bucket.Walker
	format Format[K, V]
	dir    string
}

func newFiles[K, V any](b bucket.Bucket, format Format[K, V], dir string) (files[K, V], error) {
	var errs []error
	walker, ok := b.(bucket.Walker)
	if !ok {
		errs = append(errs, errors.New("filesource: the bucket is nil, or no bucket.Walker; use bucket.Dir or s3bucket.New"))
	}
	if format.Decode == nil || len(format.Extensions) == 0 {
		errs = append(errs, errors.New(`filesource: the format needs Decode, and Extensions such as ".csv"`))
	}
	if !fs.ValidPath(dir) {
		errs = append(errs, fmt.Errorf(`filesource: %q is no directory within a bucket; give a relative path such as "exports/orders"`, dir))
	}
	return files[K, V]{b, walker, format, dir}, errors.Join(errs...)
}

// outage marks a failure of the bucket for the source to retry.
func outage(err error) error { return fmt.Errorf("%w: %w", serde.ErrTryAgain, err) }

// list returns the files under a directory, in order.
func (f files[K, V]) list(ctx context.Context, dir string) (found []bucket.File, _ error) {
	all, err := f.walker.Walk(ctx, dir)
	if err != nil {
		return nil, outage(err)
	}
	other := ""
	for _, file := range all {
		switch below := "/" + strings.TrimPrefix(file.Name, dir+"/"); {
		case strings.Contains(below, "/_delta_log/"):
			return nil, fmt.Errorf("%s is part of a Delta table, whose files include rows that have been removed or rewritten; export the table, or name another directory", file.Name)
		case strings.Contains(below, "/_") || strings.Contains(below, "/."):
		case f.format.takes(file.Name):
			found = append(found, file)
		default:
			other = file.Name
		}
	}
	if len(found) == 0 && other != "" {
		return nil, outage(fmt.Errorf("there are files, such as %s, and none ends in %s; check the format and its Extensions", other, strings.Join(f.format.Extensions, " or ")))
	}
	slices.SortFunc(found, func(a, b bucket.File) int { return compareNames(a.Name, b.Name) })
	return found, nil
}

// leadingDigits is called for each byte of each comparison, where a regular expression would be most of a listing's cost.
func leadingDigits(s string) string {
	n := 0
	for n < len(s) && s[n] >= '0' && s[n] <= '9' {
		n++
	}
	return s[:n]
}

// compareNames orders numbers by their values, so that day=2 comes before day=10.
func compareNames(a, b string) int {
	for i, j := 0, 0; i < len(a) && j < len(b); {
		x, y := leadingDigits(a[i:]), leadingDigits(b[j:])
		if x == "" || y == "" {
			x, y = a[i:i+1], b[j:j+1]
		}
		i, j = i+len(x), j+len(y)
		if x == y {
			continue
		}
		width := max(len(x), len(y))
		if order := strings.Compare(strings.Repeat("0", width-len(x))+x, strings.Repeat("0", width-len(y))+y); order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// decode reads a file. Every failure of the bucket is retried.
func (f files[K, V]) decode(ctx context.Context, name string, emit func(Record[K, V], []byte, error) error) error {
	body, err := f.bucket.Get(ctx, name)
	if err != nil {
		return outage(err)
	}
	defer body.Close()
	watched := &watchedReader{Reader: body}
	switch err := f.format.Decode(watched, emit); {
	case watched.failure != nil:
		return outage(watched.failure)
	case errors.Is(err, io.ErrUnexpectedEOF) && !errors.As(err, new(*source.RecordError)):
		return outage(fmt.Errorf("the file is cut short; if nothing is writing it, mend or remove it: %w", err))
	default:
		return err
	}
}

type watchedReader struct {
	io.Reader
	failure error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF {
		r.failure = err
	}
	return n, err
}

// directory is the origin of [New]. A position is the number of rows that have been read, and their checksum.
type directory[K, V any] struct {
	files[K, V]
	parallel uint32
}

// Division implements [source.Divider].
func (d *directory[K, V]) Division() string { return fmt.Sprint("parallel ", d.parallel) }

func (d *directory[K, V]) Splits(ctx context.Context) (splits []source.Split, _ error) {
	found, err := d.list(ctx, d.dir)
	for _, f := range found {
		splits = append(splits, source.Split{
			Name: f.Name, Series: fmt.Sprint("files-", crc32.ChecksumIEEE([]byte(f.Name))%d.parallel), Edition: fmt.Sprint(f.Size, f.Modified.UnixMilli()),
		})
	}
	return splits, err
}

func (d *directory[K, V]) Read(ctx context.Context, name, position string, emit func(source.Record[K, V]) error) error {
	var copied, rows int64
	var want, sum uint32
	if _, err := fmt.Sscanf(cmp.Or(position, "row 0 0"), "row %d %x", &copied, &want); err != nil {
		return fmt.Errorf("%q is no position in a file; give this source an Options.Name of its own", position)
	}
	rewritten := fmt.Errorf("the file no longer begins with the %d rows that have been copied; put those back, or give the new content a new name and remove this file", copied)
	err := d.decode(ctx, name, func(r Record[K, V], raw []byte, fault error) error {
		switch rows, sum = rows+1, crc32.Update(sum, crc32.IEEETable, raw); {
		case rows == copied && sum != want:
			return rewritten
		case rows <= copied:
			return nil
		}
		record := r.at(fmt.Sprintf("row %d %08x", rows, sum))
		record.Fault = fault
		return emit(record)
	})
	if err == nil && rows < copied {
		// So is a file that is being written anew with the same rows.
		return outage(rewritten)
	}
	return err
}
