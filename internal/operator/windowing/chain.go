package windowing

import (
	"fmt"

	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/aggregate"
	"github.com/kappa/kappa/internal/operator/stateless"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/window"
)

// tagPart is followed by an outer window's last instant, its sized key and a
// part's ID. The value is the part's.
const tagPart = "p"

// tagResend has one row if a rescale has given the task other parts, so that its rankings are news.
const tagResend = "r"

// Chaining is how windowed results are windowed again.
type Chaining struct {
	Windows
	// Same puts each result in the window that it came from, not in all that
	// contain its last instant.
	Same bool
	// Forget keeps no parts. It suits final results and a fold that ignores order.
	Forget bool
}

// Chain folds the results of earlier windows, as [Parts] gives them.
//
// It keeps the latest value of each part and folds them afresh, in the order of
// their IDs, whenever it emits. A correction thus takes the old value out with no
// need for an inverse of the fold, which a minimum or a top-K does not have, and
// the result does not depend on the order of arrival even in its last bit.
func Chain[K, V, A any](in *stateless.PartStream[K, V], name string, c Chaining, fold aggregate.Fold[V, A]) *plan.Table[window.Key[K], A] {
	parts := topicio.ByKey(in.Stream, name)
	n := aggregate.FoldNode(parts, name, &fold, c.Spec.String()+" over windows", rowkey.Rewindow)
	n.Stores[0].Holds = append(n.Stores[0].Holds, in.Values)
	if c.Spec.Kind != 0 && !c.Spec.Aligned() {
		n.Faultf("results can be windowed again by tumbling, hopping or day windows, but not by %s", &c.Spec)
	}
	if fold.Open != nil {
		n.Faultf("its aggregate needs the records themselves, and these are the results of earlier windows; see stat.Partial")
	}
	// A result that lies across a bound of the larger windows has records of both sides in it.
	var tiles *span.Spec
	if inner := in.Windows; !c.Same && inner != nil && inner.Tiles() && c.Spec.Aligned() && inner.Fault == nil && c.Spec.Fault == nil {
		if bound, found := inner.Straddles(&c.Spec); found {
			n.Fault(straddleError(inner, &c.Spec, bound))
		} else if inner.Kind == span.Days || c.Spec.Kind == span.Days {
			tiles = inner
		}
	}
	out := windowedTable(parts, n, &c.Windows, fold.Serde)
	n.Wire = func(w *plan.Wiring) error {
		r, err := newResults(w, name, parts.Keys, &c.Windows, parts.Lag, out)
		if err != nil {
			return err
		}
		o := &chain[K, V, A]{out: r, Chaining: c, fold: aggregate.Folder[V, A]{Fold: fold, Values: r.values}, tiles: tiles, stale: map[string]bool{}}
		if o.parts, err = state.NewSection(r.Store, tagPart, flow.NewCodec(w.Node, in.Values, r.Changelog, false)); err != nil {
			return err
		}
		if parts.Port.Attach(w, o.add); c.Same {
			err = o.resend()
		}
		if err != nil || c.Forget {
			return err
		}
		r.beforeEmit, r.beforeRemove, w.Node.Flush = o.refold, o.removeParts, o.flushStale
		if !c.Same {
			return nil
		}
		return o.adoptRows()
	}
	return out
}

func straddleError(inner, outer *span.Spec, bound int64) error {
	return fmt.Errorf("its windows (%s) have a bound at %s, which is inside one of the windows before them (%s), so records would be counted on the wrong side; "+
		"make the first windows small enough to divide these, as 15 minutes divide every time zone's days", outer, operator.FormatTime(bound), inner)
}

// resend makes a correction of each ranking, if a rescale has asked for that.
func (o *chain[K, V, A]) resend() error {
	asks, err := state.NewSection(o.out.Store, tagResend, state.Nothing{})
	if err != nil || asks.Empty() {
		return err
	}
	asks.Delete(tagResend)
	for row, err := range o.out.rows.Scan("", "", false) {
		if err == nil {
			key, s := splitResultKey(row.Key())
			_, err = o.out.edit([]byte(key), s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// adoptRows gives a part to each ranking that was begun while its input was final, and so has none.
func (o *chain[K, V, A]) adoptRows() error {
	for row, err := range o.out.rows.Scan("", "", false) {
		if err != nil {
			return err
		}
		key, s := splitResultKey(row.Key())
		prefix := string(o.prefix([]byte(key), s))
		_, found, err := operator.FirstKey(o.parts, "", prefix, state.After(prefix), false)
		if err == nil && !found {
			var whole A
			if whole, err = flow.Export(o.out.values, o.out.rows, row); err == nil {
				// A ranking's parts are rankings, and none has an empty ID.
				o.parts.Put([]byte(prefix), 0, any(whole).(V))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type chain[K, V, A any] struct {
	out *results[K, A]
	Chaining
	fold  aggregate.Folder[V, A]
	parts *state.Section[V]
	// tiles is the parts' windows, if a time zone may have let one lie across a bound in some year.
	tiles *span.Spec
	// stale has the keys of the rows in which a part was replaced or removed, and
	// order has them in the order that this happened.
	stale   map[string]bool
	order   []string
	spans   []span.Span
	partKey []byte
}

func (o *chain[K, V, A]) prefix(key []byte, s span.Span) []byte {
	o.partKey = state.AppendSized(state.AppendTime(append(o.partKey[:0], tagPart...), s.Last), key)
	return o.partKey
}

func (o *chain[K, V, A]) add(k K, part stateless.Part[V], m *flow.Meta) error {
	key, ok, err := o.out.EncodeKey(k, m)
	if !ok {
		return err
	}
	if len(key)+len(part.ID) > backend.MaxKeySize {
		return o.out.Node.Reject(m, stateless.ErrPartKey)
	}
	if o.spans = o.out.spec.Assign(o.spans[:0], m.Time); o.Same {
		// Of the windows that contain a last instant, the first ends there.
		o.spans = o.spans[:1]
	}
	for _, s := range o.spans {
		if o.tiles != nil && !o.tiles.Within(m.Time, s) {
			return o.out.Check(m, straddleError(o.tiles, o.out.spec, s.First))
		}
		if o.out.closing.Late(m, s.Last) {
			// Results are never late, unless the topology has changed under them.
			operator.SetAsideLate(o.out.Node, m, s.Last+o.out.spec.Grace)
		} else if err := o.update(key, s, part); err != nil {
			return o.out.Check(m, err)
		}
	}
	return nil
}

// update keeps the window's row current where that is cheap, for those who read
// the store.
func (o *chain[K, V, A]) update(key []byte, s span.Span, part stateless.Part[V]) error {
	row, err := o.out.edit(key, s)
	if err != nil {
		return err
	}
	var old *state.Row[V]
	if !o.Forget {
		partKey := append(o.prefix(key, s), part.ID...)
		if old, err = o.parts.Find(partKey); err != nil {
			return err
		}
		if part.Value.Valid {
			o.parts.Put(partKey, 0, part.Value.Value)
		} else {
			o.parts.Delete(string(partKey))
		}
	}
	switch {
	case old == nil && part.Value.Valid:
		return o.fold.AddTo(o.out.rows, row, part.Value.Value, nil)
	case old != nil && !o.stale[row.Key()]:
		o.stale[row.Key()], o.order = true, append(o.order, row.Key())
	}
	return nil
}

// refold computes a row from its parts.
func (o *chain[K, V, A]) refold(rowKey string) (*state.Row[A], error) {
	delete(o.stale, rowKey)
	o.out.rows.Delete(rowKey)
	row, err := o.out.rows.Edit([]byte(rowKey))
	if err != nil {
		return nil, err
	}
	key, s := splitResultKey(rowKey)
	prefix := string(o.prefix([]byte(key), s))
	for part, err := range o.parts.Scan(prefix, state.After(prefix), false) {
		if err == nil {
			err = o.parts.Load(part)
		}
		if err == nil {
			err = o.fold.AddTo(o.out.rows, row, part.Value, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return row, nil
}

func (o *chain[K, V, A]) flushStale() error {
	if err := o.out.flush(); err != nil {
		return err
	}
	for _, rowKey := range o.order {
		if o.stale[rowKey] {
			if _, err := o.refold(rowKey); err != nil {
				return err
			}
		}
	}
	o.order = o.order[:0]
	return nil
}

func (o *chain[K, V, A]) removeParts(key string, s span.Span) (done bool, err error) {
	prefix := string(o.prefix([]byte(key), s))
	for part, err := range o.parts.Scan(prefix, state.After(prefix), false) {
		if err != nil || o.out.Node.Task.Full() {
			return false, err
		}
		o.parts.Delete(part.Key())
	}
	return true, nil
}
