// Package global is an instance's copy of a global table: every partition of a topic, in one
// backend shard that all its tasks read. It has no changelog, as the topic is one, and does no
// I/O but the backend's.
//
// In the shard, each row is followed by the partition and offset of its record, so that it can
// leave when that record does. A key may be in several partitions, as when the topic has grown, and the
// record that was written last then counts. So a delete is kept for a while too, as a row that no reader sees.
package global

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/serde"
)

const (
	// entryOverhead estimates what a cached row costs besides its bytes.
	entryOverhead = 140
	// maxRecent is how many changed keys are remembered. A reader that is further behind compares
	// the whole table.
	maxRecent = 4096
	// originSize is the bytes of a row's partition and offset.
	originSize = 4 + 8
	// deleted is set in the partition of a row that stands for a delete.
	deleted = 1 << 31
	// trimPage is how many rows Trim deletes at a time.
	trimPage = 1024
)

// Table implements flow.Global. One goroutine calls Apply and Trim, and any number read.
type Table struct {
	shard backend.Shard
	limit int
	// partitions is how many the topic has.
	partitions int32

	mu    sync.Mutex
	cache *simplelru.LRU[string, []byte]
	size  int
	// version rises with each changed key, and recent has the last of them.
	version uint64
	recent  []string
	// writing stops rows from entering the cache while the shard changes.
	writing bool
}

// New returns the table that shard holds. It caches up to limit bytes of it.
func New(shard backend.Shard, partitions int32, limit int) *Table {
	t := &Table{shard: shard, partitions: partitions, limit: limit, version: 1}
	// The only error is for a size that is not positive.
	t.cache, _ = simplelru.NewLRU(math.MaxInt, func(key string, row []byte) { t.size -= len(key) + len(row) + entryOverhead })
	return t
}

// Get returns a key's stored row, or nil. It must not be altered.
func (t *Table) Get(key []byte) ([]byte, error) {
	t.mu.Lock()
	row, ok := t.cache.Get(string(key))
	version := t.version
	t.mu.Unlock()
	if ok {
		return row, nil
	}
	row, err := t.shard.Get(key)
	if row != nil {
		row, _, _ = split(row)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// During an Apply, or after one in between, the row may be out of date already.
	if err == nil && !t.writing && version == t.version && !t.cache.Contains(string(key)) {
		t.cache.Add(string(key), row)
		for t.size += len(key) + len(row) + entryOverhead; t.size > t.limit; {
			t.cache.RemoveOldest()
		}
	}
	return row, err
}

// Scan is the shard's.
func (t *Table) Scan(from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	return t.shard.Scan(from, to, reverse, func(key, stored []byte) bool {
		row, _, _ := split(stored)
		return row == nil || visit(key, row)
	})
}

func join(r *wire.Record, partition int32) []byte {
	origin := uint32(partition)
	if r.Value == nil {
		origin |= deleted
	}
	stored := append(make([]byte, 0, state.TimeSize+len(r.Value)+originSize), state.Join(r.Time, nil)...)
	stored = binary.BigEndian.AppendUint32(append(stored, r.Value...), origin)
	return binary.BigEndian.AppendUint64(stored, uint64(r.Offset))
}

// split returns no row for a delete.
func split(stored []byte) (row []byte, partition int32, offset int64) {
	n := len(stored) - originSize
	origin := binary.BigEndian.Uint32(stored[n:])
	if origin&deleted == 0 {
		row = stored[:n:n]
	}
	return row, int32(origin &^ deleted), int64(binary.BigEndian.Uint64(stored[n+4:]))
}

// outlives reports whether a stored row stands although another comes for its key.
func outlives(stored, next []byte) bool {
	_, partition, _ := split(stored)
	_, nextPartition, _ := split(next)
	time, _ := state.Split(stored)
	nextTime, _ := state.Split(next)
	return partition != nextPartition && cmp.Or(cmp.Compare(time, nextTime), cmp.Compare(partition, nextPartition)) > 0
}

// Rewrite applies rewrite to each record that has a key. One that it fails for keeps that key,
// unless that failure asks for another attempt. rewrite may be nil.
func Rewrite(records []wire.Record, rewrite func(*wire.Record) error) error {
	for i := 0; i < len(records) && rewrite != nil; i++ {
		if records[i].Key == nil {
			continue
		}
		if err := rewrite(&records[i]); errors.Is(err, serde.ErrTryAgain) {
			return err
		}
	}
	return nil
}

// Since implements flow.Global.
func (t *Table) Since(version uint64) (keys []string, now uint64, complete bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if missed := t.version - version; version != 0 && missed <= uint64(len(t.recent)) {
		return slices.Clone(t.recent[uint64(len(t.recent))-missed:]), t.version, true
	}
	return nil, t.version, false
}

// Apply writes a partition's next records and then the checkpoint. It returns how many it dropped
// for having no key.
func (t *Table) Apply(p wire.Partition, records []wire.Record, checkpoint []byte) (nullKeys int, err error) {
	latest := map[string][]byte{}
	for i := range records {
		switch r := &records[i]; {
		case r.Key == nil:
			nullKeys++
		case r.Value == nil && len(r.Key) > backend.MaxKeySize:
		case len(r.Key) > backend.MaxKeySize || len(r.Value) > backend.MaxValueSize:
			return 0, fmt.Errorf("topic %s, partition %d, offset %d: a global table's key may take %d bytes and its value %d; remove the record from the topic",
				p.Topic, p.Index, r.Offset, backend.MaxKeySize, backend.MaxValueSize)
		default:
			latest[string(r.Key)] = join(r, p.Index)
		}
	}
	changes := make([]backend.Change, 0, len(latest))
	for key, row := range latest {
		var stored []byte
		if t.partitions > 1 {
			if stored, err = t.shard.Get([]byte(key)); err != nil {
				return 0, fmt.Errorf("reading the local copy of %s: %w", p.Topic, err)
			}
		} else if live, _, _ := split(row); live == nil {
			row = nil
		}
		if stored == nil || !outlives(stored, row) {
			changes = append(changes, backend.Change{Key: key, Value: row})
		}
	}
	slices.SortFunc(changes, func(a, b backend.Change) int { return strings.Compare(a.Key, b.Key) })
	if err := t.write(changes, checkpoint); err != nil {
		return 0, fmt.Errorf("writing the local copy of %s: %w", p.Topic, err)
	}
	return nullKeys, nil
}

// Trim deletes the rows whose records lie before starts, which has each partition's first offset, and
// returns how many those were. It also forgets the deletes that were written before a time.
func (t *Table) Trim(starts []int64, before int64, checkpoint []byte) (rows int, err error) {
	for from := []byte(nil); ; {
		var gone []backend.Change
		err := t.shard.Scan(from, nil, false, func(key, stored []byte) bool {
			row, partition, offset := split(stored)
			if time, _ := state.Split(stored); offset < starts[partition] || row == nil && time < before {
				if gone = append(gone, backend.Change{Key: string(key)}); row != nil {
					rows++
				}
			}
			return len(gone) < trimPage
		})
		if err == nil && len(gone) > 0 {
			err = t.write(gone, checkpoint)
		}
		if err != nil || len(gone) < trimPage {
			return rows, err
		}
		from = []byte(gone[trimPage-1].Key)
	}
}

// write takes the changed rows out of the cache first, so that no reader meets an old row there
// after it has seen the new one in the shard.
func (t *Table) write(changes []backend.Change, checkpoint []byte) error {
	t.mu.Lock()
	t.writing = true
	for _, c := range changes {
		t.cache.Remove(c.Key)
	}
	t.mu.Unlock()

	err := t.shard.Write(changes, checkpoint)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.writing = false
	for _, c := range changes {
		t.recent = append(t.recent, c.Key)
	}
	t.version += uint64(len(changes))
	if extra := len(t.recent) - maxRecent; extra > 0 {
		t.recent = slices.Clone(t.recent[extra+maxRecent/2:])
	}
	return err
}
