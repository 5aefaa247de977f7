package join

import (
	"cmp"
	"errors"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/internal/operator/topicio"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

const (
	// tagVersion is followed by a sized key, and a version's time, origin and source. The value
	// is an optional field.
	tagVersion = "v"
	// tagPrune is followed by a version's origin and its row's key.
	tagPrune = "x"

	versionSuffix = 8 + 8 + operator.SourceSize
)

// AsOf joins each record to its key's row as of the record's time.
//
// A record at t sees the versions whose time is at most t, and whose origin is at most the table's
// disorder later. That is a function of the log, and is complete once the table's watermark has passed
// both, so the record waits until then. It waits no longer if the table is idle, and is then counted apart.
func AsOf[K, V, R, Out any](in *plan.Stream[K, V], table *table.Versioned[K, R], name string, j Joiner[K, V, R, Out]) *plan.Stream[K, Out] {
	if n := zeroSide(name, nodeOfStream(in), nodeOfVersioned(table)); n != nil {
		return faultyStream[K, Out](n)
	}
	keys := table.Stream.Keys
	in = topicio.Align(in, topicio.LayoutOf(table.Stream), name, j.KeepLeft)
	n := topicio.JoinNode("as-of-join", name, in, table.Stream, j.Combine != nil)
	rule := operator.Closing(n, table.History, 0, in.Lag)
	n.AsOf = true
	j.describe(n)
	n.AddStore(name, "versions, and records that wait for them", rowkey.AsOf, keys, in.Values, table.Values)
	operator.RequireValues(n, in)
	out := plan.Derive[K, Out](in, n)
	out.Keys, out.Ordered = keys, false
	n.Wire = func(w *plan.Wiring) error {
		o := &asOf[K, V, R, Out]{
			Keyed: operator.NewKeyed(w.Node, name, keys), Joiner: j, emit: out.Port.Emit(w),
			closing: operator.ClosingIn(w, rule), tableLag: table.Stream.Lag, disorder: min(table.Stream.Disorder, table.History),
			untimedDeletes: table.UntimedDeletes, complete: eventtime.Unknown,
		}
		w.Node.Advance = o.advance
		in.Port.Attach(w, o.record)
		table.Stream.Port.Attach(w, o.version)
		var errs [3]error
		o.waiting, errs[0] = operator.NewWaiting(&o.Keyed, operator.CodecFor(w.Node, name, in.Values, false))
		o.versions, errs[1] = state.NewSection(o.Store, tagVersion, operator.CodecFor(w.Node, name, serde.Serde[serde.Optional[R]](operator.OptionalSerde[R]{Values: table.Values}), false))
		o.prunable, errs[2] = state.NewQueue(o.Store, tagPrune, state.Nothing{})
		return errors.Join(errs[:]...)
	}
	return out
}

type asOf[K, V, R, Out any] struct {
	operator.Keyed[K]
	Joiner[K, V, R, Out]
	emit     flow.Emit[K, Out]
	waiting  *operator.Waiting[K, V]
	versions *state.Section[serde.Optional[R]]
	prunable *state.Queue[struct{}]

	// closing is the stream's. Its grace is the table's history.
	closing            flow.Closing
	tableLag, disorder int64
	untimedDeletes     bool
	// complete is the time before which the log has given every version.
	complete int64
	rowKey   []byte
}

func (o *asOf[K, V, R, Out]) locate(key []byte, t int64) []byte {
	o.rowKey = state.AppendTime(state.AppendSized(append(o.rowKey[:0], tagVersion...), key), t)
	return o.rowKey
}

func (o *asOf[K, V, R, Out]) version(k K, v serde.Optional[R], m *flow.Meta) error {
	key, ok, err := o.EncodeKey(k, m)
	if !ok {
		return err
	}
	t, origin := m.Time, m.Origin
	if !v.Valid && o.untimedDeletes {
		// It must not sort before a version that it deletes.
		end := string(o.locate(key, eventtime.End))
		newest, found, err := operator.FirstKey(o.versions, "", end[:len(end)-8], end, true)
		if err != nil {
			return o.Check(m, err)
		}
		if found {
			t = max(t, state.TimeAt(newest, len(end)-8))
			origin = max(origin, t)
		}
	}
	if origin > t+o.disorder {
		o.Node.SetAside(flow.PartlyLate, flow.PartialError{Err: operator.LateError("the version is kept, but records up to its partition's watermark are joined without it", m, t+o.disorder)})
	}
	o.rowKey = operator.AppendSource(state.AppendTime(o.locate(key, t), origin), m.Source)
	o.versions.Put(o.rowKey, t, v)
	o.prunable.Put(o.prunable.Key(origin, o.rowKey), 0, struct{}{})
	return nil
}

// follows reports whether one version comes after another in the same partition, given their rows' keys.
func follows(rowKey, other string) bool {
	a, b := rowKey[len(rowKey)-operator.SourceSize:], other[len(other)-operator.SourceSize:]
	return a[:operator.SourceSize-8] == b[:operator.SourceSize-8] && a > b
}

func (o *asOf[K, V, R, Out]) record(k K, v V, m *flow.Meta) error {
	if o.KeepLeft && (m.NullKey || o.Keys.IsNull(k)) {
		return sendJoined(o.Node, &o.Joiner, o.emit, k, v, serde.Optional[R]{}, m)
	}
	if _, ok, err := o.EncodeKey(k, m); !ok {
		return err
	}
	if o.closing.Late(m, m.Time) {
		operator.SetAsideLate(o.Node, m, m.Time+o.closing.Grace)
		return nil
	}
	if m.Time < o.complete {
		// It need not wait, unless others do: they may be earlier records of its key.
		if empty, err := o.waiting.Empty(); err != nil {
			return o.Check(m, err)
		} else if empty {
			return o.join(k, v, m)
		}
	}
	return o.waiting.Add(k, v, m)
}

func (o *asOf[K, V, R, Out]) join(k K, v V, m *flow.Meta) error {
	key, ok, err := o.EncodeKey(k, m)
	if !ok {
		return err
	}
	if m.Time >= o.complete {
		o.Node.Count(flow.LookupsOffLog)
	}
	to := string(o.locate(key, m.Time+1))
	var found serde.Optional[R]
	// tombstone is the key of an untimed delete, which counts unless the version below it came later.
	var tombstone string
	for row, err := range o.versions.Scan(to[:len(to)-8], to, true) {
		if err == nil {
			err = o.versions.Load(row)
		}
		switch {
		case err != nil:
			return o.Check(m, err)
		case state.TimeAt(row.Key(), len(to)) > m.Time+o.disorder:
			continue
		case !row.Value.Valid && o.untimedDeletes:
			tombstone = cmp.Or(tombstone, row.Key())
			continue
		case tombstone == "" || follows(row.Key(), tombstone):
			found = row.Value
		}
		break
	}
	return sendJoined(o.Node, &o.Joiner, o.emit, k, v, found, m)
}

func (o *asOf[K, V, R, Out]) advance(int64) (out int64, done bool, err error) {
	stream, table := o.Node.Inputs[0], o.Node.Inputs[1]
	closed := o.closing.Advance(stream.Watermark)
	o.complete = max(o.complete, eventtime.Back(table.LogWatermark, o.tableLag+o.disorder))
	known := eventtime.Back(table.Watermark, o.tableLag)
	until := eventtime.Back(known, o.disorder)
	if table.Idle {
		until = eventtime.End
	}
	next, err := o.waiting.Release(until, o.join)
	if out = min(stream.Watermark, next); err != nil || next < until {
		return out, false, err
	}
	// No lookup will ask for a time before this, and no version will come for one.
	done, err = operator.Drain(o.Node, o.prunable, min(next, closed, eventtime.Back(known, o.closing.Grace)), o.prune)
	return out, done, err
}

// prune removes the versions that one hides from every lookup to come, and that one too if it
// is a delete that no other follows.
//
// It goes back only as far as the version pruned before, which has removed all that were older.
// Going further would walk over deleted rows, which the backend still has for a while.
func (o *asOf[K, V, R, Out]) prune(origin int64, rowKey string) error {
	version, _, err := operator.LookUp(o.versions, []byte(rowKey))
	if err != nil || !version.Valid {
		return err
	}
	prefix := rowKey[:len(rowKey)-versionSuffix]
	// An untimed delete hides none of the versions just below it that came later.
	outlived, hiding := false, version.Value.Valid || !o.untimedDeletes
	for row, err := range o.versions.Scan(prefix, rowKey, true) {
		if err != nil {
			return err
		}
		if hiding = hiding || !follows(row.Key(), rowKey); !hiding {
			outlived = true
			continue
		}
		if o.versions.Delete(row.Key()); state.TimeAt(row.Key(), len(prefix)+8) <= origin {
			break
		}
	}
	if version.Value.Valid {
		return nil
	}
	_, followed, err := operator.FirstKey(o.versions, "", rowKey+"\x00", state.After(prefix), false)
	if err == nil && (outlived || !followed) {
		o.versions.Delete(rowKey)
	}
	return err
}
