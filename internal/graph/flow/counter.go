package flow

// Counter names something that a node counts.
type Counter int

// The counters. processor.Counts documents each, up to Lost.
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
	SetAside
	Lost
	// Received and Sent are the records that came to a node and left it by the graph's
	// edges. The ports count them, and processor.Counts leaves them out.
	Received
	Sent
	// Own is the first of a processor's own counters.
	Own
	NumCounters = Own + MaxOwn
)

// Counts holds a value for each [Counter].
type Counts [NumCounters]int64

// MaxOwn is how many counters a processor can declare.
const MaxOwn = 8
