package control

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/kafka/wire"
)

// Kafka's own tool clears the metadata of an offset that it moves. A user who moves one to get past a record would so
// lose all state. An instance that stops at a record therefore keeps a copy of its tasks' offsets, and whoever opens
// such a task next deletes that before it commits.

// StoppedKey returns that of the copy of a partition's offset.
func StoppedKey(p wire.Partition) string {
	return fmt.Sprintf("%sstopped/%d", topicPrefix(p.Topic), p.Index)
}

// Stopped returns such a copy.
func Stopped(p wire.Partition, o wire.Offset) Record {
	return encode(StoppedKey(p), &targetOffset{p.Topic, p.Index, o.Next, o.Metadata})
}

// Stopped returns the copies of some partitions' offsets, if it has them all.
func (l Log) Stopped(parts []wire.Partition) map[wire.Partition]wire.Offset {
	offsets := map[wire.Partition]wire.Offset{}
	for _, p := range parts {
		// One that cannot be read is only a way on that is not offered.
		o, _ := decode[targetOffset](StoppedKey(p), l.Get(StoppedKey(p)))
		if o == nil {
			return nil
		}
		offsets[p] = wire.Offset{Next: o.Next, Metadata: o.Metadata}
	}
	return offsets
}

// ForgetStopped returns the records that delete those that it has of some partitions.
func (l Log) ForgetStopped(parts []wire.Partition) (deletes []Record) {
	l = slices.DeleteFunc(slices.Clone(l), func(r Record) bool { return !strings.Contains(r.Key, "/stopped/") })
	for _, p := range parts {
		if l.Get(StoppedKey(p)) != nil {
			deletes = append(deletes, Record{Key: StoppedKey(p)})
		}
	}
	return deletes
}
