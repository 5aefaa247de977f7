package operator

import (
	"fmt"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/state"
)

// Waiting is records that leave by event time, then by source position.
type Waiting[K, V any] struct {
	*Keyed[K]
	holder Holder[V]
	queue  waitingQueue
	stem   []byte
	// key, value and meta are those of the record being released.
	key    K
	value  V
	meta   flow.Meta
	stored flow.Stored
}

// NewWaiting opens the waiting records in a node's store.
func NewWaiting[K, V any](o *Keyed[K], values *flow.Codec[V]) (*Waiting[K, V], error) {
	w := &Waiting[K, V]{Keyed: o, holder: Holder[V]{Values: values}}
	o.Node.Forget = func(key flow.Forgotten, _ int64) error { return w.queue.forget(key) }
	w.stored = flow.Stored{Meta: &w.meta, Encode: func() ([]byte, []byte, error) {
		return EncodeStored(o.Keys, values, w.key, w.value, &w.meta)
	}}
	return w, w.queue.init(o.Store)
}

// Add stores a record until its release.
func (w *Waiting[K, V]) Add(k K, v V, m *flow.Meta) (err error) {
	r := Hold(v, m)
	w.scratch = w.scratch[:0]
	if r.nullKey = r.nullKey || w.Keys.IsNull(k); !r.nullKey {
		if w.scratch, err = flow.AppendKey(w.Keys, w.scratch, k); err != nil {
			return w.Node.Reject(m, err)
		}
	}
	if err := w.holder.Encode(r); err != nil {
		return w.Node.Reject(m, err)
	}
	w.stem = state.AppendSized(AppendSource(state.AppendTime(append(w.stem[:0], tagWaiting...), m.Time), m.Source), w.scratch)
	if err := w.queue.add(w.stem, w.holder.Scratch); err != nil {
		return w.Node.Reject(m, err)
	}
	return nil
}

// Empty reports that no record waits.
func (w *Waiting[K, V]) Empty() (bool, error) {
	next, err := w.queue.next(eventtime.Unknown)
	return next == eventtime.End, err
}

// Release hands over the records whose time is before t, until the task is full. It returns
// the time of the next, or End. handle may alter the metadata.
func (w *Waiting[K, V]) Release(t int64, handle flow.Emit[K, V]) (next int64, err error) {
	for {
		if w.Node.Task.Full() {
			t = eventtime.Unknown
		}
		if next, err = w.queue.next(t); err != nil || next >= t {
			return next, err
		}
		waiting, err := w.queue.pop()
		if err != nil {
			return 0, err
		}
		r, err := w.holder.Decode(waiting.Held)
		if err != nil {
			return 0, fmt.Errorf("decoding the stored value of key %.64q: %w", waiting.key(), err)
		}
		w.meta = r.Meta(next, string(waiting.Stem[stemKeyAt-SourceSize:stemKeyAt]))
		k, _ := w.Keys.Null()
		if !r.nullKey {
			if k, err = w.Keys.Decode(waiting.key()); err != nil {
				return 0, w.Check(&w.meta, err)
			}
		}
		w.key, w.value = k, r.Value
		outer := w.Node.Task.Recall(&w.stored)
		err = handle(k, r.Value, &w.meta)
		if w.Node.Task.Recall(outer); err != nil {
			return 0, err
		}
	}
}
