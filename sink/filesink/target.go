package filesink

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/tool/sinkformat"
	"github.com/kappa/kappa/sink"
)

// Config says how files are arranged.
type Config struct {
	// Layout is the directory of a record's file. Dates and times in it are written as in package
	// time, and stand for the record's time in UTC, as in "region=us-east-1/date=2006-01-02/hour=15".
	// Other text stays as it is. A number that could be either is refused: put it in single quotes
	// to keep it, as in "shard='01'". Default "date=2006-01-02".
	Layout string
}

var extension = regexp.MustCompile(`^(\.[a-zA-Z0-9]+)+$`)

// New returns a target that writes ID/Name/TOPIC/TIME/PARTITION-OFFSET.EXT in the bucket, and
// its commits under ID/Name/_commits. It makes no request.
//
// A batch becomes one file for each directory that its times fall in, so raise
// sink.Options.BatchBytes and BatchWait to get large ones. Every failure of the bucket is retried.
func New[K, V any](b bucket.Bucket, format Format[K, V], cfg Config) (sink.Target[K, V], error) {
	var errs []error
	if b == nil {
		errs = append(errs, errors.New("filesink: the bucket is nil; use bucket.Dir or s3bucket.New"))
	}
	if format.Encode == nil || !extension.MatchString(format.Extension) {
		errs = append(errs, errors.New(`filesink: the format needs Encode, and an Extension such as ".csv"`))
	} else if err := format.Encode(io.Discard, nil); err != nil {
		errs = append(errs, fmt.Errorf("filesink: the format: %w", err))
	}
	layout, err := parseLayout(cmp.Or(cfg.Layout, "date=2006-01-02"))
	if err != nil {
		errs = append(errs, fmt.Errorf("filesink: Config.Layout is %q: %w", cfg.Layout, err))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return &target[K, V]{journal: &journal{bucket: b, opened: time.Now(), heads: map[string]commit{}}, format: format, layout: layout}, nil
}

type target[K, V any] struct {
	journal *journal
	format  Format[K, V]
	layout  layout
}

// Appends implements [sink.Appender]. Batches are cut elsewhere on a second reading, so their files would stand beside the first.
func (*target[K, V]) Appends() bool { return true }

func (t *target[K, V]) Position(ctx context.Context, sinkName string, partition int32) (string, error) {
	head, err := t.journal.settle(ctx, sinkformat.CommitDir(sinkName, partition))
	return head.Position, err
}

func (t *target[K, V]) Write(ctx context.Context, b sink.Batch[K, V]) error {
	byTime := map[string][]sink.Record[K, V]{}
	for _, r := range b.Records {
		dir := t.layout.format(r.Time)
		byTime[dir] = append(byTime[dir], r)
	}
	next := commit{Position: b.To, Written: []string{}}
	for _, dir := range slices.Sorted(maps.Keys(byTime)) {
		var content bytes.Buffer
		if err := t.format.Encode(&content, byTime[dir]); err != nil {
			return err
		}
		if content.Len() == 0 {
			continue
		}
		first := byTime[dir][0]
		name := path.Join(b.Sink, first.Topic, dir, sinkformat.FileName(b.Partition, first.Offset, t.format.Extension))
		next.Files = append(next.Files, sinkformat.File{Name: name, Size: content.Len(), Content: content.Bytes()})
		next.Written = append(next.Written, name)
	}
	return t.journal.append(ctx, sinkformat.CommitDir(b.Sink, b.Partition), b.From, next)
}
