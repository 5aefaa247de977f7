package topics

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/partitioner"
)

const (
	// sampledPartitions and sampledOffsets bound what is read of a topic to tell how its keys are placed.
	sampledPartitions = 32
	sampledOffsets    = 200
)

// Sample is where some of a topic's latest keys are.
type Sample struct {
	partitions int32
	keys       map[placedKey]struct{}
	// offsets is how many the topic has had, which stands for its traffic.
	offsets int64
}

type placedKey struct {
	key       string
	partition int32
}

// SampleKeys reads the last committed records of some of a topic's partitions. It waits for no transaction.
func SampleKeys(ctx context.Context, client *kafka.Client, topic string, partitions int32) (Sample, error) {
	s, parts := Sample{partitions: partitions, keys: map[placedKey]struct{}{}}, wire.Partitions(topic, partitions)
	ends, err := client.StableOffsets(ctx, parts)
	for _, end := range ends {
		s.offsets += end
	}
	parts = slices.DeleteFunc(parts, func(p wire.Partition) bool { return ends[p] == 0 })
	for i := 0; i < min(len(parts), sampledPartitions) && err == nil; i++ {
		p := parts[i]
		err = client.Read(ctx, p, max(ends[p]-sampledOffsets, 0), ends[p], func(c kafka.Chunk) error {
			defer c.Recycle()
			for j := range c.Records {
				// Clients disagree on whether an empty key is one.
				if key := c.Records[j].Key; len(key) > 0 {
					s.keys[placedKey{string(key), p.Index}] = struct{}{}
				}
			}
			return nil
		})
	}
	return s, err
}

// Hash returns the first of [flow.Hashes] that has placed every key, which is any if there are none. Some keys may
// have been placed before the topic last gained partitions.
func (s Sample) Hash() (partitioner.Partitioner, bool) {
	for earlier := s.partitions; earlier > 0; earlier-- {
		if i := slices.IndexFunc(flow.Hashes, func(h partitioner.Partitioner) bool { return s.Fits(h, earlier) }); i >= 0 {
			return flow.Hashes[i], true
		}
	}
	return partitioner.Partitioner{}, false
}

// Fits reports whether a hash has placed every key, among the topic's partitions or among an earlier number of them.
func (s Sample) Fits(h partitioner.Partitioner, earlier int32) bool {
	for k := range s.keys {
		if !flow.Places(h, []byte(k.key), s.partitions, k.partition) && !flow.Places(h, []byte(k.key), earlier, k.partition) {
			return false
		}
	}
	return true
}

// Without returns the sample less the last bytes of each key.
func (s Sample) Without(suffix int) Sample {
	keys := map[placedKey]struct{}{}
	for k := range s.keys {
		keys[placedKey{k.key[:max(len(k.key)-suffix, 0)], k.partition}] = struct{}{}
	}
	s.keys = keys
	return s
}

func (s Sample) explained(h partitioner.Partitioner) (keys int) {
	for k := range s.keys {
		if flow.Places(h, []byte(k.key), s.partitions, k.partition) {
			keys++
		}
	}
	return keys
}

// BestHash returns the first of the hashes that leaves the most of some topics' records where they are.
func BestHash(hashes []partitioner.Partitioner, samples []Sample) partitioner.Partitioner {
	placed := func(h partitioner.Partitioner) (records float64) {
		for _, s := range samples {
			records += float64(s.offsets) * float64(s.explained(h)) / float64(max(len(s.keys), 1))
		}
		return records
	}
	return slices.MaxFunc(hashes, func(a, b partitioner.Partitioner) int { return cmp.Compare(placed(a), placed(b)) })
}

// String says how many of the keys each hash explains.
func (s Sample) String() string {
	var shares []string
	for _, h := range flow.Hashes {
		shares = append(shares, fmt.Sprintf("%s explains %d", h.Name(), s.explained(h)))
	}
	return fmt.Sprintf("of %d recent keys, %s", len(s.keys), strings.Join(shares, ", "))
}
