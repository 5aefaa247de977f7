package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/outbox"
	engine "github.com/kappa/kappa/internal/kafka/txn"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/produce"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

var (
	errOver    = errors.New("the transaction is over; use it only inside the function that Do has given it to")
	errNoGroup = errors.New("txn.Config.Group is empty; name the consumer group whose offsets these are")
)

// Transaction gathers records and offsets for [Producer.Do]. One goroutine uses it.
type Transaction struct {
	producer *Producer
	box      *outbox.Outbox
	offsets  map[wire.Partition]wire.Offset
	member   member
	// err is its first failure, after which it is never sent.
	err error
}

// Send adds records for a topic, which must exist. They are encoded, placed and stamped as by kappa.Producer.
func Send[K, V any](t *Transaction, topic topology.Topic[K, V], records ...processor.Record[K, V]) error {
	return add(t, produce.Records[K, V]{Topic: plan.TopicOf[K, V](hidden.Get(topic)), Records: records})
}

// SendTo is [Send] for records that go to one partition, whatever their keys.
func SendTo[K, V any](t *Transaction, topic topology.Topic[K, V], partition int32, records ...processor.Record[K, V]) error {
	return add(t, produce.Records[K, V]{Topic: plan.TopicOf[K, V](hidden.Get(topic)), Records: records, Partition: serde.Some(partition)})
}

// Delete adds a tombstone, a record with a null value, for each key.
func Delete[K, V any](t *Transaction, topic topology.Topic[K, V], keys ...K) error {
	return add(t, produce.Tombstones(plan.TopicOf[K, V](hidden.Get(topic)), keys))
}

func add[K, V any](t *Transaction, records produce.Records[K, V]) error {
	if t.err = cmp.Or(t.err, records.Topic.Check()); t.err == nil {
		t.err = records.AddTo(t.box, &t.producer.keyless)
	}
	return t.err
}

// SetOffset has Config.Group go on from next in a partition. That is one more than the offset of the last
// record that has been handled.
func (t *Transaction) SetOffset(topic string, partition int32, next int64) error {
	switch {
	case t.err != nil:
	case t.producer.group == "":
		t.err = errNoGroup
	case partition < 0 || next < 0:
		t.err = fmt.Errorf("offset %d of topic %s, partition %d: neither number may be negative", next, topic, partition)
	default:
		t.offsets[wire.Partition{Topic: topic, Index: partition}] = wire.Offset{Next: next}
	}
	return t.err
}

// AsMember commits the offsets as a member of the group, by the id and generation that its consumer has
// been given. The transaction then fails if the group has rebalanced, so that a consumer which has lost
// its partitions writes nothing. Without it only Config.ID fences, which suits a consumer of fixed partitions.
//
// The group is asked only once the records are written. So a member of a later generation that reads a
// partition to its high watermark meets every record that an earlier one could still commit.
func (t *Transaction) AsMember(id string, generation int32) {
	t.member.identity = engine.Identity{MemberID: id, Generation: generation}
}

// member is a lease that lasts for one generation.
type member struct {
	identity engine.Identity
	asked    bool
}

func (m *member) Identity(context.Context, int32) (engine.Identity, error) {
	if m.asked {
		return m.identity, errors.New("the group has rebalanced, so the partitions may be another member's")
	}
	m.asked = true
	return m.identity, nil
}
