// Package consume has what the readers of a user's topic outside a topology share: sinks, and sources that copy from Kafka.
package consume

import (
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/intake"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// Decoder reads the records of one topic.
type Decoder[K, V any] struct {
	topic  plan.Topic[K, V]
	name   string
	intake *intake.Intake
}

// NewDecoder returns the decoder of a topic that has the given name in Kafka.
func NewDecoder[K, V any](topic plan.Topic[K, V], name string) *Decoder[K, V] {
	return &Decoder[K, V]{topic, name, intake.New(name, topic.Keys, topic.Values)}
}

// Decode gives the record its event time. It may alter raw, whose value is afterwards nil if the record is a tombstone.
func (d *Decoder[K, V]) Decode(raw *wire.Record) (record processor.Record[K, V], err error) {
	defer usercode.Recover(&err)
	if err := d.intake.Apply(raw); err != nil {
		return record, err
	}
	topic, millis := &d.topic, raw.Time
	if record.NullKey, record.Headers = raw.Key == nil, raw.Headers; raw.Key != nil {
		if record.Key, err = topic.Keys.Decode(&serde.Context{Topic: d.name, IsKey: true, Headers: raw.Headers}, raw.Key); err != nil {
			return record, fmt.Errorf("decoding the key: %w", err)
		}
	}
	if raw.Value != nil {
		if record.Value, err = topic.Values.Decode(&serde.Context{Topic: d.name, Headers: raw.Headers}, raw.Value); err != nil {
			return record, fmt.Errorf("decoding the value: %w", err)
		}
	} else if nulls, ok := topic.Values.(serde.NullAware[V]); ok {
		record.Value = nulls.Null()
	}
	if raw.Value != nil && topic.EventTime != nil {
		millis, err = eventtime.Millis("the event time", topic.EventTime(record.Value))
	} else if millis < 0 {
		err = errors.New("the record has no timestamp; fix its producer, or give the topic WithEventTime")
	}
	record.Time = eventtime.Time(millis)
	return record, err
}
