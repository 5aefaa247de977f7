package processor

// Counts says what became of records. Only committed work is counted.
type Counts struct {
	// Read is the records taken from the user's topics.
	Read int64
	// Written is the records sent to the user's topics, dead letters apart.
	Written int64
	// SetAside is the records kept in the application's set-aside topic, because a step could
	// not use them. NullKeys, NullValues, Late and PartlyLate say why.
	SetAside int64
	// NullKeys is the records that came to a keyed step without a key.
	NullKeys int64
	// NullValues is the records with a null value that came to a step which needs one.
	NullValues int64
	// Late is the records that came too late for every window they belong to.
	Late int64
	// LateOffLog is those of Late that the log alone would not make late:
	// idleness, the wall clock or a source added later did. A replay may accept
	// them.
	LateOffLog int64
	// PartlyLate is the records that missed some of their windows but not all, and the versions
	// of a table that came after lookups which should have seen them.
	PartlyLate int64
	// Skipped and DeadLettered are the bad records, by [Action].
	Skipped, DeadLettered int64
	// Clamped is the records whose event time was too far ahead and was lowered.
	Clamped int64
	// Duplicates is the records that deduplication dropped.
	Duplicates int64
	// PastRetention is those of Written whose event time is so old that their topic's retention
	// would soon remove them. They are stamped with the time of writing, and have their event
	// time in a header.
	PastRetention int64
	// Unmatched is the records that an inner join with a table dropped for finding no row.
	Unmatched int64
	// LookupsOffLog is the as-of lookups that did not wait for the table's log to pass
	// their time, because it was idle. A replay may find another version.
	LookupsOffLog int64
	// Misplaced is the records that were read by another task than the one with their key's state,
	// and were forwarded to that.
	Misplaced int64
	// Lost is the offsets that retention removed before they were read, in topics described
	// WithSkipLostInput. Not every offset held a record, so it is an upper bound on those.
	Lost int64
}
