package topicio

import (
	"fmt"
	"time"
	"unsafe"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/intake"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/serde"
)

// Source reads one of the user's topics as a stream.
func Source[K, V any](g *plan.Graph, topic plan.Topic[K, V], start plan.Start) *plan.Stream[K, V] {
	n := g.Add("source")
	n.Name, n.Source = topic.Name, &plan.Source{Topic: topic.Name, Timing: topic.Timing, Start: start, SkipLost: topic.SkipLost}
	n.Source.Partitioner, n.Source.Keys = topic.Partitioner, []storespec.Named{topic.Keys}
	n.Source.UntimedNulls = topic.EventTime != nil && !topic.ProcessingTime && operator.NullsOf(topic.Values).Aware == nil
	n.Source.ProcessingTime, n.Source.Extracted = topic.ProcessingTime, topic.EventTime != nil
	n.Fault(topic.Check())
	if topic.ProcessingTime {
		// The wall clock takes over as soon as a partition has nothing to read.
		n.Source.Timing, n.Caveat = plan.Timing{Idle: 100, WallClock: true, DelayStated: true}, "it uses processing time"
	} else if topic.WallClock && topic.Idle == 0 {
		n.Faultf("the wall clock acts only on idle partitions, and the idle timeout is 0; give one, or drop WithWallClock")
	}
	out := &plan.Stream[K, V]{Port: &plan.Port[K, V]{Node: n}, Keys: topic.Keys, Values: topic.Values, Partitioner: topic.Partitioner}
	if !n.Source.DelayStated {
		out.Disorder = plan.Disorder
	}
	n.Wire = func(w *plan.Wiring) error {
		w.NewReader = func(in plan.Input) (_ plan.Reader, err error) {
			if in.Forward {
				return newForwardReader(w, out, in.Topic), nil
			}
			r := &topicReader[K, V]{decoder: newDecoder(w, out, in.Topic, false, topic.EventTime != nil), topic: topic, table: n.Source.Table}
			r.intake = intake.New(in.Topic, topic.Keys, topic.Values)
			if w.Sub.Forwards(n) {
				r.forwarder, err = newForwarder[K](w, topic.Keys)
				r.callsUser = r.callsUser || r.forwarder.canonical != nil || r.forwarder.placement.CallsUser()
			}
			return r, err
		}
		return nil
	}
	return out
}

// decoder is the part of reading that every topic has in common.
type decoder[K, V any] struct {
	node   *flow.Node
	keys   *flow.Codec[K]
	values *flow.Codec[V]
	emit   flow.Emit[K, V]
	key    K
	value  V
	// skip says that decoding a value could not fail, and that nothing would look at it.
	skip bool
	// borrowed says that a key is a string, which need not be copied.
	borrowed bool
	// joint says that a small key and value can share an allocation.
	joint bool
	// callsUser says that decoding may run the user's code. Only then is it worth showing that the node is running.
	callsUser bool
	foresee   func([]wire.Record)
}

// newDecoder reads a topic. timed says that event times are taken from the values.
func newDecoder[K, V any](w *plan.Wiring, out *plan.Stream[K, V], topic string, internal, timed bool) decoder[K, V] {
	d := decoder[K, V]{
		node: w.Node, emit: out.Port.Tail(w),
		keys: flow.NewCodec(w.Node, out.Keys, "", true).Aim(topic, internal), values: flow.NewCodec(w.Node, out.Values, "", false).Aim(topic, internal),
	}
	traits := w.Traits(out.Port)
	d.skip, d.foresee = d.values.Plain() && traits.Blind && !timed, traits.Foresee
	d.borrowed = traits.Forgetful && any(out.Keys) == serde.String()
	d.callsUser = !d.keys.Plain() || !d.values.Plain() || timed
	d.joint = d.keys.Plain() && d.values.Plain() && !d.skip && !d.borrowed
	return d
}

func (d *decoder[K, V]) decode(key, value []byte, m *flow.Meta) (err error) {
	if d.callsUser {
		d.node.Enter()
		d.keys.Context.Headers, d.values.Context.Headers = m.Headers, m.Headers
	}
	if d.joint && key != nil && value != nil && len(key)+len(value) <= maxJoint {
		both := make([]byte, len(key)+len(value))
		n := copy(both, value)
		copy(both[n:], key)
		m.NullKey = false
		adopt(&d.value, both[:n:n])
		adopt(&d.key, both[n:])
		return nil
	}
	switch {
	case value == nil:
		var hasNull bool
		d.value, hasNull = d.values.Null()
		m.NullValue = !hasNull
	case !d.skip:
		if d.value, err = d.values.Decode(value); err != nil {
			return fmt.Errorf("decoding the value: %w", err)
		}
	}
	if m.NullKey = key == nil; m.NullKey {
		d.key, _ = d.keys.Null()
	} else if d.borrowed {
		adopt(&d.key, key)
	} else if d.key, err = d.keys.Decode(key); err != nil {
		return fmt.Errorf("decoding the key: %w", err)
	}
	return nil
}

// maxJoint bounds what a key or a value that is kept can keep alive of the other.
const maxJoint = 256

// adopt is what a plain serde's Decode does, without the copy.
func adopt[T any](to *T, b []byte) {
	switch to := any(to).(type) {
	case *string:
		*to = unsafe.String(unsafe.SliceData(b), len(b))
	case *[]byte:
		*to = b
	}
}

func (d *decoder[K, V]) Deliver(m *flow.Meta) error { return d.emit(d.key, d.value, m) }

func (d *decoder[K, V]) Foresee(records []wire.Record) {
	if len(records) == 0 {
		// Every partition would otherwise keep its last record, however large.
		d.key, d.value = *new(K), *new(V)
	}
	d.foresee(records)
}

// topicReader reads a user's topic, and gives each record its event time.
type topicReader[K, V any] struct {
	decoder[K, V]
	topic plan.Topic[K, V]
	table bool
	// intake is nil for most serdes.
	intake *intake.Intake
	// forwarder is nil if nothing needs the records by key.
	forwarder *forwarder[K]
	// clamped says that the decoded record's time was lowered.
	clamped bool
}

// Deliver does the counting, since a commit may come between it and Decode.
func (r *topicReader[K, V]) Deliver(m *flow.Meta) error {
	if r.clamped {
		r.node.Count(flow.Clamped)
	}
	return r.emit(r.key, r.value, m)
}

// Forward implements plan.Forwarder.
func (r *topicReader[K, V]) Forward(rec *wire.Record, m *flow.Meta) error {
	if r.clamped {
		r.node.Count(flow.Clamped)
	}
	return r.forwarder.send(rec, m)
}

// TaskAmong implements plan.Forwarder.
func (r *topicReader[K, V]) TaskAmong(rec *wire.Record, tasks int32) (int32, error) {
	other := *r.forwarder
	other.hashed = nil
	err := other.place(rec.Key, r.key, tasks)
	return other.home, err
}

func (r *topicReader[K, V]) Decode(rec *wire.Record, m *flow.Meta) (err error) {
	for attempt := 0; r.intake != nil; attempt++ {
		r.node.Enter()
		if err = r.intake.Apply(rec); err == nil {
			m.Headers = rec.Headers
			break
		}
		if err = flow.Retry(r.node, attempt, err); err != nil {
			return err
		}
	}
	given := rec.Time
	if len(rec.Headers) > 0 {
		restored := *rec
		restored.RestoreTime()
		given, m.Headers = restored.Time, restored.Headers
	}
	if m.ToPlace && r.topic.EventTime == nil && r.forwarder.keeps(rec.Key) {
		m.Time = min(max(given, 0), r.node.Task.Now())
		return nil
	}
	if err := r.decode(rec.Key, rec.Value, m); err != nil {
		return err
	}
	r.clamped, m.Written = false, given
	if f := r.forwarder; f != nil && f.tasks > 1 {
		if err := f.place(rec.Key, r.key, f.tasks); err != nil {
			return err
		}
		m.Misplaced = f.home != f.task && f.home >= 0
	}
	m.Time, err = r.eventTime(rec, given, m.NullValue)
	return err
}

// eventTime returns a record's. given is its timestamp, or the time that a header has in its place.
func (r *topicReader[K, V]) eventTime(rec *wire.Record, given int64, nullValue bool) (t int64, err error) {
	now := r.node.Task.Now()
	switch {
	case r.topic.ProcessingTime:
		return now, nil
	case nullValue:
		// It moves no watermark, so any time will do.
		return min(max(given, 0), eventtime.Max), nil
	case r.topic.EventTime != nil && (rec.Value != nil || !r.table):
		if t, err = r.extract(); err != nil {
			return 0, err
		}
	case given < 0:
		return 0, fmt.Errorf("the record has no timestamp (%d); fix its producer, or give the topic WithEventTime", given)
	case given != rec.Time && given <= eventtime.Max:
		// It is the result of a window that was closed ahead of the clock, or an old one.
		return given, nil
	default:
		t = given
	}
	// The Kafka timestamp is in the log, so a replay judges as live did.
	limit := now
	if rec.Time >= 0 {
		limit = min(now, rec.Time)
	}
	switch {
	case t-limit <= r.topic.MaxAhead && t <= eventtime.Max:
		return t, nil
	case r.topic.ClampAhead:
		r.clamped = true
		return limit, nil
	default:
		return 0, fmt.Errorf("the event time %s is more than %s past %s, when the record was written, so its windows would not close for as long; fix its producer, or see Topic.WithFutureLimit",
			operator.FormatTime(t), time.Duration(r.topic.MaxAhead)*time.Millisecond, operator.FormatTime(limit))
	}
}

func (r *topicReader[K, V]) extract() (_ int64, err error) {
	defer usercode.Recover(&err)
	return eventtime.Millis("the event time", r.topic.EventTime(r.value))
}
