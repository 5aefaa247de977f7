package flow

import (
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/partitioner"
)

// Placement picks the partition for an encoded key.
type Placement struct {
	partitioner partitioner.Partitioner
	composite   storespec.CompositeKeys
	// safe says that no key can make it panic.
	safe bool
}

// NewPlacement returns the placement of keys written by the given serde.
func NewPlacement(p partitioner.Partitioner, keys any) Placement {
	composite, _ := keys.(storespec.CompositeKeys)
	_, usual := HashNamed(p.Name())
	return Placement{partitioner: p, composite: composite, safe: usual && composite == nil}
}

// Hashes are the default partitioners of the usual clients, the most usual first.
var Hashes = []partitioner.Partitioner{partitioner.Murmur2(), partitioner.FNV(), partitioner.CRC32()}

// HashNames lists the names of [Hashes], for people.
func HashNames() string {
	var names []string
	for _, h := range Hashes {
		names = append(names, h.Name())
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

// HashNamed returns the one of [Hashes], or of others, that has the given name.
func HashNamed(name string, others ...partitioner.Partitioner) (partitioner.Partitioner, bool) {
	for _, hashes := range [...][]partitioner.Partitioner{Hashes, others} {
		if i := slices.IndexFunc(hashes, func(h partitioner.Partitioner) bool { return h.Name() == name }); i >= 0 {
			return hashes[i], true
		}
	}
	return partitioner.Partitioner{}, false
}

// Partition returns key's partition among count. A partitioner that chooses
// another panics, which becomes the error.
func (p *Placement) Partition(key []byte, count int32) (int32, error) {
	if p.safe {
		return p.partitioner.Partition(key, count), nil
	}
	return p.guarded(key, count)
}

func (p *Placement) guarded(key []byte, count int32) (_ int32, err error) {
	defer usercode.Recover(&err)
	if p.composite != nil {
		key = p.composite.PartitionKey(key)
	}
	return p.partitioner.Partition(key, count), nil
}

// CallsUser reports whether [Placement.Partition] may run the user's code.
func (p *Placement) CallsUser() bool { return !p.safe }

// Places reports whether a hash, which may be the user's, gives a key a partition.
func Places(h partitioner.Partitioner, key []byte, partitions, partition int32) bool {
	placement := NewPlacement(h, nil)
	p, err := placement.Partition(key, partitions)
	return err == nil && p == partition
}
