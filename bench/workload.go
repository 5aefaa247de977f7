package main

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

const (
	partitions = 4
	keys       = 10_000
)

// event returns the i-th input record: a 10-byte key and about 90 bytes of JSON.
func event(i int) (key, value []byte) {
	scrambled := uint64(i) * 0x9E3779B97F4A7C15 >> 32
	key = fmt.Appendf(nil, "key-%06d", scrambled%keys)
	return key, fmt.Appendf(nil, `{"id":%d,"ad":"%s","time":%d,"user":"u%08x","cost":%d}`, i, key, 1_700_000_000_000+i, scrambled, scrambled%1000)
}

type workload struct {
	name string
	// target is the most CPU that kappa may take, as a multiple of the bare loop's.
	target float64
	build  func(in kstream.Stream[string, string], out string)
	// tally returns an empty digest of an output, and expect fills one from the input.
	tally  func() tally
	expect func(t tally, key, value []byte)
}

var workloads = []workload{
	{
		name: "copy", target: 1.5,
		build: func(in kstream.Stream[string, string], out string) {
			in.To(topology.NewTopic(out, serde.String(), serde.String()))
		},
		tally:  func() tally { return new(allRecords) },
		expect: tally.add,
	},
	{
		name: "count", target: 2.5,
		build: func(in kstream.Stream[string, string], out string) {
			kstream.GroupByKey(in).Count("counts").To(topology.NewTopic(out, serde.String(), serde.Int64()))
		},
		tally:  func() tally { return lastCounts{} },
		expect: func(t tally, key, _ []byte) { t.(lastCounts)[string(key)]++ },
	},
}

// tally is a digest of an output topic. Equal outputs have deeply equal tallies.
type tally interface{ add(key, value []byte) }

// allRecords counts every record, in any order.
type allRecords struct{ n, sum uint64 }

var seed = maphash.MakeSeed()

func (t *allRecords) add(key, value []byte) {
	t.n++
	t.sum += maphash.Bytes(seed, key)*31 ^ maphash.Bytes(seed, value)
}

// lastCounts is the last value of each key.
type lastCounts map[string]uint64

func (t lastCounts) add(key, value []byte) { t[string(key)] = binary.BigEndian.Uint64(value) }
