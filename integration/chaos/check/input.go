package check

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/integration/chaos/spec"
)

// event is a record of the input. A tombstone has the id [spec.None].
type event struct {
	spec.Event
	// origin is the higher of its time and its partition's watermark.
	origin int64
	// position is its topic, partition and offset.
	position string
}

// late is the rule of every step but tumbling windows.
func (e event) late(grace int64) bool { return e.origin > e.Millis+grace }

// stream is a topic's events, with each partition's in order.
type stream struct {
	events []event
	// watermark is the furthest that any step can have come. Behind a repartition that is the lowest of the
	// partitions' watermarks, and otherwise the highest. A finished run leaves them equal, but for an idle one.
	watermark int64
}

var delays = map[string]int64{spec.Orders: delay, spec.Payments: delay, spec.Rates: delay}

func parse(topic string, records []*kgo.Record) (s stream, _ error) {
	marks := make([]int64, spec.Partitions)
	for _, r := range records {
		e := event{position: fmt.Sprintf("%s/%d@%d", topic, r.Partition, r.Offset)}
		if r.Value == nil {
			e.ID, e.Account, e.Millis = spec.None, string(r.Key), r.Timestamp.UnixMilli()
		} else if err := json.Unmarshal(r.Value, &e.Event); err != nil {
			return s, fmt.Errorf("input %s: %w", e.position, err)
		}
		if more := int(r.Partition) + 1 - len(marks); more > 0 {
			marks = slices.Concat(marks, make([]int64, more))
		}
		marks[r.Partition] = max(marks[r.Partition], e.Millis-delays[topic])
		e.origin = max(e.Millis, marks[r.Partition])
		s.events = append(s.events, e)
	}
	if s.watermark = slices.Max(marks); topic == spec.Orders {
		s.watermark = slices.Min(marks)
	}
	if len(marks) > spec.Partitions && (topic == spec.Customers || topic == spec.Plans) {
		byTime(s.events) // a key's rows may be in several partitions
	}
	return s, nil
}

// byAccount keeps each account's events in their order.
func byAccount(events []event) map[string][]event {
	groups := map[string][]event{}
	for _, e := range events {
		groups[e.Account] = append(groups[e.Account], e)
	}
	return groups
}

// rows returns what a table holds in the end.
func (s stream) rows() map[string]event {
	rows := map[string]event{}
	for _, e := range s.events {
		if rows[e.Account] = e; e.ID == spec.None {
			delete(rows, e.Account)
		}
	}
	return rows
}
