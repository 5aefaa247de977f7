package windowing

import (
	"fmt"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/window"
)

const (
	// tagTally is followed by a key. The value is the number of its records so far.
	tagTally = "n"
	// tagOpen is followed by a key. The value is its unfinished window's aggregate.
	tagOpen = "a"
)

// CountWindow folds each key's records size at a time.
func CountWindow[K, V, A any](in *plan.Stream[K, V], name string, size int64, fold aggregate.Fold[V, A]) *plan.Table[window.Nth[K], A] {
	n := aggregate.FoldNode(in, name, &fold, fmt.Sprintf("windows of %d records", size), rowkey.Tagged)
	n.Stores[0].Holds[1] = operator.KeepingNulls(fold.Serde)
	// Its unfinished windows close when time ends.
	n.Timed, n.IgnoresValues = true, func() bool { return fold.Blind }
	if size < 1 {
		n.Faultf("its windows have %d records; give at least 1", size)
	}
	if !in.Ordered {
		n.Caveat = "its windows depend on the order of arrival; put OrderByTime before it"
	}
	out := table.New(in, n, window.NthSerde(in.Keys), fold.Serde)
	out.Final = true
	n.Wire = func(w *plan.Wiring) (err error) {
		o := &counted[K, V, A]{Keyed: operator.NewKeyed(w.Node, name, in.Keys), size: size, nulls: operator.NullsOf(fold.Serde), emit: out.Changes.Port.Emit(w)}
		if o.fold, err = aggregate.NewFolder(w, fold, flow.NewCodec(w.Node, operator.KeepingNulls(fold.Serde), o.Changelog, false)); err != nil {
			return err
		}
		if o.tallies, err = state.NewSection(o.Store, tagTally, operator.Instant{}); err == nil {
			o.open, err = state.NewSection(o.Store, tagOpen, o.fold.Values)
		}
		w.Node.Advance = o.advance
		in.Port.Attach(w, operator.Undoing(w.Node, o.add))
		return err
	}
	return out
}

type counted[K, V, A any] struct {
	operator.Keyed[K]
	size    int64
	nulls   operator.Nulls[A]
	fold    aggregate.Folder[V, A]
	tallies *state.Section[int64]
	open    *state.Section[A]
	emit    flow.Emit[window.Nth[K], flow.Change[A]]
	// ready has the windows that the last batch of records filled. They are emitted
	// after it, so that a failure downstream cannot pass for one bad record's.
	ready []filled[K, A]
	// drained is the key below which no unfinished window is left.
	drained string
	rowKey  []byte
}

type filled[K, A any] struct {
	key    window.Nth[K]
	change flow.Change[A]
	meta   flow.Meta
}

func (o *counted[K, V, A]) locate(tag string, key []byte) []byte {
	o.rowKey = append(append(o.rowKey[:0], tag...), key...)
	return o.rowKey
}

func (o *counted[K, V, A]) add(k K, v V, m *flow.Meta) error {
	key, ok, err := o.EncodeKey(k, m)
	if !ok {
		return err
	}
	tally, err := o.tallies.Edit(o.locate(tagTally, key))
	if err != nil {
		return o.Check(m, err)
	}
	tally.Value++
	o.tallies.Create(tally)
	row, err := o.open.Edit(o.locate(tagOpen, key))
	if err == nil {
		row.Time = m.Time
		err = o.fold.AddTo(o.open, row, v, m)
	}
	if err == nil && tally.Value%o.size == 0 {
		err = o.finish(row, tally.Value, m)
	}
	return o.Check(m, err)
}

func (o *counted[K, V, A]) finish(row *state.Row[A], tally int64, m *flow.Meta) error {
	value, err := operator.Snapshot(o.fold.Values, o.open, row)
	if err != nil {
		return err
	}
	k, err := o.DecodeKey(row.Key()[len(tagOpen):])
	if !o.nulls.Is(value.Value) {
		o.ready = append(o.ready, filled[K, A]{window.Nth[K]{Key: k, Index: (tally - 1) / o.size}, flow.Change[A]{New: value}, *m})
	}
	o.open.Delete(row.Key())
	return err
}

func (o *counted[K, V, A]) send() error {
	for i := range o.ready {
		if f := &o.ready[i]; o.emit(f.key, f.change, &f.meta) != nil {
			return o.Node.Task.Err()
		}
	}
	clear(o.ready)
	o.ready = o.ready[:0]
	return nil
}

func (o *counted[K, V, A]) advance(watermark int64) (out int64, done bool, err error) {
	if err := o.send(); err != nil || watermark != eventtime.End {
		return watermark, true, err
	}
	for row, err := range o.open.Scan(o.drained, "", false) {
		if err != nil || o.Node.Task.Full() {
			return eventtime.Unknown, false, err
		}
		o.drained = row.Key()
		tally, err := o.tallies.Edit(o.locate(tagTally, []byte(row.Key()[len(tagOpen):])))
		if err == nil {
			// It comes after all of time, whatever the time of its last record.
			err = o.finish(row, tally.Value, &flow.Meta{Time: row.Time, Origin: eventtime.Max, LogOrigin: eventtime.Max})
		}
		if err == nil {
			err = o.send()
		}
		if err != nil {
			return 0, false, err
		}
	}
	return eventtime.End, true, nil
}
