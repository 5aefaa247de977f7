package op

import (
	"encoding/binary"
	"errors"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/span"
	"github.com/kappa/kappa/internal/state"
)

// tagSession is followed by a sized key and a session's first instant. The value
// is its last. It finds the sessions that a record touches.
const tagSession = "s"

// sessions is windows that grow with their records and merge.
type sessions[K, V, A any] struct {
	windower[K, V, A]
	index    *state.Section[int64]
	indexKey []byte
}

func newSessions[K, V, A any](base windower[K, V, A]) (core.Emit[K, V], error) {
	o := &sessions[K, V, A]{windower: base}
	o.beforeRemove = func(key string, s span.Span) (bool, error) {
		o.index.Delete(string(o.locate([]byte(key), s.First)))
		return true, nil
	}
	var err error
	o.index, err = state.NewSection(o.store, tagSession, instant{})
	return o.add, err
}

func (o *sessions[K, V, A]) locate(key []byte, first int64) []byte {
	o.indexKey = core.AppendTime(core.AppendSized(append(o.indexKey[:0], tagSession...), key), first)
	return o.indexKey
}

func (o *sessions[K, V, A]) add(k K, v V, m *core.Meta) error {
	key, ok, err := o.admit(k, v, m)
	if !ok {
		return err
	}
	return o.check(m, o.merge(key, v, m.Time))
}

// merge makes one session of the record and all that it touches. Those are open:
// the record is not late, and their last instants are within the gap of it.
func (o *sessions[K, V, A]) merge(key []byte, v V, t int64) error {
	var buffer [2]span.Span
	touched, err := o.near(buffer[:0], key, t)
	if err != nil {
		return err
	}
	merged := span.Span{First: t, Last: t}
	for _, s := range touched {
		merged = span.Span{First: min(merged.First, s.First), Last: max(merged.Last, s.Last)}
	}
	row, err := o.edit(key, merged)
	if err != nil {
		return err
	}
	if !row.Live() {
		for _, s := range touched {
			old, err := o.edit(key, s)
			if err == nil {
				err = o.fold.merge(o.rows, row, old.Value)
			}
			if err != nil {
				return err
			}
			o.rows.Delete(old.Key())
			if s.First != merged.First {
				o.index.Delete(string(o.locate(key, s.First)))
			}
		}
		o.index.Put(o.locate(key, merged.First), 0, merged.Last)
	}
	return o.fold.add(o.rows, row, v)
}

// near appends, oldest first, the key's sessions within the gap of t. Sessions are
// more than the gap apart, so there are at most two.
func (o *sessions[K, V, A]) near(dst []span.Span, key []byte, t int64) ([]span.Span, error) {
	to := string(o.locate(key, t+o.spec.Size+1))
	at := len(to) - 8
	for row, err := range o.index.Scan(to[:at], to, true) {
		if err == nil {
			err = o.index.Load(row)
		}
		if err != nil {
			return nil, err
		}
		if row.Value < t-o.spec.Size {
			break
		}
		s := span.Span{First: core.TimeAt(row.Key(), at), Last: row.Value}
		if dst = append(dst, s); len(dst) == 2 {
			dst[0], dst[1] = dst[1], dst[0]
			break
		}
		if s.First <= t {
			break
		}
	}
	return dst, nil
}

// instant is the codec of a time.
type instant struct{}

func (instant) Append(dst []byte, t int64) ([]byte, error) { return binary.AppendVarint(dst, t), nil }

func (instant) Decode(src []byte) (int64, error) {
	t, n := binary.Varint(src)
	if n <= 0 || n != len(src) {
		return 0, errors.New("the row is not a time")
	}
	return t, nil
}
