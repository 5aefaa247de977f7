package sim

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/backend"
)

// storePartition is one partition of a store: its changelog, and its owner's
// copy of the first applied changes.
type storePartition struct {
	changelog []state.Change
	// shard is nil while there is no copy.
	shard   backend.Shard
	applied int
}

// restore brings the shard up to the end of the changelog.
func (s *storePartition) restore() (err error) {
	if s.shard == nil {
		if s.shard, err = backend.NewMemory().Shard("store"); err != nil {
			return err
		}
		s.applied = 0
	}
	return s.apply(len(s.changelog) - s.applied)
}

// apply writes the next n changes to the shard.
func (s *storePartition) apply(n int) error {
	if n == 0 {
		return nil
	}
	changes := compact(s.changelog[s.applied : s.applied+n])
	s.applied += n
	return s.shard.Write(changes, nil)
}

// get sees the changes that the shard has yet to be given.
func (s *storePartition) get(key []byte) ([]byte, error) {
	for _, c := range slices.Backward(s.changelog[s.applied:]) {
		if c.Key == string(key) {
			return bytes.Clone(c.Row), nil
		}
	}
	return s.shard.Get(key)
}

// ScanCommitted is that of a [state.Replica].
func (s *storePartition) ScanCommitted(from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	whole := storePartition{changelog: s.changelog}
	if err := whole.restore(); err != nil {
		return err
	}
	return whole.shard.Scan(from, to, reverse, visit)
}

// Foresee is that of a [state.Replica].
func (*storePartition) Foresee([]uint32) {}

// compact returns the last change of each key, in key order.
func compact(changelog []state.Change) []backend.Change {
	last := make(map[string][]byte, len(changelog))
	for _, c := range changelog {
		last[c.Key] = c.Row
	}
	changes := make([]backend.Change, 0, len(last))
	for _, key := range slices.Sorted(maps.Keys(last)) {
		changes = append(changes, backend.Change{Key: key, Value: last[key]})
	}
	return changes
}

// Row is a committed row of a store. Its Value must not be altered.
type Row struct {
	Key   string
	Value []byte
}

// Rows returns the committed rows of the named store whose keys start with
// prefix, from all partitions, in key order.
func (c *Cluster) Rows(name, prefix string) []Row {
	var rows []Row
	topic := c.plan.ChangelogTopic(name)
	for i := range c.Partitions(topic) {
		for _, change := range compact(c.stores[wire.Partition{Topic: topic, Index: i}].changelog) {
			if change.Value != nil && strings.HasPrefix(change.Key, prefix) {
				_, value := state.Split(change.Value)
				rows = append(rows, Row{change.Key, value})
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return strings.Compare(a.Key, b.Key) })
	return rows
}
