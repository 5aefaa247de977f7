package outbox

import (
	"slices"
	"strconv"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/serde"
)

// stamp is the memory of the last record that was given an event time's header.
type stamp struct {
	headers []serde.Header
	digits  [20]byte
}

// Keeps reports whether the topic would take a record with the given timestamp now, leave the
// timestamp as it is, and keep the record for long enough. Brokers refuse timestamps in the future.
func (i *Info) Keeps(time, now int64) bool {
	return time == now || time < now && !i.AppendTime && !i.tooOld(time, now)
}

func (i *Info) tooOld(time, now int64) bool { return i.MaxAge > 0 && now-time > i.MaxAge }

// Stamp takes r's Time for its event time. Unless the topic keeps that, r gets now in its place,
// and a [wire.EventTimeHeader] that is valid until the outbox's next stamp. Such a header that r
// came with is dropped either way. Stamp reports whether the event time was too old for the topic.
func (t *Topic) Stamp(r *wire.Record, now int64) (old bool) {
	if len(r.Headers) > 0 {
		r.Headers = wire.WithoutEventTime(r.Headers)
	}
	if t.Keeps(r.Time, now) {
		return false
	}
	s := &t.box.stamp
	s.headers = append(append(s.headers[:0], r.Headers...), serde.Header{Key: wire.EventTimeHeader, Value: strconv.AppendInt(s.digits[:0], r.Time, 10)})
	old = t.tooOld(r.Time, now)
	r.Headers, r.Time = s.headers, now
	return old
}

// widestStamp is the most that stamping adds to a record.
var widestStamp = serde.Header{Key: wire.EventTimeHeader, Value: strconv.AppendInt(nil, eventtime.Max, 10)}

// Check refuses a record that the named topic would, however it is stamped.
func (i *Info) Check(name string, r wire.Record) error {
	if r.Key == nil && i.Compacted {
		return keyless(name)
	}
	if r.Size()+(&wire.Record{Headers: []serde.Header{widestStamp}}).Size() <= i.Room() {
		return nil
	}
	r.Headers = append(slices.Clip(r.Headers), widestStamp)
	_, err := i.Alone(name, &r)
	return err
}
