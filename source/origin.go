package source

import (
	"context"

	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// Origin is a system that can be read again from a position.
//
// Its methods are called from several goroutines at once, and must return soon after their context ends. After an
// error that wraps serde.ErrTryAgain, the call is repeated for as long as it takes. Any other error stops the source.
// Errors are logged, so they must hold no secret. If it is an [io.Closer], it is closed when the source stops.
type Origin[K, V any] interface {
	// Splits lists the parts of the system, those that have ended too. It is called every [Options.Discover].
	Splits(ctx context.Context) ([]Split, error)
	// Read calls emit for each record of a split after a position, which is "" for its beginning. It waits
	// for further records until ctx ends, and returns nil only if the split has ended. If emit fails, it returns that error.
	Read(ctx context.Context, split, position string, emit func(Record[K, V]) error) error
}

// Acknowledger may be implemented by an [Origin] that keeps its records until it is told otherwise.
type Acknowledger interface {
	// Acknowledge says that a split will never be read from before a position again. It comes up to [Options.Discover]
	// after the commit. An instance that was frozen may repeat an earlier position. After an error, it is called again.
	Acknowledge(ctx context.Context, split, position string) error
}

// Divider may be implemented by an [Origin] whose settings decide which series a split is in. Instances that disagree on
// that would both read it. So those whose division differs from that of the group's leader wait, as in a rolling upgrade.
type Divider interface {
	Division() string
}

// Split is a part of an origin whose records are in order, such as a file, a partition or a shard.
type Split struct {
	// Name is durable. Splits whose names differ only in a number at their end are shared out evenly.
	Name string
	// Series names the splits that one instance reads one after another, in the order of the listing. By default, each is read on its own.
	Series string
	// After names the splits that have to end before it begins. One that is not listed is not waited for.
	After []string
	// Edition changes when a split may have gained records after its end, as a file can. It is then read on from its position.
	Edition string
	// Partition, if it is valid, is where the split's records go. Otherwise they are placed by their keys.
	Partition serde.Optional[int32]
}

// Record is a record of a split. With a zero Time, it gets the time of writing. Its headers must not be altered later.
type Record[K, V any] struct {
	processor.Record[K, V]
	// Position is where Read goes on after it: a short text in UTF-8, which the source only stores.
	Position string
	// Tombstone says that the value is null.
	Tombstone bool
	// CaughtUp says that the split has nothing more at present. A split that does not end should say so, for [Source.CaughtUp].
	CaughtUp bool
	// Absent says that there is no record, and only Position and CaughtUp count.
	Absent bool
	// Fault says why a record could not be read, and is put to [Options.OnBadRecord]. One that wraps kappa.ErrInputLost
	// stands for records that the origin no longer has. It stops the source unless the topic has WithSkipLostInput.
	Fault error
}
