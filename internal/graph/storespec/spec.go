package storespec

import (
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/serde"
)

// Spec declares a store. Its address is its identity.
type Spec struct {
	Name string
	// Kind says what the rows are, for the topology's description.
	Kind string
	// Mode is whatever else a later deployment has to keep, as words that follow Kind.
	Mode string
	// Lifetime is how long a processor's entries are kept, in milliseconds, or 0.
	Lifetime int64
	// Serdes has the names of those that write its rows, the keys' first.
	Serdes []string
	// Holds has the serdes of all the user's types in its rows, in the same order.
	Holds []Named
	// Keys is the first of those serdes, and KeyLayout says where the rows have what it writes.
	Keys      Named
	KeyLayout rowkey.Layout
	// OwnKeys says that a processor chooses the keys, which need not be those of its records.
	OwnKeys bool
	// Faults is what is wrong with the declaration.
	Faults []error
	// Caveat says why a replay may differ for a processor that uses the store.
	Caveat string
	// Graced says that its entries expire no sooner for a record that is out of order, within
	// the disorder of its stream.
	Graced bool
	// Index is a second store that comes with this one, if any.
	Index *Spec
	// Rows is the *[RowFormat] of a store that the user declared, with the key
	// and value types of its entries.
	Rows any
	// Entries is nil for a store that cannot be queried.
	Entries *Entries
}

// KeyValueKind is the Kind of a store whose rows are the keys and values that its serdes write.
const KeyValueKind = "key-value"

// FirstRowsKind is the Kind of the store in which a table keeps the rows that are read ahead.
const FirstRowsKind = "first rows"

// ExpiryKind is the Kind of the index of a store whose entries have a time to live.
const ExpiryKind = "expiry index"

// PartitionsKind is the Kind of the store in which a table keeps where its rows were written.
const PartitionsKind = "partitions of rows"

// PatternKind is the Kind of a pattern's store, and MembersKind that of the sets behind an aggregation's rows.
const (
	PatternKind = "partial matches"
	MembersKind = "members"
)

// Auxiliary reports whether a store of the given kind and layout is right although it has begun empty.
func Auxiliary(kind string, layout rowkey.Layout) bool {
	return kind == FirstRowsKind || kind == PartitionsKind || layout == rowkey.EveryTask
}

// Named is a serde of any type.
type Named = interface{ Name() string }

// Names returns the serdes' names. One that is missing, which is a fault elsewhere, has none.
func Names(serdes ...Named) []string {
	names := make([]string, len(serdes))
	for i, s := range serdes {
		if s != nil {
			names[i] = s.Name()
		}
	}
	return names
}

// RowFormat says how to read a store's entries outside any task.
type RowFormat[K, V any] struct {
	// Prefix starts the key of every row that is an entry.
	Prefix string
	// Decode parses a row's whole key and its value.
	Decode func(changelog string, key, value []byte) (K, V, error)
}

// DecodeRow parses a stored key and value outside any task.
func DecodeRow[K, V any](keys serde.Serde[K], values serde.Serde[V], changelog string, key, value []byte) (k K, v V, err error) {
	if k, err = keys.Decode(&serde.Context{Topic: changelog, Internal: true, IsKey: true}, key); err == nil {
		v, err = values.Decode(&serde.Context{Topic: changelog, Internal: true}, value)
	}
	return k, v, err
}
