package ktable

import (
	"time"

	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/operator/table"
	"github.com/kappa/kappa/topology"
)

// From reads a topic as a table: each record sets its key's value, in the order of the log, and a
// null deletes the key. Records without a key are set aside. A null has no value to take an event
// time from, so it has its Kafka timestamp, and then moves no watermark.
//
// The table has a store, of the given name, only if something looks rows up in it or needs their old
// values. The store name-partitions decides between a key's records in several partitions, by their Kafka
// timestamps. A store that is added to a running application is filled from the topic. Lookups add
// the store name-first, for the rows that they see before their time.
func From[K, V any](t *topology.Topology, topic topology.Topic[K, V], name string) Table[K, V] {
	return wrap(table.Keep(upserts(t, topic, false), name))
}

// Preloaded is [From] for a table that a task reads to its end before it takes any other input,
// whatever the timestamps. Lookups then see each key's last row, even those of old events.
func Preloaded[K, V any](t *topology.Topology, topic topology.Topic[K, V], name string) Table[K, V] {
	return wrap(table.Keep(upserts(t, topic, true), name))
}

func graph(t *topology.Topology) *plan.Graph { return hidden.Get(t) }

func innerTopic[K, V any](t topology.Topic[K, V]) plan.Topic[K, V] {
	return plan.TopicOf[K, V](hidden.Get(t))
}

func upserts[K, V any](t *topology.Topology, topic topology.Topic[K, V], first bool) table.Upserts[K, V] {
	return table.UpsertsOf(graph(t), innerTopic(topic), first)
}

// Versioned is a table with a past: each record is its key's value from its event time on, and a
// null is a delete from then on. kstream.JoinAsOf looks rows up in it by time.
type Versioned[K, V any] struct{ handle[*table.Versioned[K, V]] }

// VersionedFrom reads a topic as a versioned table. A version, or a record that looks one up, is
// late if its partition's watermark had passed its time by more than history; it is then set
// aside. Older versions are removed, but for each key's last. The topic must keep that much history
// uncompacted for a replay to find it.
//
// Where times come from the values, a tombstone has only its Kafka timestamp. It then deletes the
// version that is before it in the log, and none that comes after it, whatever their times.
func VersionedFrom[K, V any](t *topology.Topology, topic topology.Topic[K, V], history time.Duration) Versioned[K, V] {
	ms, err := span.Millis("the history", history, 0)
	return hidden.In[Versioned[K, V]](table.NewVersioned(upserts(t, topic, false), ms, err))
}

// Latest returns the table of each key's version with the highest time, so that one which comes out
// of order changes nothing. Its stores are name-times and, if it needs one, name.
func (v Versioned[K, V]) Latest(name string) Table[K, V] {
	return wrap(table.Latest(hidden.Get(v), name))
}

// Global is a table of which every instance has all the rows, so that it can be read by any key
// without a repartition. It is loaded to its end before any task starts, and then follows its topic
// outside transactions and event time.
type Global[K, V any] struct{ handle[*table.Global[K, V]] }

// GlobalFrom reads a topic as a global table. A null deletes its key. Rows are decoded when they are
// read, and one that cannot be decoded stops the application. A row leaves when retention removes
// its record, so the topic should be compacted.
func GlobalFrom[K, V any](t *topology.Topology, topic topology.Topic[K, V]) Global[K, V] {
	return hidden.In[Global[K, V]](&table.Global[K, V]{Graph: graph(t), Topic: innerTopic(topic)})
}

type handle[T any] = hidden.Value[T]
