package integration

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/serde"
)

// placeRows puts rows where kgo's default partitioner, which has Java's hash, would. An
// empty line is a tombstone.
func placeRows(topic string, partitions int, rows ...row) []*kgo.Record {
	java := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	records := make([]*kgo.Record, len(rows))
	for i, r := range rows {
		rec := &kgo.Record{Topic: topic, Key: []byte(r.key), Timestamp: r.at}
		if r.line != "" {
			rec.Value = []byte(r.line)
		}
		rec.Partition, records[i] = int32(java.Partition(rec, partitions)), rec
	}
	return records
}

// numberedRows returns the rows key-0=prefix0, key-1=prefix1 and so on.
func numberedRows(n int, prefix string) []row {
	rows := make([]row, n)
	for i := range rows {
		rows[i] = row{key: fmt.Sprint("key-", i), line: fmt.Sprint(prefix, i)}
	}
	return rows
}

func tableOf(id string) string { return id + "-table" }

// showMatch joins a value and a row as value=row.
func showMatch(_, value string, row serde.Optional[string]) string { return value + "=" + row.Value }

// table returns the last value of each key in the output that has not been deleted.
func (r *rig) table() map[string]string {
	r.t.Helper()
	rows := map[string]string{}
	for _, rec := range r.readSettled(r.out) {
		if delete(rows, string(rec.Key)); rec.Value != nil {
			rows[string(rec.Key)] = string(rec.Value)
		}
	}
	return rows
}
