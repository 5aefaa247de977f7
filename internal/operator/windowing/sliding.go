package windowing

import (
	"slices"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
)

const (
	// tagPane is followed by a sized key and a time. The value is the aggregate of
	// that key's records at that instant.
	tagPane = "p"
	// tagPaneQueue is followed by a pane's time and its key.
	tagPaneQueue = "x"
)

// sliding is a window for each distinct set of a key's records that lie within the
// size of each other. As in Kafka Streams, each instant t with records has a window
// that ends at t, and, unless that would be empty, one that starts at t+1.
//
// A record is added to the windows that contain it. A window that is new starts
// from the panes within it. A busy key's windows are instead worked out together: see sliding_busy.go.
type sliding[K, V, A any] struct {
	windower[K, V, A]
	panes   *state.Section[A]
	queue   *state.Queue[struct{}]
	paneKey []byte
	near    []pane[A]
	starts  []int64
	// busy has the keys that have had records in many windows since the watermark last came.
	busy map[string]*busyKey
	// lookedUp says that another step reads the windows as records come.
	lookedUp *bool
}

type pane[A any] struct {
	time int64
	row  *state.Row[A]
}

func newSliding[K, V, A any](base windower[K, V, A]) (_ flow.Emit[K, V], err error) {
	o := &sliding[K, V, A]{windower: base, busy: map[string]*busyKey{}, lookedUp: lookedUp(base.out.Node, base.out.rows)}
	o.out.Node.Advance = o.advancePanes
	o.out.Node.Flush = func() error {
		if err := o.catchUp(); err != nil {
			return err
		}
		return o.out.flush()
	}
	if o.queue, err = state.NewQueue(o.out.Store, tagPaneQueue, state.Nothing{}); err == nil {
		o.panes, err = state.NewSection(o.out.Store, tagPane, o.out.values)
	}
	return o.add, err
}

func (o *sliding[K, V, A]) locate(key []byte, t int64) []byte {
	o.paneKey = state.AppendTime(state.AppendSized(append(o.paneKey[:0], tagPane...), key), t)
	return o.paneKey
}

func (o *sliding[K, V, A]) add(k K, v V, m *flow.Meta) error {
	key, ok, err := o.admit(k, v, m)
	if !ok {
		return err
	}
	return o.out.Check(m, o.update(key, v, m))
}

// update changes only windows that end at t or later, and so are open.
func (o *sliding[K, V, A]) update(key []byte, v V, m *flow.Meta) error {
	t := m.Time
	own, err := o.panes.Edit(o.locate(key, t))
	if err != nil {
		return err
	}
	fresh := !own.Live()
	if fresh {
		o.queue.Put(o.queue.Key(t, key), 0, struct{}{})
	}
	if err := o.fold.AddTo(o.panes, own, v, m); err != nil {
		return err
	}
	if o.putOff(key, t) {
		return nil
	}
	if err := o.gather(key, t, t); err != nil {
		return err
	}
	o.findStarts(t)
	o.noteBusy(key)
	for _, start := range o.starts {
		row, err := o.out.edit(key, o.out.spec.From(start))
		switch {
		case err != nil:
		case row.Live():
			err = o.fold.AddTo(o.out.rows, row, v, m)
		default:
			err = o.seed(row, o.out.spec.From(start))
		}
		if err != nil {
			return err
		}
	}
	if !fresh || o.near[len(o.near)-1].time == t {
		return nil
	}
	// The window after t does not contain the record, but exists because of it.
	after := o.out.spec.From(t + 1)
	if row, err := o.out.rows.Find(o.out.key(key, after)); row != nil || err != nil {
		return err
	}
	row, err := o.out.edit(key, after)
	if err != nil {
		return err
	}
	return o.seed(row, after)
}

// gather finds the panes that bear on the windows of the instants from first to last.
func (o *sliding[K, V, A]) gather(key []byte, first, last int64) error {
	size := o.out.spec.Size
	clear(o.near)
	o.near = o.near[:0]
	from := string(o.locate(key, first-size-1))
	for row, err := range o.panes.Scan(from, string(o.locate(key, last+size+2)), false) {
		if err != nil {
			return err
		}
		o.near = append(o.near, pane[A]{state.TimeAt(row.Key(), len(from)-8), row})
	}
	return nil
}

// findStarts finds those of the windows that contain t.
func (o *sliding[K, V, A]) findStarts(t int64) {
	size := o.out.spec.Size
	o.starts = o.starts[:0]
	for _, p := range o.near {
		switch {
		case p.time < t:
			o.starts = append(o.starts, p.time+1)
		case p.time <= t+size:
			o.starts = append(o.starts, max(0, p.time-size))
		}
	}
	slices.Sort(o.starts)
	o.starts = slices.Compact(o.starts)
}

func (o *sliding[K, V, A]) seed(row *state.Row[A], s span.Span) error {
	for _, p := range o.near {
		if p.time < s.First || p.time > s.Last {
			continue
		}
		value, err := flow.Export(o.out.values, o.panes, p.row)
		if err == nil {
			err = o.fold.MergeTo(o.out.rows, row, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// advancePanes also removes the panes that no open window contains or starts after.
func (o *sliding[K, V, A]) advancePanes(watermark int64) (out int64, done bool, err error) {
	if err := o.catchUp(); err != nil {
		return 0, false, err
	}
	if out, done, err = o.out.advance(watermark); !done || err != nil {
		return out, done, err
	}
	done, err = operator.Drain(o.out.Node, o.queue, eventtime.Back(o.out.Node.Closed.Value, o.out.spec.Size+1), func(t int64, key string) error {
		o.panes.Delete(string(o.locate([]byte(key), t)))
		return nil
	})
	return out, done, err
}
