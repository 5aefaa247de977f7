package main

import (
	"time"

	"github.com/kappa/kappa/examples/internal/events"
	"github.com/kappa/kappa/partitioner"
)

// placer chooses each row's partition, and follows the partitions' watermarks as it does.
type placer struct {
	delay      time.Duration
	watermarks []time.Time
	// behind is the rows whose time their partition's watermark had passed. Events from
	// a row's time up to that watermark do not see it.
	behind int64
	// keyless is the rows without a key, which the table drops.
	keyless int64
}

func (p *placer) place(row events.Event) int32 {
	partition := partitioner.Murmur2().Partition([]byte(row.Key.Value), int32(len(p.watermarks)))
	at, watermark := row.At.Truncate(time.Millisecond), &p.watermarks[partition]
	if !row.Key.Valid {
		p.keyless++
	} else if watermark.After(at) {
		p.behind++
	}
	if next := at.Add(-p.delay); next.After(*watermark) {
		*watermark = next
	}
	return partition
}
