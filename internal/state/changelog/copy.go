package changelog

import (
	"bytes"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state/backend"
)

// copyBytes is how much [CopyShards] holds at a time.
const copyBytes = 4 << 20

// CopyShards writes the rows that one database has to another. It leaves out the shards that lack any of their
// changelog's records before the given ends, or that no task could build on.
func CopyShards(from, to backend.Database, ends map[wire.Partition]int64) error {
	names, err := from.Names()
	if err != nil {
		return err
	}
	endOf := map[string]int64{}
	for p, end := range ends {
		endOf[ShardName(p)] = end
	}
	for _, name := range names {
		old, err := from.Shard(name)
		if err != nil {
			return err
		}
		stored, err := old.Checkpoint()
		// The last offset may be a transaction's marker.
		if at, _ := parseCheckpoint(stored); err == nil && (stored == nil || at.Next < endOf[name]-1) {
			err = from.Drop(name)
		} else if err == nil {
			err = copyShard(old, to, name, stored)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func copyShard(old backend.Shard, to backend.Database, name string, checkpoint []byte) error {
	fresh, err := to.Shard(name)
	var from []byte
	for more := true; more && err == nil; {
		var rows []backend.Change
		size := 0
		err = old.Scan(from, nil, false, func(key, value []byte) bool {
			rows, size = append(rows, backend.Change{Key: string(key), Value: bytes.Clone(value)}), size+len(key)+len(value)+pendingOverhead
			return size < copyBytes
		})
		if more = size >= copyBytes; more {
			from = []byte(rows[len(rows)-1].Key + "\x00")
		}
		if err == nil {
			err = fresh.Write(rows, checkpoint)
		}
	}
	return err
}
