package state

import (
	"fmt"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
)

// Queue is a section whose keys are a tag, a time and any bytes, and which is
// consumed from its earliest row. It remembers where that is, so that neither
// asking nor consuming walks over rows deleted before.
type Queue[V any] struct {
	Rows *Section[V]
	tag  string
	// floor is a key that no row is below.
	floor string
	// head is the first row if known, and nil if there is none.
	head  *Row[V]
	known bool
	// rewrites is the store's when those were last right.
	rewrites uint64
	scratch  []byte

	// handling is set from a Pop until the next look at the head. reached is the highest key
	// popped since a row was put at any other time, and setbacks counts the rows since then whose
	// handling put one that is no higher.
	handling, setBack bool
	reached           string
	setbacks          int
}

// maxSetbacks is where rows that keep putting each other back are taken for an endless loop.
const maxSetbacks = 1_000_000

// NewQueue opens the queue under a one-byte tag.
func NewQueue[V any](store *Store, tag string, codec Codec[V]) (*Queue[V], error) {
	rows, err := NewSection(store, tag, codec)
	return &Queue[V]{Rows: rows, tag: tag}, err
}

// Key returns the key for a time and the rest. It is valid until the next call.
func (q *Queue[V]) Key(time int64, rest []byte) []byte {
	q.scratch = append(AppendTime(append(q.scratch[:0], q.tag...), time), rest...)
	return q.scratch
}

// SplitQueueKey is the inverse of [Queue.Key].
func SplitQueueKey(key string) (time int64, rest string) { return TimeAt(key, 1), key[9:] }

// Added must be called with each key that is put into Rows.
func (q *Queue[V]) Added(key []byte) {
	if !q.handling {
		q.reached, q.setbacks = "", 0
	} else if string(key) <= q.reached {
		q.setBack = true
	}
	if string(key) < q.floor {
		q.floor = string(key)
	}
	if q.head == nil || string(key) <= q.head.Key() {
		q.known = false
	}
}

// Put adds or replaces a row.
func (q *Queue[V]) Put(key []byte, rowTime int64, v V) {
	q.Rows.Put(key, rowTime, v)
	q.Added(key)
}

// Delete removes a row, if it is there.
func (q *Queue[V]) Delete(key string) {
	q.Rows.Delete(key)
	if q.head != nil && key == q.head.Key() {
		q.known = false
	}
}

// Head returns the earliest row, or nil if there is none.
func (q *Queue[V]) Head() (*Row[V], error) {
	if q.setBack {
		q.setbacks++
	}
	if q.handling, q.setBack = false, false; q.setbacks >= maxSetbacks {
		return nil, fmt.Errorf("timers have set others %d times over without getting past %s; a timer that repeats must set a later time than its own",
			q.setbacks, eventtime.Time(TimeAt(q.reached, 1)).Format(time.RFC3339Nano))
	}
	if now := q.Rows.untyped.store.rewrites; now != q.rewrites {
		q.rewrites, q.floor, q.known = now, "", false
	}
	if !q.known {
		head, err := q.Rows.First(q.floor)
		if err != nil {
			return nil, err
		}
		q.head, q.known = head, true
		if head != nil {
			q.floor = head.Key()
		}
	}
	return q.head, nil
}

// Next returns the time in the earliest key, or End.
func (q *Queue[V]) Next() (int64, error) {
	head, err := q.Head()
	if head == nil {
		return eventtime.End, err
	}
	return TimeAt(head.Key(), 1), nil
}

// Pop removes the row that Head or Next has just found, and returns its key's parts.
func (q *Queue[V]) Pop() (time int64, rest string) {
	key := q.head.Key()
	q.Delete(key)
	if q.handling = true; key > q.reached {
		q.reached, q.setbacks = key, 0
	}
	return SplitQueueKey(key)
}
