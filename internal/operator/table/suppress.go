package table

import (
	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

const (
	// tagHeld is followed by a key. The value is fields: the origins, the old value,
	// the new one, and the last change's headers.
	tagHeld = "h"
	// tagDue is followed by the time of a key's release, the watermark when it was
	// first held, and the key.
	tagDue = "x"
)

// Suppress holds each key's changes back for an interval, by the wall clock or by
// event time, and then passes them on as one.
func Suppress[K, V any](in *plan.Table[K, V], name string, interval int64, wall bool, fault error) *plan.Table[K, V] {
	n := in.Changes.Next("suppress")
	n.Name, n.Timed = name, true
	n.Fault(fault)
	n.AddStore(name, "held changes", rowkey.Suppress, in.Changes.Keys, in.Values)
	if wall {
		n.Stores[0].Mode = "on the wall clock"
	}
	operator.RequireKeys(n, in.Changes)
	operator.RequireTableValues(n, in)
	out := DerivedTable(in, plan.Derive[K, flow.Change[V]](in.Changes, n))
	out.Values = in.Values
	n.Wire = func(w *plan.Wiring) error {
		o := &suppress[K, V]{
			Keyed: operator.NewKeyed(w.Node, name, in.Changes.Keys), emit: out.Changes.Port.Emit(w),
			interval: interval, wall: wall, early: in.Early, wantOld: in.HasOld(w.Plan), watermark: eventtime.Unknown,
		}
		o.values = flow.NewCodec(w.Node, in.Values, o.Changelog, false)
		if w.Node.Advance = o.advance; wall {
			w.Node.Tick = o.release
		}
		in.Changes.Port.Attach(w, o.add)
		return o.open()
	}
	return out
}

type heldChange[V any] struct {
	flow.Change[V]
	origin, logOrigin int64
	headers           []serde.Header
}

type suppress[K, V any] struct {
	operator.Keyed[K]
	values               *flow.Codec[V]
	held                 *state.Section[heldChange[V]]
	queue                *state.Queue[struct{}]
	emit                 flow.Emit[K, flow.Change[V]]
	interval, watermark  int64
	wall, early, wantOld bool
	// latest is the last release that is queued.
	latest       int64
	rowKey, rest []byte
	meta         flow.Meta
}

func (o *suppress[K, V]) open() (err error) {
	if o.queue, err = state.NewQueue(o.Store, tagDue, state.Nothing{}); err != nil {
		return err
	}
	for row, err := range o.queue.Rows.Scan("", "", true) {
		if err != nil {
			return err
		}
		o.latest, _ = state.SplitQueueKey(row.Key())
		break
	}
	o.held, err = state.NewSection[heldChange[V]](o.Store, tagHeld, o)
	return err
}

func (o *suppress[K, V]) add(k K, c flow.Change[V], m *flow.Meta) error {
	key, ok, err := o.EncodeKey(k, m)
	if !ok {
		return err
	}
	o.rowKey = append(append(o.rowKey[:0], tagHeld...), key...)
	row, err := o.held.Edit(o.rowKey)
	if err != nil {
		return o.Check(m, err)
	}
	if !row.Live() {
		row.Value.Old = c.Old
		o.held.Create(row)
		o.rest = append(state.AppendTime(o.rest[:0], o.watermark), key...)
		o.queue.Put(o.queue.Key(o.due(m), o.rest), 0, struct{}{})
	}
	row.Value.New, row.Value.headers, row.Time = c.New, operator.CloneHeaders(m.Headers), m.Time
	row.Value.origin, row.Value.logOrigin = max(row.Value.origin, m.Origin), max(row.Value.logOrigin, m.LogOrigin)
	return nil
}

// due returns the time at which a key's interval ends.
func (o *suppress[K, V]) due(m *flow.Meta) int64 {
	switch {
	case o.wall:
		// Keys must leave in the order they came, even if the clock is set back.
		o.latest = max(o.latest, o.Node.Task.Now()+o.interval)
		return o.latest
	case o.early && o.watermark != eventtime.Unknown:
		// An early result is stamped with its window's end, which is yet to come.
		return min(m.Origin, o.watermark) + o.interval
	default:
		return min(m.Origin, eventtime.Max) + o.interval
	}
}

func (o *suppress[K, V]) advance(watermark int64) (out int64, done bool, err error) {
	o.watermark = max(o.watermark, watermark)
	if o.wall && watermark != eventtime.End {
		// Keys leave in the order they came, so the first has the lowest watermark.
		head, err := o.queue.Head()
		if head != nil {
			_, rest := state.SplitQueueKey(head.Key())
			return state.TimeAt(rest, 0), true, nil
		}
		return watermark, true, err
	}
	next, err := o.release(watermark)
	if next != eventtime.End && next <= watermark {
		return eventtime.Unknown, false, err
	}
	return eventtime.Back(watermark, o.interval), true, err
}

// release emits what is due by now, until the task is full. It returns the next due time.
func (o *suppress[K, V]) release(now int64) (int64, error) {
	for {
		next, err := o.queue.Next()
		if next == eventtime.End || next > now || o.Node.Task.Full() {
			return next, err
		}
		_, rest := o.queue.Pop()
		key := rest[8:]
		row, err := o.held.Edit([]byte(tagHeld + key))
		if err != nil {
			return 0, err
		}
		c := row.Value
		o.meta = flow.Meta{Time: row.Time, Origin: c.origin, LogOrigin: c.logOrigin, Headers: c.headers}
		o.held.Delete(row.Key())
		k, err := o.DecodeKey(key)
		if err == nil && (c.Old.Valid || c.New.Valid) {
			err = o.emit(k, c.Change, &o.meta)
		}
		if err != nil {
			return 0, err
		}
	}
}

// Append and Decode are the codec of the held changes.
func (o *suppress[K, V]) Append(dst []byte, c heldChange[V]) ([]byte, error) {
	var present int64
	if c.Old.Valid {
		present |= 1
	}
	if c.New.Valid {
		present |= 2
	}
	dst, err := operator.AppendValue(operator.AppendNumber(operator.AppendNumber(operator.AppendNumber(dst, c.origin), c.logOrigin), present), o.values, c.Old.Value, c.Old.Valid && o.wantOld)
	if err != nil {
		return dst, err
	}
	dst, err = operator.AppendValue(dst, o.values, c.New.Value, c.New.Valid)
	return operator.AppendHeaders(dst, c.headers), err
}

func (o *suppress[K, V]) Decode(src []byte) (c heldChange[V], _ error) {
	f := operator.Fields{Rest: src}
	c.origin, c.logOrigin = f.Number(), f.Number()
	present := f.Number()
	c.Old.Value, _ = operator.ReadValue(&f, o.values)
	c.New.Value, _ = operator.ReadValue(&f, o.values)
	c.Old.Valid, c.New.Valid = present&1 != 0, present&2 != 0
	c.headers = f.Headers()
	return c, f.Err
}
