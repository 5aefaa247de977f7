package task

import (
	"bytes"

	"github.com/kappa/kappa/internal/graph/envelope"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// handled is a record that a task is working on.
type handled struct {
	meta *flow.Meta
	// in and record are set for one that was read from a topic, and encode for any other.
	in     *Input
	record *wire.Record
	encode flow.Encode
}

// handling returns the record that m, which may be nil, has come of. There is none for a
// window's result, a timer's output or a table's change at a commit.
func (t *Task) handling(m *flow.Meta) *handled {
	switch r := t.recalled; {
	case m == nil:
		return t.current
	case m.Made:
		return nil
	case r != nil && r.Meta.Source == m.Source:
		return &handled{meta: r.Meta, encode: r.Encode}
	case t.current != nil && t.current.meta.Source == m.Source:
		return t.current
	}
	return nil
}

// original returns the record as it was read. Behind a repartition or out of a store, that is
// the key and value that were written there, and the event time.
func (h *handled) original() (r wire.Record, err error) {
	if h.in == nil {
		r = wire.Record{Headers: h.meta.Headers, Time: h.meta.Time}
		r.Key, r.Value, err = h.encode()
		return r, err
	}
	r = *h.record
	if h.in.spec.Writer == nil {
		r.RestoreTime()
		return r, nil
	}
	var m flow.Meta
	if value, err := envelope.Open(r.Value, &m); err == nil {
		if r.Value, r.Time = value, m.Time; h.in.spec.Forward {
			r.Time = m.Written
		}
	}
	return r, nil
}

// clone returns the record in memory that neither its input nor its store uses again.
func (h *handled) clone() *handled {
	meta := *h.meta
	if h.in == nil {
		key, value, err := h.encode()
		return &handled{meta: &meta, encode: func() ([]byte, []byte, error) { return key, value, err }}
	}
	record := *h.record
	record.Key, record.Value = bytes.Clone(record.Key), bytes.Clone(record.Value)
	return &handled{meta: &meta, in: h.in, record: &record}
}

func (e *environment) Recall(r *flow.Stored) (outer *flow.Stored) {
	outer, e.recalled = e.recalled, r
	return outer
}
