package operator

import (
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"slices"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/spare"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

const (
	// waitingBlock is the size at which a row takes no more records, and waitingBatch that at which new ones are given rows.
	waitingBlock, waitingBatch = 16 << 10, 128 << 10
)

// waitingQueue keeps records by the hundred in a row, since a row of its own would cost a record several times all else
// that is done with it. Each batch of new records is sorted into rows, and the rows are merged as their records leave.
type waitingQueue struct {
	store   *state.Store
	rows    *state.Queue[struct{}]
	serials *state.Section[int64]
	// serial is the last number given, and saved that in the store.
	serial, saved int64
	// fresh has the records that have no row yet, and slab their bytes. earliest is the lowest of their times.
	fresh    []WaitingRecord
	slab     []byte
	earliest int64
	// open has the rows that have been taken out of the store, until they are empty or a commit comes.
	open openBlocks
}

func (q *waitingQueue) init(store *state.Store) (err error) {
	q.store, q.earliest = store, eventtime.End
	if q.rows, err = state.NewQueue(store, tagWaiting, state.Nothing{}); err != nil {
		return err
	}
	if q.serials, err = state.NewSection(store, tagSerial, Instant{}); err != nil {
		return err
	}
	last, _, err := LookUp(q.serials, []byte(tagSerial))
	q.serial, q.saved = max(last.Value, firstSerial), last.Value
	store.BeforeSeal(q.settle)
	return err
}

// add copies a record whose stem lacks its serial number. A [state.RowError] says that it is too large.
func (q *waitingQueue) add(stem, held []byte) error {
	q.serial++
	start, end := len(q.slab), len(q.slab)+len(stem)+8
	q.slab = append(binary.BigEndian.AppendUint64(append(q.slab, stem...), uint64(q.serial)), held...)
	r := WaitingRecord{q.slab[start:end], q.slab[end:]}
	if len(q.slab)-start > q.blockSize()/2 {
		q.slab = q.slab[:start]
		return q.put([]WaitingRecord{r})
	}
	q.store.NoteWrite()
	if q.fresh, q.earliest = append(q.fresh, r), min(q.earliest, r.Time()); len(q.slab) >= waitingBatch {
		return q.putFresh()
	}
	return nil
}

func (q *waitingQueue) blockSize() int { return min(waitingBlock, q.store.MaxRow()/3) }

// put gives records rows.
func (q *waitingQueue) put(records []WaitingRecord) error {
	slices.SortFunc(records, func(a, b WaitingRecord) int { return bytes.Compare(a.Stem, b.Stem) })
	block := spare.Bytes.Get(2 * waitingBlock)[:0]
	defer func() { spare.Bytes.Put(block) }()
	for len(records) > 0 {
		first := records[0]
		for block = block[:0]; len(records) > 0 && len(block) < q.blockSize(); records = records[1:] {
			block = AppendWaiting(block, records[0])
		}
		if err := q.rows.Rows.PutBytes(first.Stem, first.Time(), block); err != nil {
			return err
		}
		q.rows.Added(first.Stem)
	}
	return nil
}

func (q *waitingQueue) putFresh() error {
	err := q.put(q.fresh)
	q.fresh, q.slab, q.earliest = q.fresh[:0], q.slab[:0], eventtime.End
	return err
}

// next returns the time of the first record, or End. If that is before t, it is ready for pop.
func (q *waitingQueue) next(t int64) (int64, error) {
	if q.earliest < t {
		if err := q.putFresh(); err != nil {
			return 0, err
		}
	}
	row, err := q.rows.Head()
	switch {
	case err != nil:
		return 0, err
	case len(q.open) > 0 && (row == nil || string(q.open[0].head.Stem) < row.Key()):
		return min(q.open[0].head.Time(), q.earliest), nil
	case row == nil:
		return q.earliest, nil
	}
	first := state.TimeAt(row.Key(), len(tagWaiting))
	if first >= t {
		return min(first, q.earliest), nil
	}
	value, err := q.rows.Rows.Bytes(row)
	c := openBlock([]byte(row.Key()), value)
	if err = cmp.Or(err, c.rest.Err); err == nil {
		heap.Push(&q.open, c)
		q.rows.Delete(row.Key())
	}
	return first, err
}

func (q *waitingQueue) pop() (WaitingRecord, error) {
	c := q.open[0]
	r := c.head
	if q.store.NoteWrite(); c.advance() {
		heap.Fix(&q.open, 0)
	} else {
		heap.Pop(&q.open)
	}
	return r, c.rest.Err
}

// settle leaves every record in a row. What is left of the open rows is kept apart from the fresh records, which
// would otherwise be written again with it at each commit until their time comes.
func (q *waitingQueue) settle() error {
	err := q.putFresh()
	for _, c := range q.open {
		for more := true; more; more = c.advance() {
			q.fresh = append(q.fresh, c.head)
		}
		err = cmp.Or(err, c.rest.Err)
	}
	err = cmp.Or(err, q.putFresh())
	q.open, q.fresh, q.slab = nil, nil, nil

	first, failure := q.rows.Head()
	serial := serde.Optional[int64]{Valid: first != nil}
	if serial.Valid {
		serial.Value = q.serial
	}
	if serial.Value != q.saved {
		Replace(q.serials, []byte(tagSerial), 0, serial)
		q.saved = serial.Value
	}
	return cmp.Or(err, failure)
}

// forget removes a key's records.
func (q *waitingQueue) forget(key flow.Forgotten) error {
	if err := q.settle(); err != nil {
		return err
	}
	for row, err := range q.rows.Rows.Scan("", "", false) {
		var value []byte
		if err == nil {
			value, err = q.rows.Rows.Bytes(row)
		}
		if err != nil {
			return err
		}
		all, err := WaitingRecords([]byte(row.Key()), value)
		if kept := slices.DeleteFunc(all, func(r WaitingRecord) bool { return key.Is(r.key()) }); err == nil && len(kept) < len(all) {
			q.rows.Delete(row.Key())
			err = q.put(kept)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
