package join

import (
	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// sourceIn returns the part of a row's key that starts with its source.
func sourceIn(rowKey string) string {
	return rowKey[len(rowKey)-operator.SourceSize-operator.SerialSize:]
}

// arrive stores a record and pairs it. Its cost is that of its matches: the other side's rows
// are in order of time within each key.
func arrive[K, V, W any](o *joinState[K], own *side[V], other *side[W], k K, v V, m *flow.Meta, send sender[K, V, W]) error {
	if own.kept && (m.NullKey || o.Keys.IsNull(k)) {
		return send(k, serde.Some(v), serde.Optional[W]{}, m, nil)
	}
	key, ok, err := o.EncodeKey(k, m)
	if !ok {
		return err
	}
	if o.closing.Late(m, m.Time) {
		operator.SetAsideLate(o.Node, m, m.Time+o.closing.Grace)
		return nil
	}
	if err := own.Encode(operator.Hold(v, m)); err != nil {
		return o.Node.Reject(m, err)
	}
	o.stem = operator.AppendSource(o.locate(own.tag, key, m.Time), m.Source)
	var rowKey []byte
	if taken, err := own.blocks.add(blockRecord{o.stem, own.Scratch}); err != nil {
		return o.Check(m, err)
	} else if !taken {
		if rowKey, err = own.giveRow(o.Node, &o.shared, o.queue, blockRecord{o.stem, own.Scratch}, m); rowKey == nil {
			return err
		}
	}
	matched := false
	if err := eachPartner(o, other, key, m, func(partner W, partnerMeta *flow.Meta) error {
		matched = true
		return send(k, serde.Some(v), serde.Some(partner), m, partnerMeta)
	}); err != nil || !matched {
		return err
	}
	return o.Check(m, own.markMatched(rowKey))
}

// giveRow is [holder.add] that also provides for the row's removal.
func (s *side[V]) giveRow(n *flow.Node, shared *operator.Expiries, queue *state.Queue[string], r blockRecord, m *flow.Meta) ([]byte, error) {
	rowKey, err := s.AddEncoded(n, r.stem, r.held, m)
	switch {
	case rowKey == nil || s.after == Forever.After:
	case s.kept:
		queue.Put(queue.Key(m.Time+s.after, rowKey), 0, "")
	default:
		shared.Add(queue, m.Time+s.after, rowKey)
	}
	return rowKey, err
}

// eachPartner pairs a record of the other side with those of s, in the order of their rows' keys.
func eachPartner[K, W any](o *joinState[K], s *side[W], key []byte, m *flow.Meta, pair func(W, *flow.Meta) error) (err error) {
	first, last := m.Time-s.after, m.Time+s.before
	from := o.locate(s.tag, key, first)
	group := from[:len(from)-8]
	if o.found, err = s.blocks.find(o.found[:0], group, first, last); err != nil {
		return o.Check(m, err)
	}
	defer clear(o.found)
	found := o.found
	pairFound := func(upTo string) error {
		for ; len(found) > 0 && string(found[0].stem) <= upTo; found = found[1:] {
			r, err := s.Decode(found[0].held)
			if err != nil {
				return o.Check(m, err)
			}
			o.partner = r.Meta(found[0].time(), string(found[0].stem[len(found[0].stem)-operator.SourceSize:]))
			if err := pair(r.Value, &o.partner); err != nil {
				return err
			}
		}
		return nil
	}
	if !s.Rows.Empty() {
		o.stem = state.AppendTime(append(from, group...), last+1)
		bounds, marked := string(o.stem), 0
		for row, err := range s.Rows.Scan(bounds[:len(from)], bounds[len(from):], false) {
			if err == nil {
				err = s.Rows.Load(row)
			}
			if err == nil && s.kept && !row.Value.Matched && marked <= maxMarked {
				var value []byte
				value, err = s.Rows.Bytes(row)
				if marked += markCost + len(row.Key()) + len(value); marked > maxMarked {
					o.matched.add(bounds[:len(group)], first, last, s.after)
				} else if err == nil {
					err = s.markMatched([]byte(row.Key()))
				}
			}
			if err != nil {
				return o.Check(m, err)
			}
			if err := pairFound(row.Key()); err != nil {
				return err
			}
			o.partner = row.Value.Meta(row.Time, sourceIn(row.Key()))
			if err := pair(row.Value.Value, &o.partner); err != nil {
				return err
			}
		}
	}
	return pairFound("\xff")
}

// shedBlocks removes the blocks that can be matched no more, now that no record before over can come.
func shedBlocks[K, V any](o *joinState[K], s *side[V], over int64) (done bool, err error) {
	moved := false
	done, err = s.blocks.shed(o.Node, eventtime.Back(over, s.after), func(r blockRecord) error {
		m := flow.At(r.time())
		_, err := s.giveRow(o.Node, &o.shared, o.queue, r, &m)
		moved = true
		return err
	})
	if moved {
		// This may be within a commit, after its Flush.
		o.shared.Close(o.queue)
	}
	return done, err
}

func (s *side[V]) markMatched(rowKey []byte) error {
	if !s.kept {
		return nil
	}
	row, err := s.Rows.Edit(rowKey)
	if err == nil {
		row.Value.Matched = true
	}
	return err
}

// expire removes a record that can be matched no more, and emits it if it never was.
func expire[K, V, W any](o *joinState[K], own *side[V], rowKey string, send sender[K, V, W]) error {
	if !own.kept {
		own.Rows.Delete(rowKey)
		return nil
	}
	r, t, err := operator.LookUp(own.Rows, []byte(rowKey))
	if err != nil {
		return err
	}
	if own.Rows.Delete(rowKey); r.Value.Matched {
		return nil
	}
	group := rowKey[:len(rowKey)-8-operator.SourceSize-operator.SerialSize]
	if matched, err := o.matched.covers(group, t); matched || err != nil {
		return err
	}
	k, err := o.DecodeKey(group[len(own.tag)+2:])
	if err != nil {
		return err
	}
	o.partner = r.Value.Meta(t, sourceIn(rowKey))
	return send(k, serde.Some(r.Value.Value), serde.Optional[W]{}, &o.partner, nil)
}
