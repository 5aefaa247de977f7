package processor

import (
	"time"

	"github.com/kappa/kappa/serde"
)

// Record is one record of a stream.
type Record[K, V any] struct {
	Key   K
	Value V
	// NullKey says that the record has no key, and that Key means nothing.
	NullKey bool
	// Time is the event time, which kappa keeps to the millisecond. Forwarding
	// a record with the zero Time gives it the time of the record or timer
	// being handled.
	Time time.Time
	// Headers are shared with other operators and must not be altered. To
	// change them, forward a new slice.
	Headers []serde.Header
}

// Func handles one record. An error or a panic makes it a bad record, which
// the topology's handler may skip unless Func had already changed a store.
//
// An error that wraps serde.ErrTryAgain has the call repeated, provided that it had
// neither changed a store nor forwarded. Otherwise it stops the application.
type Func[K, V any] func(Record[K, V]) error

// Forward sends a record downstream, and returns when it has been handled. An
// error from it ends the task, whether or not the processor passes it on.
type Forward[K, V any] func(Record[K, V]) error

// Position is a record's place in a topic.
type Position struct {
	Topic     string
	Partition int32
	Offset    int64
}
