package control

import (
	"strings"

	"github.com/kappa/kappa/internal/kafka/wire"
)

// MarkRead returns the records which say that the application has committed offsets for some input partitions.
func MarkRead(parts []wire.Partition) []Record {
	records := make([]Record, len(parts))
	for i, p := range parts {
		records[i] = Record{Key: ReadPrefix + p.String(), Value: present}
	}
	return records
}

// SplitRead parts the partitions into those that are marked as read, and the rest.
func (l Log) SplitRead(parts []wire.Partition) (read, unread []wire.Partition) {
	marked := map[string]bool{}
	for _, r := range l {
		if name, ok := strings.CutPrefix(r.Key, ReadPrefix); ok {
			marked[name] = true
		}
	}
	for _, p := range parts {
		if marked[p.String()] {
			read = append(read, p)
		} else {
			unread = append(unread, p)
		}
	}
	return read, unread
}
