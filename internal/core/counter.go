package core

// Counter names something that a node counts.
type Counter int

// The counters. processor.Counts documents each.
const (
	Read Counter = iota
	Written
	NullKeys
	NullValues
	Late
	LateOffLog
	PartlyLate
	Skipped
	DeadLettered
	Clamped
	Duplicates
	PastRetention
	Unmatched
	LookupsOffLog
	Misplaced
	Lost
	NumCounters
)

// Counts holds a value for each [Counter].
type Counts [NumCounters]int64
