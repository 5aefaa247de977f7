package op

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// tagWaiting is followed by a record's time, its source's topic, partition and
// offset, its sized key, and a number that tells apart records alike in all that.
// The value is fields: whether it has a key, the value, and the headers.
const tagWaiting = "o"

// Order releases a stream's records by event time, then by source position. It also
// returns the late records.
func Order[K, V any](in *plan.Stream[K, V], name string, grace int64, fault error) (ordered, late *plan.Stream[K, V]) {
	in = ByKey(in, name)
	n := in.Next("order")
	n.Name, n.Timed = name, true
	n.Fault(fault)
	n.AddStore(name, "records in order")
	RequireKeys(n, in)
	RequireValues(n, in)
	ordered, late = lateStream(in, n), lateStream(in, n)
	ordered.Ordered, ordered.Lag = true, 0
	n.Wire = func(w *plan.Wiring) (err error) {
		o := &order[K, V]{
			keyed: newKeyed(w.Node, name, in.Keys), grace: grace, lag: in.Lag, watermark: core.Unknown,
			emit: ordered.Port.Emit(w), late: lateExit[K, V]{w.Node, late.Port.Emit(w)},
		}
		o.values = core.NewCodec(w.Node, in.Values, o.changelog, false)
		w.Node.Advance = o.advance
		in.Port.Attach(w, o.add)
		o.queue, err = core.NewQueue(o.store, tagWaiting, core.Text{})
		return err
	}
	return ordered, late
}

type order[K, V any] struct {
	keyed[K]
	values     *core.Codec[V]
	queue      *core.Queue[string]
	grace, lag int64
	watermark  int64
	emit       core.Emit[K, V]
	late       lateExit[K, V]

	// last is the key of the row that was added last.
	last, rest, value []byte
	meta              core.Meta
}

const sourceSize = 16

func (o *order[K, V]) add(k K, v V, m *core.Meta) error {
	if deadline := m.Time + o.grace; isLate(m, deadline, core.Back(o.watermark, o.lag)) {
		return o.late.send(k, v, m, deadline)
	}
	if err := o.encodeRecord(k, v, m); err != nil {
		return o.node.Reject(m, err)
	}
	key := o.queue.Key(m.Time, o.rest)
	stem := len(key) - 4
	var number uint32
	if len(o.last) == len(key) && bytes.Equal(o.last[:stem], key[:stem]) {
		number = binary.BigEndian.Uint32(o.last[stem:])
	}
	for taken := true; taken; number++ {
		binary.BigEndian.PutUint32(key[stem:], number)
		row, err := o.queue.Rows.Find(key)
		if err != nil {
			return o.check(m, err)
		}
		taken = row != nil
	}
	if err := o.queue.Rows.PutBytes(key, m.Time, o.value); err != nil {
		return o.node.Reject(m, err)
	}
	o.queue.Added(key)
	o.last = append(o.last[:0], key...)
	return nil
}

func (o *order[K, V]) encodeRecord(k K, v V, m *core.Meta) (err error) {
	o.scratch, o.value = o.scratch[:0], append(o.value[:0], 0)
	if !m.NullKey && !o.keys.IsNull(k) {
		if o.scratch, err = core.AppendKey(o.keys, o.scratch, k); err != nil {
			return err
		}
		o.value[0] = 1
	}
	o.rest = binary.BigEndian.AppendUint32(o.rest[:0], m.Source.Topic)
	o.rest = binary.BigEndian.AppendUint32(o.rest, uint32(m.Source.Partition))
	o.rest = binary.BigEndian.AppendUint64(o.rest, uint64(m.Source.Offset))
	o.rest = append(core.AppendSized(o.rest, o.scratch), 0, 0, 0, 0)
	if o.value, err = appendValue(o.value, o.values, v, true); err != nil {
		return fmt.Errorf("encoding the value: %w", err)
	}
	for _, h := range m.Headers {
		if o.value = appendField(o.value, h.Key); h.Value == nil {
			o.value = append(o.value, 0)
		} else {
			o.value = appendField(o.value, h.Value)
		}
	}
	return nil
}

func (o *order[K, V]) advance(watermark int64) (out int64, done bool, err error) {
	o.watermark = max(o.watermark, watermark)
	out = core.Back(o.watermark, o.grace+o.lag)
	for {
		next, err := o.queue.Next()
		if err != nil || next >= out {
			return out, true, err
		}
		if o.node.Task.Full() {
			return next, false, nil
		}
		head, _ := o.queue.Head() // known since Next
		if err := o.release(head); err != nil {
			return 0, false, err
		}
	}
}

func (o *order[K, V]) release(row *state.Row[string]) error {
	stored, err := o.queue.Rows.Bytes(row)
	if err != nil {
		return err
	}
	t, rest := o.queue.Pop()
	source := []byte(rest[:sourceSize])
	o.meta = core.At(t)
	o.meta.Source = core.Position{
		Topic: binary.BigEndian.Uint32(source), Partition: int32(binary.BigEndian.Uint32(source[4:])), Offset: int64(binary.BigEndian.Uint64(source[8:])),
	}
	f := fields{rest: stored}
	o.meta.NullKey = f.number() == 0
	v, _ := readValue(&f, o.values)
	for len(f.rest) > 0 {
		o.meta.Headers = append(o.meta.Headers, serde.Header{Key: string(f.bytes()), Value: f.bytes()})
	}
	k, _ := o.keys.Null()
	if err = f.err; err == nil && !o.meta.NullKey {
		k, err = o.decode(rest[sourceSize+2 : len(rest)-4])
	}
	if err != nil {
		return o.check(&o.meta, err)
	}
	return o.emit(k, v, &o.meta)
}
