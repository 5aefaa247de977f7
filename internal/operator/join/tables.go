package join

import (
	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Joiner is a kind of join, and what it makes of a pair.
type Joiner[K, L, R, Out any] struct {
	// KeepLeft and KeepRight say that a side has a result even without a partner.
	KeepLeft, KeepRight bool
	// Combine is nil if the user's joiner is.
	Combine func(K, serde.Optional[L], serde.Optional[R]) Out
}

// describe notes which sides have a result without a partner.
func (j *Joiner[K, L, R, Out]) describe(n *plan.Node) {
	if j.KeepRight {
		n.Settings = append(n.Settings, "outer")
	} else if j.KeepLeft {
		n.Settings = append(n.Settings, "left")
	}
}

// Inner returns the join that needs both sides.
func Inner[K, L, R, Out any](fn func(K, L, R) Out) (j Joiner[K, L, R, Out]) {
	if fn != nil {
		j.Combine = func(k K, l serde.Optional[L], r serde.Optional[R]) Out { return fn(k, l.Value, r.Value) }
	}
	return j
}

// Left returns the join that needs only the left side.
func Left[K, L, R, Out any](fn func(K, L, serde.Optional[R]) Out) Joiner[K, L, R, Out] {
	j := Joiner[K, L, R, Out]{KeepLeft: true}
	if fn != nil {
		j.Combine = func(k K, l serde.Optional[L], r serde.Optional[R]) Out { return fn(k, l.Value, r) }
	}
	return j
}

// Outer returns the join that needs either side.
func Outer[K, L, R, Out any](fn func(K, serde.Optional[L], serde.Optional[R]) Out) Joiner[K, L, R, Out] {
	return Joiner[K, L, R, Out]{KeepLeft: true, KeepRight: true, Combine: fn}
}

// has reports whether a pair has a result.
func (j *Joiner[K, L, R, Out]) has(left, right bool) bool {
	return left && (right || j.KeepLeft) || right && j.KeepRight
}

// result returns a pair's result, if it has one.
func (j *Joiner[K, L, R, Out]) result(k K, l serde.Optional[L], r serde.Optional[R]) (out serde.Optional[Out], err error) {
	if !j.has(l.Valid, r.Valid) {
		return out, nil
	}
	defer usercode.Recover(&err)
	return serde.Some(j.Combine(k, l, r)), nil
}

// pair is the two sides of one key.
type pair[L, R any] struct {
	left  serde.Optional[L]
	right serde.Optional[R]
}

// pairEmitter passes on the step from one pair to the next as a table's change.
type pairEmitter[K, L, R, Out any] struct {
	Joiner[K, L, R, Out]
	node    *flow.Node
	emit    flow.Emit[K, flow.Change[Out]]
	wantOld bool
	meta    flow.Meta
}

func newPairEmitter[K, L, R, Out any](w *plan.Wiring, j Joiner[K, L, R, Out], port *plan.Port[K, flow.Change[Out]], wantOld bool) *pairEmitter[K, L, R, Out] {
	return &pairEmitter[K, L, R, Out]{Joiner: j, node: w.Node, emit: port.Emit(w), wantOld: wantOld}
}

// send stamps the change with the later of the record's time and its partner's.
func (e *pairEmitter[K, L, R, Out]) send(k K, was, is pair[L, R], m *flow.Meta, partnerTime int64) error {
	c := flow.Change[Out]{Old: serde.Optional[Out]{Valid: e.has(was.left.Valid, was.right.Valid)}}
	var err error
	if c.New, err = e.result(k, is.left, is.right); err == nil && e.wantOld {
		c.Old, err = e.result(k, was.left, was.right)
	}
	switch {
	case err != nil:
		return e.node.Fail(m, err)
	case !c.Old.Valid && !c.New.Valid:
		return nil
	}
	e.meta = *m
	e.meta.SetTime(max(m.Time, partnerTime))
	return e.emit(k, c, &e.meta)
}

const (
	// tagLeft and tagRight are followed by a key. The value is that side's.
	tagLeft  = "l"
	tagRight = "r"
	// tagClosing is followed by a window's last instant and a windowed key.
	tagClosing = "x"
)

// Tables joins two tables by key.
//
// It keeps its own copy of each side, as of the changes that it has seen. The tables' own
// stores would not do: they run ahead of their changes, so the old value of a result
// could not be told, and a later aggregate would retract what it was never given.
func Tables[K, L, R, Out any](left *plan.Table[K, L], right *plan.Table[K, R], name string, j Joiner[K, L, R, Out]) *plan.Table[K, Out] {
	if n := zeroSide(name, nodeOfTable(left), nodeOfTable(right)); n != nil {
		return faultyTable[K, Out](n)
	}
	keys := left.Changes.Keys
	n := topicio.JoinNode("table-join", name, left.Changes, right.Changes, j.Combine != nil)
	j.describe(n)
	n.AddStore(name, "both sides of a table join", rowkey.Tagged, keys, operator.KeepingNulls(left.Values), operator.KeepingNulls(right.Values))
	operator.RequireKeys(n, left.Changes)
	operator.RequireTableValues(n, left)
	operator.RequireTableValues(n, right)
	if l, r := topicio.LayoutOf(left.Changes), topicio.LayoutOf(right.Changes); !l.Fits(r) {
		n.Faultf("its tables place their keys differently (by %s and by %s, or with other key serdes); "+
			"give both topics the same partitioner and key serde, or read one as a stream and call Repartition and ToTable", l.Partitioner.Name(), r.Partitioner.Name())
	}
	out := table.New[K, Out](left.Changes, n, keys, nil)
	lag := max(left.Changes.Lag, right.Changes.Lag)
	out.Changes.Lag, out.Changes.Disorder = lag, max(left.Changes.Disorder, right.Changes.Disorder)
	if left.Windows != nil && right.Windows != nil {
		// A window's sides are forgotten once neither can change.
		out.Windows, out.Early, n.Timed = left.Windows, left.Early || right.Early, true
	}
	open := func(n *flow.Node) (s *sides[K, L, R], err error) {
		s = &sides[K, L, R]{Keyed: operator.NewKeyed(n, name, keys)}
		if s.left, err = operator.Section(n, name, tagLeft, operator.CodecFor(n, name, operator.KeepingNulls(left.Values), false)); err == nil {
			s.right, err = operator.Section(n, name, tagRight, operator.CodecFor(n, name, operator.KeepingNulls(right.Values), false))
		}
		return s, err
	}
	out.View = func(n *flow.Node) (*flow.View[K, Out], error) {
		s, err := open(n)
		return sidesView(s, &j, nil), err
	}
	out.First = joinedFirstRows(left, right, open, &j)
	n.Wire = func(w *plan.Wiring) error {
		s, err := open(w.Node)
		if err == nil && out.Windows != nil {
			s.closing, err = state.NewQueue(s.Store, tagClosing, state.Nothing{})
			w.Node.Advance = func(watermark int64) (int64, bool, error) {
				done, err := s.forget(eventtime.Back(watermark, lag))
				return watermark, done, err
			}
		}
		e := newPairEmitter(w, j, out.Changes.Port, *out.WantOld)
		left.Changes.Port.Attach(w, func(k K, c flow.Change[L], m *flow.Meta) error {
			key, was, times, ok, err := s.before(k, m)
			if !ok {
				return err
			}
			operator.Replace(s.left, s.locate(tagLeft, key), m.Time, c.New)
			return e.send(k, was, pair[L, R]{c.New, was.right}, m, times[1])
		})
		right.Changes.Port.Attach(w, func(k K, c flow.Change[R], m *flow.Meta) error {
			key, was, times, ok, err := s.before(k, m)
			if !ok {
				return err
			}
			operator.Replace(s.right, s.locate(tagRight, key), m.Time, c.New)
			return e.send(k, was, pair[L, R]{was.left, c.New}, m, times[0])
		})
		return err
	}
	return out
}

// sides is a table join's store.
type sides[K, L, R any] struct {
	operator.Keyed[K]
	left  *state.Section[L]
	right *state.Section[R]
	// closing is nil unless the keys are windows.
	closing *state.Queue[struct{}]
	rowKey  []byte
}

func (s *sides[K, L, R]) locate(tag string, key []byte) []byte {
	s.rowKey = append(append(s.rowKey[:0], tag...), key...)
	return s.rowKey
}

func (s *sides[K, L, R]) get(key []byte) (p pair[L, R], times [2]int64, err error) {
	if p.left, times[0], err = operator.LookUp(s.left, s.locate(tagLeft, key)); err == nil {
		p.right, times[1], err = operator.LookUp(s.right, s.locate(tagRight, key))
	}
	return p, times, err
}

// before returns a key's bytes and its pair, which a change is about to alter.
func (s *sides[K, L, R]) before(k K, m *flow.Meta) (key []byte, p pair[L, R], times [2]int64, ok bool, err error) {
	if key, ok, err = s.EncodeKey(k, m); !ok {
		return nil, p, times, false, err
	}
	if s.closing != nil {
		s.closing.Put(s.closing.Key(m.Time, key), 0, struct{}{})
	}
	p, times, err = s.get(key)
	return key, p, times, err == nil, s.Check(m, err)
}

// forget removes the windows whose last instant is before t.
func (s *sides[K, L, R]) forget(t int64) (done bool, err error) {
	return operator.Drain(s.Node, s.closing, t, func(_ int64, key string) error {
		s.left.Delete(tagLeft + key)
		s.right.Delete(tagRight + key)
		return nil
	})
}

// sidesView reads the join's results. A scan merges the two sides by asking each for the
// key after the last. fill, unless it is nil, may complete a pair.
func sidesView[K, L, R, Out any](s *sides[K, L, R], j *Joiner[K, L, R, Out], fill func(K, []byte, *pair[L, R]) error) *flow.View[K, Out] {
	get := func(k K, key []byte) (none serde.Optional[Out], _ error) {
		p, _, err := s.get(key)
		if err == nil && fill != nil && (!p.left.Valid || !p.right.Valid) {
			filled := p
			err = fill(k, key, &filled)
			p = filled
		}
		if err != nil {
			return none, err
		}
		return j.result(k, p.left, p.right)
	}
	return &flow.View[K, Out]{Keys: s.Keys, Get: get, Scan: func(from, to string, reverse bool, yield func(K, Out) bool) error {
		for {
			key, found, err := operator.FirstKey(s.left, tagLeft, from, to, reverse)
			if err == nil && j.KeepRight {
				var other string
				var otherFound bool
				if other, otherFound, err = operator.FirstKey(s.right, tagRight, from, to, reverse); otherFound && (!found || other < key != reverse) {
					key, found = other, true
				}
			}
			if err != nil || !found {
				return err
			}
			k, err := s.Keys.Decode([]byte(key))
			if err != nil {
				return err
			}
			if v, err := get(k, []byte(key)); err != nil || v.Valid && !yield(k, v.Value) || reverse && key == "" {
				return err
			}
			if reverse {
				to = key
			} else {
				from = key + "\x00"
			}
		}
	}}
}
