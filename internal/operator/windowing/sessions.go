package windowing

import (
	"errors"
	"slices"

	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
)

// Two sections find the sessions that a record touches. A record that is in order can touch only its
// key's newest, which takes no scan.
const (
	// tagNewestSession is followed by a key. The row's time is the last instant of the key's newest
	// session, and its value is the first.
	tagNewestSession = storespec.TagNewestSession
	// tagOlderSession is followed by a sized key and the first instant of any other. The value is its last.
	tagOlderSession = storespec.TagOlderSession
)

// sessions is windows that grow with their records and merge.
type sessions[K, V, A any] struct {
	windower[K, V, A]
	sessionIndex
}

func newSessions[K, V, A any](base windower[K, V, A]) (flow.Emit[K, V], func([]wire.Record), error) {
	o := &sessions[K, V, A]{windower: base, sessionIndex: sessionIndex{gap: base.out.spec.Size}}
	o.out.beforeRemove = o.forget
	var errs [2]error
	o.newest, errs[0] = state.NewSection(o.out.Store, tagNewestSession, operator.Instant{})
	o.older, errs[1] = state.NewSection(o.out.Store, tagOlderSession, operator.Instant{})
	return o.add, operator.ForeseeKeys(o.newest, tagNewestSession), errors.Join(errs[:]...)
}

func (o *sessions[K, V, A]) add(k K, v V, m *flow.Meta) error {
	key, ok, err := o.admit(k, v, m)
	if !ok {
		return err
	}
	return o.out.Check(m, o.merge(key, v, m))
}

// merge makes one session of the record and all that it touches. Those are open:
// the record is not late, and their last instants are within the gap of it.
func (o *sessions[K, V, A]) merge(key []byte, v V, m *flow.Meta) error {
	merged, touched, err := o.place(key, m.Time)
	if err != nil {
		return err
	}
	row, err := o.out.edit(key, merged)
	if err != nil {
		return err
	}
	for _, s := range touched {
		if s == merged {
			break
		}
		old, err := o.out.edit(key, s)
		if err == nil {
			err = o.fold.MergeTo(o.out.rows, row, old.Value)
		}
		if err != nil {
			return err
		}
		o.out.rows.Delete(old.Key())
	}
	return o.fold.AddTo(o.out.rows, row, v, m)
}

// sessionIndex knows each key's sessions.
type sessionIndex struct {
	gap           int64
	newest, older *state.Section[int64]
	indexKey      []byte
	// touched has room for all that one record can touch, as sessions are more than the gap apart.
	touched [2]span.Span
}

func (x *sessionIndex) newestKey(key []byte) []byte {
	x.indexKey = append(append(x.indexKey[:0], tagNewestSession...), key...)
	return x.indexKey
}

func (x *sessionIndex) olderKey(key []byte, first int64) []byte {
	x.indexKey = state.AppendTime(state.AppendSized(append(x.indexKey[:0], tagOlderSession...), key), first)
	return x.indexKey
}

// place enters a record at t. It returns its session, and those that this replaces, oldest first.
func (x *sessionIndex) place(key []byte, t int64) (merged span.Span, touched []span.Span, err error) {
	row, err := x.newest.Edit(x.newestKey(key))
	if err != nil {
		return merged, nil, err
	}
	newest, touched := span.Span{First: row.Value, Last: row.Time}, x.touched[:0]
	if row.Live() && t < newest.First {
		if touched, err = x.takeOlder(touched, key, t); err != nil {
			return merged, nil, err
		}
	}
	switch {
	case !row.Live():
	case t > newest.Last+x.gap:
		x.older.Put(x.olderKey(key, newest.First), 0, newest.Last)
	case t >= newest.First-x.gap:
		touched = append(touched, newest)
	}
	merged = span.Span{First: t, Last: t}
	for _, s := range touched {
		merged = span.Span{First: min(merged.First, s.First), Last: max(merged.Last, s.Last)}
	}
	if row.Live() && merged.Last < newest.First {
		x.older.Put(x.olderKey(key, merged.First), 0, merged.Last)
	} else {
		row.Value, row.Time = merged.First, merged.Last
		x.newest.Create(row)
	}
	return merged, touched, nil
}

// takeOlder moves the key's older sessions that are within the gap of t to dst, oldest first.
func (x *sessionIndex) takeOlder(dst []span.Span, key []byte, t int64) ([]span.Span, error) {
	to := string(x.olderKey(key, t+x.gap+1))
	at := len(to) - 8
	for row, err := range x.older.Scan(to[:at], to, true) {
		if err == nil {
			err = x.older.Load(row)
		}
		if err != nil {
			return nil, err
		}
		s := span.Span{First: state.TimeAt(row.Key(), at), Last: row.Value}
		if s.Last < t-x.gap {
			break
		}
		x.older.Delete(row.Key())
		if dst = append(dst, s); s.First <= t {
			break
		}
	}
	slices.Reverse(dst)
	return dst, nil
}

// forget removes a session. They go oldest first, so a key's newest is its last.
func (x *sessionIndex) forget(key string, s span.Span) (done bool, err error) {
	row, err := x.newest.Find(x.newestKey([]byte(key)))
	if row != nil && row.Time == s.Last {
		x.newest.Delete(row.Key())
	} else {
		x.older.Delete(string(x.olderKey([]byte(key), s.First)))
	}
	return err == nil, err
}
