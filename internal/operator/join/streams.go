package join

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Reach says that a left record at t matches right ones from t-Before to t+After.
type Reach struct {
	Before, After, Grace int64
	// GraceStated says that the user has chosen Grace.
	GraceStated bool
	Fault       error
}

// Forever reaches over all of time.
var Forever = Reach{Before: eventtime.Max, After: eventtime.Max, Grace: eventtime.Max, GraceStated: true}

func (r Reach) String() string {
	if r.After == Forever.After {
		return "with no window"
	}
	return fmt.Sprintf("from %s before to %s after", time.Duration(r.Before)*time.Millisecond, time.Duration(r.After)*time.Millisecond)
}

// tagUnmatchable is followed by the last time that a partner of a record could have, and the
// key of the record's row. That key is tagLeft or tagRight, the sized key, the time, the source
// and a serial number, and its value is the [held] record.
// Records that have no result when unmatched need not go on time, and share rows: see [expiries].
const tagUnmatchable = "x"

// Streams pairs the records of two streams that have the same key and are close in time.
//
// A pair is emitted when its second record arrives, and is the same whichever that is: it has
// the later time and origin, and the left record's source and headers. A record stays until
// every partner that is not late must have come, and only then is it known to be unmatched.
func Streams[K, L, R, Out any](left *plan.Stream[K, L], right *plan.Stream[K, R], name string, reach Reach, j Joiner[K, L, R, Out]) *plan.Stream[K, Out] {
	if n := zeroSide(name, nodeOfStream(left), nodeOfStream(right)); n != nil {
		return faultyStream[K, Out](n)
	}
	want := topicio.Common(left, right)
	left, right = topicio.Align(left, want, name+"-left", j.KeepLeft), topicio.Align(right, want, name+"-right", j.KeepRight)
	n := topicio.JoinNode("join", name, left, right, j.Combine != nil)
	n.Fault(reach.Fault)
	kind := "join"
	if j.KeepRight {
		kind = "outer join"
	} else if j.KeepLeft {
		kind = "left join"
	}
	if reach.After == Forever.After && (j.KeepLeft || j.KeepRight) {
		n.Faultf("with no window, a record is never known to have no partner; use Join, or give the join a window")
	}
	n.AddStore(name, kind+" "+reach.String(), rowkey.StreamJoin, left.Keys, left.Values, right.Values)
	operator.RequireValues(n, left)
	operator.RequireValues(n, right)
	lag := max(left.Lag, right.Lag)
	out := plan.Derive[K, Out](left, n)
	out.Keys, out.Ordered, out.Lag, out.Disorder = want.Keys, false, lag, max(left.Disorder, right.Disorder)
	rule := operator.ClosingWindows(n, reach.Grace, reach.GraceStated, out.Disorder, lag)
	reach.Grace = rule.Grace
	// An unmatched record comes out long after its time, and the watermark waits for that.
	var wait int64
	if j.KeepLeft {
		wait, out.Lag = reach.After+reach.Grace+lag, 0
	}
	if j.KeepRight {
		wait = max(wait, reach.Before+reach.Grace+lag)
	}
	n.Wire = func(w *plan.Wiring) error {
		o := &streamJoin[K, L, R, Out]{Joiner: j, emit: out.Port.Emit(w)}
		o.joinState = joinState[K]{Keyed: operator.NewKeyed(w.Node, name, want.Keys), closing: operator.ClosingIn(w, rule)}
		l := &side[L]{Holder: operator.Holder[L]{Values: operator.CodecFor(w.Node, name, left.Values, false)}, tag: tagLeft, before: reach.Before, after: reach.After, kept: j.KeepLeft}
		r := &side[R]{Holder: operator.Holder[R]{Values: operator.CodecFor(w.Node, name, right.Values, false)}, tag: tagRight, before: reach.After, after: reach.Before, kept: j.KeepRight}
		o.stored.Encode = func() ([]byte, []byte, error) {
			if o.left.Valid {
				return operator.EncodeStored(o.Keys, l.Values, o.key, o.left.Value, o.stored.Meta)
			}
			return operator.EncodeStored(o.Keys, r.Values, o.key, o.right.Value, o.stored.Meta)
		}
		fromLeft := o.send
		fromRight := func(k K, own serde.Optional[R], other serde.Optional[L], m, otherMeta *flow.Meta) error {
			return o.send(k, other, own, otherMeta, m)
		}
		left.Port.Attach(w, func(k K, v L, m *flow.Meta) error { return arrive(&o.joinState, l, r, k, v, m, fromLeft) })
		right.Port.Attach(w, func(k K, v R, m *flow.Meta) error { return arrive(&o.joinState, r, l, k, v, m, fromRight) })
		w.Node.Advance = func(watermark int64) (int64, bool, error) {
			over := o.closing.Advance(watermark)
			done, err := operator.DrainExpiries(w.Node, o.queue, over, func(rowKey string) error {
				if rowKey[:1] == tagLeft {
					return expire(&o.joinState, l, rowKey, fromLeft)
				}
				return expire(&o.joinState, r, rowKey, fromRight)
			})
			if done && err == nil {
				done, err = o.matched.shed(w.Node, over)
			}
			if done && err == nil {
				done, err = shedBlocks(&o.joinState, l, over)
			}
			if done && err == nil {
				done, err = shedBlocks(&o.joinState, r, over)
			}
			if !done {
				return eventtime.Unknown, false, err
			}
			return eventtime.Back(watermark, wait), true, err
		}
		w.Node.Flush = func() error {
			o.shared.Close(o.queue)
			return errors.Join(l.blocks.close(), r.blocks.close())
		}
		w.Node.Forget = func(key flow.Forgotten, _ int64) error {
			return errors.Join(w.Node.Flush(), l.blocks.forget(key), r.blocks.forget(key), forgetExpiries(o.queue, key))
		}
		var err error
		o.queue, err = state.NewQueue(o.Store, tagUnmatchable, state.Text{})
		return errors.Join(err, o.matched.open(o.Store), l.open(o.Store), r.open(o.Store))
	}
	return out
}

// side is one input's records. Each matches the other side's from before its time to after.
type side[V any] struct {
	operator.Holder[V]
	tag           string
	before, after int64
	// kept says that an unmatched record has a result.
	kept bool
	// blocks has the records without rows of their own. It is nil if kept.
	blocks *blocks
}

func (s *side[V]) open(store *state.Store) (err error) {
	if s.Rows, err = state.NewSection[operator.Held[V]](store, s.tag, &s.Holder); err != nil {
		return err
	}
	if s.Rows.ScanByKey(); !s.kept {
		s.blocks, err = openBlocks(store, s.tag)
	}
	return err
}

// joinState is the part of a stream join that does not depend on the values' types.
type joinState[K any] struct {
	operator.Keyed[K]
	queue   *state.Queue[string]
	closing flow.Closing
	stem    []byte
	// partner is the metadata of the record that was last taken out of the store.
	partner flow.Meta
	found   []blockRecord
	shared  operator.Expiries
	matched matchedRanges
}

type streamJoin[K, L, R, Out any] struct {
	joinState[K]
	Joiner[K, L, R, Out]
	emit flow.Emit[K, Out]
	meta flow.Meta
	// stored is the record that the result being sent has its source from, if that came out of the store.
	stored flow.Stored
	key    K
	left   serde.Optional[L]
	right  serde.Optional[R]
}

// sender emits the result for one of a side's records. The partner's metadata is nil if it has none.
type sender[K, V, W any] func(k K, own serde.Optional[V], other serde.Optional[W], m, otherMeta *flow.Meta) error

func (o *streamJoin[K, L, R, Out]) send(k K, l serde.Optional[L], r serde.Optional[R], left, right *flow.Meta) error {
	own := cmp.Or(left, right)
	if own == &o.partner {
		o.stored.Meta, o.key, o.left, o.right = own, k, l, r
		defer o.Node.Task.Recall(o.Node.Task.Recall(&o.stored))
	}
	o.meta = *own
	if right != nil {
		o.meta.Time, o.meta.Origin, o.meta.LogOrigin = max(o.meta.Time, right.Time), max(o.meta.Origin, right.Origin), max(o.meta.LogOrigin, right.LogOrigin)
	}
	out, err := o.result(k, l, r)
	if err != nil {
		return o.Node.Reject(&o.meta, err)
	}
	return o.emit(k, out.Value, &o.meta)
}

func (o *joinState[K]) locate(tag string, key []byte, t int64) []byte {
	o.stem = state.AppendTime(state.AppendSized(append(o.stem[:0], tag...), key), t)
	return o.stem
}
