package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/tool/keysort"
)

const defaultSortMemory = 64 << 20

// DiffOptions says how [Client.Diff] works. It does not change the result.
type DiffOptions struct {
	// Memory is the bytes for sorting keys and values, beyond which they go to temporary
	// files. Buffers take some more. Default 64 MiB.
	Memory int64
	// TempDir holds those files. Default: [os.TempDir].
	TempDir string
	// Progress may be nil.
	Progress func(Progress)
}

// Difference is a key whose final values differ. A value is nil where the key is absent or
// deleted.
type Difference struct {
	Key  []byte
	A, B []byte
}

// DiffSummary sums up a comparison.
type DiffSummary struct {
	A DiffSide `json:"a"`
	B DiffSide `json:"b"`
	// Same, Changed, OnlyA and OnlyB count the keys that have a value in either topic.
	Same    int64 `json:"same"`
	Changed int64 `json:"changed"`
	OnlyA   int64 `json:"onlyA"`
	OnlyB   int64 `json:"onlyB"`
	// NullKeysDiffer says that the records without a key, in whatever order, have other values in
	// one topic than in the other.
	NullKeysDiffer bool `json:"nullKeysDiffer"`
}

// DiffSide is what one of the topics held.
type DiffSide struct {
	Topic string `json:"topic"`
	// Records counts the committed records, and NullKeys those of them that have no key.
	Records  int64 `json:"records"`
	NullKeys int64 `json:"nullKeys"`
	// Scattered counts the keys that are in several partitions, where Kafka keeps no order.
	Scattered int64 `json:"scattered"`
}

// Equal reports whether no difference was found.
func (s DiffSummary) Equal() bool { return s.Changed+s.OnlyA+s.OnlyB == 0 && !s.NullKeysDiffer }

// Diff compares each key's final value in topics a and b, byte for byte, and calls visit for each
// key that differs, in the order of the keys' bytes. visit may keep what it is given, and its
// error ends the comparison. Diff reads the committed records that were written before the call.
//
// A tombstone equals absence. The topics' partition counts and partitioners do not matter. If a
// key is in several partitions of one topic, then of its last record in each, the one with the
// latest event time counts, and of equal ones that in the highest partition.
func (c *Client) Diff(ctx context.Context, a, b string, opts DiffOptions, visit func(Difference) error) (s DiffSummary, err error) {
	if opts.Memory < 0 {
		return s, fmt.Errorf("DiffOptions.Memory is %d; give a number of bytes, or 0 for the default", opts.Memory)
	}
	c.kafka.ForgetTopics()
	var extents [2]extent
	for side, topic := range []string{a, b} {
		if extents[side], err = c.extentOf(ctx, topic); err != nil {
			return s, err
		}
	}
	sorter := keysort.New(cmp.Or(opts.Memory, defaultSortMemory), opts.TempDir)
	defer func() { err = errors.Join(err, sorter.Close()) }()

	// A sum of hashes compares the keyless values without regard to order.
	seed, keyless := maphash.MakeSeed(), [2]uint64{}
	for side, counts := range s.sides() {
		counts.Topic = extents[side].topic
		err := c.readExtent(ctx, extents[side], "reading "+counts.Topic, opts.Progress, func(partition int32, records []wire.Record) error {
			counts.Records += int64(len(records))
			for _, r := range records {
				if r.Key == nil {
					counts.NullKeys++
					if r.Value != nil {
						keyless[side] += maphash.Bytes(seed, r.Value)
					}
					continue
				}
				r.RestoreTime()
				slot := keysort.Slot{Key: string(r.Key), Side: int32(side), Partition: partition}
				update := keysort.Update{Offset: r.Offset, Time: r.Time, Value: r.Value}
				if err := sorter.Add(ctx, keysort.Row{Slot: slot, Update: update}); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return s, err
		}
	}
	s.NullKeysDiffer = s.A.NullKeys != s.B.NullKeys || keyless[0] != keyless[1]
	err = s.compare(sorter.Sorted(ctx), visit)
	return s, err
}

func (s *DiffSummary) sides() [2]*DiffSide { return [2]*DiffSide{&s.A, &s.B} }

// finalValue is a key's value in one topic, given its last record in each partition so far.
type finalValue struct {
	keysort.Update
	partitions int
}

func (s *DiffSummary) compare(sorted keysort.Rows, visit func(Difference) error) error {
	var key string
	var finals [2]finalValue
	for r, err := range sorted {
		if err != nil {
			return err
		}
		if r.Key != key {
			if err := s.judge(key, finals, visit); err != nil {
				return err
			}
			key, finals = r.Key, [2]finalValue{}
		}
		f := &finals[r.Side]
		if f.partitions++; f.partitions == 1 || r.Time >= f.Time {
			f.Update = r.Update
		}
	}
	return s.judge(key, finals, visit)
}

func (s *DiffSummary) judge(key string, finals [2]finalValue, visit func(Difference) error) error {
	for side, counts := range s.sides() {
		if finals[side].partitions > 1 {
			counts.Scattered++
		}
	}
	a, b := finals[0].Value, finals[1].Value
	switch {
	case a == nil && b == nil:
		return nil
	case b == nil:
		s.OnlyA++
	case a == nil:
		s.OnlyB++
	case bytes.Equal(a, b):
		s.Same++
		return nil
	default:
		s.Changed++
	}
	return visit(Difference{Key: []byte(key), A: a, B: b})
}
