package deltasink

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/kappa/kappa/internal/base/columns"
	"github.com/kappa/kappa/internal/tool/parquetrows"
)

// checkpoint is the files that hold all of a table's log up to a version, which is -1 if there are none.
type checkpoint struct {
	version int64
	names   []string
	// listed is the highest version that the log was seen to have.
	listed int64
}

// pointer is the content of the file _last_checkpoint.
type pointer struct {
	Version int64 `json:"version"`
	Size    int   `json:"size"`
	Parts   int   `json:"parts,omitempty"`
}

// maxParts bounds those that a pointer is believed to have.
const maxParts = 100_000

// namedCheckpoint returns the one that _last_checkpoint names. That may be an old one, or gone.
func (l tableLog) namedCheckpoint(ctx context.Context) (checkpoint, error) {
	content, err := l.read(ctx, l.dir+"/_last_checkpoint")
	var p pointer
	if err != nil || json.Unmarshal(content, &p) != nil || p.Parts > maxParts {
		return checkpoint{}, cmp.Or(err, fs.ErrNotExist)
	}
	c := checkpoint{version: p.Version, listed: p.Version}
	for i := range p.Parts {
		c.names = append(c.names, l.name(p.Version, fmt.Sprintf("checkpoint.%010d.%010d.parquet", i+1, p.Parts)))
	}
	if c.names == nil {
		c.names = []string{l.name(p.Version, "checkpoint.parquet")}
	}
	return c, nil
}

var logEntry = regexp.MustCompile(`^(\d{20})\.(?:json|(checkpoint)(?:\.\d{10}\.(\d{10}))?\.parquet)$`)

// listedCheckpoint returns the last that has all its parts.
func (l tableLog) listedCheckpoint(ctx context.Context) (checkpoint, error) {
	c, parts := checkpoint{version: -1, listed: -1}, map[string][]string{}
	objects, err := l.bucket.List(ctx, l.dir)
	if err != nil {
		return c, outage(err)
	}
	for _, o := range objects {
		entry := logEntry.FindStringSubmatch(path.Base(o.Name))
		if entry == nil {
			continue
		}
		version, _ := strconv.ParseInt(entry[1], 10, 64) // too high a one is the highest
		if c.listed = max(c.listed, version); entry[2] == "" {
			continue
		}
		id := entry[1] + entry[3]
		parts[id] = append(parts[id], o.Name)
		if count, _ := strconv.Atoi(cmp.Or(entry[3], "1")); len(parts[id]) == count && version > c.version {
			c.version, c.names = version, parts[id]
		}
	}
	return c, nil
}

var checkpointRows = &columns.Assigner{Tag: parquetrows.Tag, Lenient: true}

// each visits a checkpoint's actions.
func (l tableLog) each(ctx context.Context, c checkpoint, visit func(action)) error {
	for _, name := range c.names {
		content, err := l.read(ctx, name)
		if err != nil {
			return err
		}
		for row, err := range parquetrows.Read(bytes.NewReader(content), int64(len(content))) {
			var a action
			if err == nil {
				err = checkpointRows.Assign(&a, row)
			}
			if errors.Is(err, io.ErrUnexpectedEOF) {
				err = outage(err) // Not every writer makes it appear whole.
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			visit(a)
		}
	}
	return nil
}

// interval returns the number of commits from one checkpoint to the next.
func (m *metadata) interval() int64 {
	if n, err := strconv.ParseInt(m.Configuration["delta.checkpointInterval"], 10, 64); err == nil && n > 0 {
		return n
	}
	return 100
}

// forgets reports that a file was removed so long ago that VACUUM has no need to be told.
func (m *metadata) forgets(r *removeFile) bool {
	var n int64
	var unit string
	text := strings.TrimPrefix(strings.ToLower(cmp.Or(m.Configuration["delta.deletedFileRetentionDuration"], "1 week")), "interval ")
	if _, err := fmt.Sscan(text, &n, &unit); err != nil || len(strings.Fields(text)) > 2 || r.DeletionTimestamp == nil {
		return false
	}
	length, known := map[string]time.Duration{"hour": time.Hour, "day": columns.Day, "week": 7 * columns.Day}[strings.TrimSuffix(unit, "s")]
	return known && int64(time.Since(time.UnixMilli(*r.DeletionTimestamp))/length) > n
}

// checkpoint writes one of a snapshot, from the one before and the snapshot's tail, unless there is a recent one.
func (l tableLog) checkpoint(ctx context.Context, s *snapshot) error {
	last, err := l.namedCheckpoint(ctx)
	if errors.Is(err, fs.ErrNotExist) || err == nil && last.version < s.checkpointed {
		last, err = l.listedCheckpoint(ctx)
	}
	if err != nil || last.version < s.checkpointed {
		return cmp.Or(err, errors.New("the checkpoint before is gone"))
	}
	covered := min(last.version, s.version)
	if s.tail, s.checkpointed = s.tail[covered-s.checkpointed:], covered; max(last.version, 0)/s.metadata.interval() >= s.version/s.metadata.interval() {
		return nil
	}
	files := map[string]action{}
	note := func(a action) {
		if a.Add != nil {
			a.Add.DataChange, files[fileID(a.Add.Path, a.Add.DeletionVector)] = false, a
		} else if a.Remove != nil {
			a.Remove.DataChange, files[fileID(a.Remove.Path, a.Remove.DeletionVector)] = false, a
		}
	}
	if err := l.each(ctx, last, note); err != nil {
		return err
	}
	for _, a := range slices.Concat(s.tail...) {
		note(a)
	}
	actions := []action{{Protocol: s.protocol}, {MetaData: s.metadata}}
	for _, id := range slices.Sorted(maps.Keys(s.transactions)) {
		actions = append(actions, action{Txn: s.transactions[id]})
	}
	for _, id := range slices.Sorted(maps.Keys(files)) {
		if a := files[id]; a.Add != nil || !s.metadata.forgets(a.Remove) {
			actions = append(actions, a)
		}
	}
	var content bytes.Buffer
	if err := parquet.Write(&content, actions, parquet.Compression(&parquet.Snappy)); err != nil {
		return err
	}
	if err = l.bucket.Create(ctx, l.name(s.version, "checkpoint.parquet"), content.Bytes()); errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	s.tail, s.checkpointed = nil, s.version
	named, _ := json.Marshal(pointer{Version: s.version, Size: len(actions)}) // numbers cannot fail
	return l.bucket.Put(ctx, l.dir+"/_last_checkpoint", bytes.NewReader(named))
}
