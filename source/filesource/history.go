package filesource

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/tool/sinkformat"
	"github.com/kappa/kappa/source"
	"github.com/kappa/kappa/source/kafkasource"
	"github.com/kappa/kappa/topology"
)

// History returns the origin of a topic's whole past: first what a file sink has archived, and then the topic itself, from
// the very offset at which the archive ends. sink is the sink's kappa.Config.ID, a slash and its Options.Name. The
// sink may go on running. It makes no request.
//
// Each record goes to the partition that it was in. If the format gives each its Offset, they come in their old order too,
// and a topology has the results that it had on the topic. Otherwise the records of each of the sink's batches come in order of
// Time. None is then late that was not before, though some may be in time that were late.
//
// The files must be as the sink left them, and not merged. One of its batches is held in memory for each partition.
func History[K, V any](b bucket.Bucket, sink string, format Format[K, V], topic topology.Topic[K, V], cluster kafkasource.Config) (source.Origin[K, V], error) {
	archive, err := newFiles(b, format, sink)
	live, liveErr := kafkasource.New(topic, cluster)
	if err := errors.Join(err, liveErr); err != nil {
		return nil, err
	}
	return &history[K, V]{Origin: live, archive: archive, topic: topic.Name()}, nil
}

// history has the splits of the topic. A position is one in the topic or, before that, a commit and a number of its rows.
type history[K, V any] struct {
	source.Origin[K, V]
	archive files[K, V]
	topic   string
}

func (h *history[K, V]) Close() error { return h.Origin.(io.Closer).Close() }

const inArchive = "commit %d row %d"

func (h *history[K, V]) Read(ctx context.Context, split, position string, emit func(source.Record[K, V]) error) error {
	partition, err := strconv.ParseInt(split, 10, 32)
	if err != nil {
		return err
	}
	r := archiveReader[K, V]{history: h, partition: int32(partition), emit: emit}
	number, copied := int64(1), 0
	if _, err := fmt.Sscanf(position, inArchive, &number, &copied); err == nil || position == "" {
		if position, err = r.read(ctx, number, copied); err != nil {
			return err
		}
	}
	return h.Origin.Read(ctx, split, position, emit)
}

// archiveReader reads the commits of one partition.
type archiveReader[K, V any] struct {
	*history[K, V]
	partition int32
	emit      func(source.Record[K, V]) error
	// walked has the partition's files by their first offsets, once a commit that does not name its own has needed them.
	walked map[int64]string
	firsts []int64
	// walkedTo is an offset such that the walk has the files of every commit that ends by then.
	walkedTo int64
	// other is the topic of the last commit that was passed over.
	other string
}

// read begins within a commit, and returns the position in the topic at which the archive ends.
func (r *archiveReader[K, V]) read(ctx context.Context, number int64, copied int) (string, error) {
	var end sinkformat.Position
	// The commit before says where this one's records begin.
	for n := max(number-1, 1); ; n++ {
		c, at, err := r.commit(ctx, n)
		switch {
		case errors.Is(err, fs.ErrNotExist) && n >= number:
			return r.finish(ctx, n, end)
		case err != nil:
			return "", err
		case at.Topic != r.topic:
			// It is of another version of the application, which has a topic of its own.
			r.other = at.Topic
			continue
		case n >= number && end.Topic != "":
			if err := r.copy(ctx, c, end.Next, at.Next, copied); err != nil {
				return "", err
			}
			copied = 0
		}
		end = at
	}
}

// commit also returns its position, with the whole name of the topic.
func (r *archiveReader[K, V]) commit(ctx context.Context, number int64) (c sinkformat.Commit, at sinkformat.Position, _ error) {
	name := sinkformat.CommitName(sinkformat.CommitDir(r.archive.dir, r.partition), number)
	body, err := r.archive.bucket.Get(ctx, name)
	if err != nil {
		return c, at, outage(err)
	}
	defer body.Close()
	stored, err := io.ReadAll(body)
	if err != nil {
		return c, at, outage(err)
	}
	if c, err = sinkformat.DecodeCommit(stored); err == nil {
		at, err = sinkformat.ParsePosition(c.Position)
	}
	if err != nil {
		return c, at, fmt.Errorf("%s: %w", name, err)
	}
	if c.Number = number; at.AppVersion != "" {
		at.Topic += "-" + at.AppVersion
	}
	return c, sinkformat.Position{Topic: at.Topic, TopicID: at.TopicID, Next: at.Next}, nil
}

// finish makes sure that a missing commit is the archive's end.
func (r *archiveReader[K, V]) finish(ctx context.Context, missing int64, end sinkformat.Position) (string, error) {
	dir := sinkformat.CommitDir(r.archive.dir, r.partition)
	objects, err := r.archive.bucket.List(ctx, dir)
	if err != nil {
		return "", outage(err)
	}
	name := sinkformat.CommitName(dir, missing)
	switch {
	case slices.ContainsFunc(objects, func(o bucket.Object) bool { return o.Name == name }):
		return "", outage(errors.New("the archive has just grown"))
	case slices.ContainsFunc(objects, func(o bucket.Object) bool { return o.Name > name }):
		return "", fmt.Errorf("%w: the archive lacks %s, and has later commits; restore it, or read the files with filesource.New", kappa.ErrInputLost, name)
	case end.Topic != "":
		return end.String(), nil
	case r.other != "":
		return "", fmt.Errorf("%s is an archive of topic %s, not of %s", r.archive.dir, r.other, r.topic)
	}
	// The sink has not come to this partition, so the topic must have all of it. Offset 0 has that checked.
	first, err := r.archive.bucket.List(ctx, sinkformat.CommitDir(r.archive.dir, 0))
	if err != nil {
		return "", outage(err)
	}
	if len(first) == 0 {
		return "", fmt.Errorf("the bucket has no archive under %s; give the sink's Config.ID, a slash and its Options.Name", r.archive.dir)
	}
	return sinkformat.Position{Topic: r.topic}.String(), nil
}

// copy emits the records of a commit, which has the offsets in [from, to), but for the first so many.
func (r *archiveReader[K, V]) copy(ctx context.Context, c sinkformat.Commit, from, to int64, copied int) error {
	type row struct {
		Record[K, V]
		fault error
	}
	var rows []row
	names, err := r.names(ctx, c, from, to)
	if err != nil {
		return err
	}
	for _, name := range names {
		add := func(record Record[K, V], _ []byte, fault error) error {
			if fault == nil && record.Offset != 0 && (record.Offset < from || record.Offset >= to) {
				fault = fmt.Errorf("a row has the Offset %d, and its batch those from %d to %d; the archive's column must be the sink.Record's Offset", record.Offset, from, to-1)
			}
			if fault != nil {
				fault = fmt.Errorf("%s: %w", name, fault)
			}
			rows = append(rows, row{record, fault})
			return nil
		}
		if i := slices.IndexFunc(c.Files, func(f sinkformat.File) bool { return f.Name == name }); i >= 0 {
			// The sink has stopped halfway, or is writing it now.
			err = r.archive.format.Decode(bytes.NewReader(c.Files[i].Content), add)
		} else if err = r.archive.decode(ctx, name, add); errors.Is(err, fs.ErrNotExist) {
			err = add(Record[K, V]{}, nil, fmt.Errorf("%w: the archive no longer has the file and its records", kappa.ErrInputLost))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.Offset, b.Offset), a.Time.Compare(b.Time)) })
	for i := copied; i < len(rows); i++ {
		record := rows[i].at(fmt.Sprintf(inArchive, c.Number, i+1))
		record.Fault = rows[i].fault
		if err := r.emit(record); err != nil {
			return err
		}
	}
	return nil
}

// names returns those of a commit's files, in order.
func (r *archiveReader[K, V]) names(ctx context.Context, c sinkformat.Commit, from, to int64) ([]string, error) {
	names := c.Written
	if names == nil {
		for _, f := range c.Files {
			names = append(names, f.Name)
		}
	}
	if names == nil {
		// The sink may have added the commit since the last walk.
		if to > r.walkedTo {
			if err := r.walk(ctx, to); err != nil {
				return nil, err
			}
		}
		i, _ := slices.BinarySearch(r.firsts, from)
		for ; i < len(r.firsts) && r.firsts[i] < to; i++ {
			names = append(names, r.walked[r.firsts[i]])
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !r.archive.format.takes(name) }); i >= 0 {
		return nil, fmt.Errorf("%s is not of the format, whose files end in %s", names[i], strings.Join(r.archive.format.Extensions, " or "))
	}
	return slices.Sorted(slices.Values(names)), nil
}

// walk finds the files of all finished commits, the last known of which ends at the given offset.
func (r *archiveReader[K, V]) walk(ctx context.Context, to int64) error {
	found, err := r.archive.list(ctx, path.Join(r.archive.dir, r.topic))
	if err != nil {
		return err
	}
	r.walked = map[int64]string{}
	for _, f := range found {
		partition, offset, ok := sinkformat.ParseFileName(path.Base(f.Name))
		if !ok {
			return fmt.Errorf("%s is not a file that the sink wrote, so the archive may have been merged; read it with filesource.New", f.Name)
		}
		if partition == r.partition {
			r.walked[offset] = f.Name
		}
	}
	// A commit's files are written only after all those of the one before.
	r.firsts = slices.Sorted(maps.Keys(r.walked))
	if r.walkedTo = to; len(r.firsts) > 0 {
		r.walkedTo = max(to, r.firsts[len(r.firsts)-1])
	}
	return nil
}
