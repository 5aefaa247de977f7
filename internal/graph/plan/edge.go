package plan

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/serde"
)

// Topic is one of the user's topics.
type Topic[K, V any] struct {
	Name   string
	Keys   serde.Serde[K]
	Values serde.Serde[V]
	// EventTime is nil where the Kafka timestamp is the event time.
	EventTime func(V) time.Time
	Options
}

// AnyTopic is a [Topic] as a topology.Topic holds it: without its types, since that one's methods
// are compiled for every type of stream. It is never changed.
type AnyTopic struct {
	Name                    string
	Keys, Values, EventTime any
	Options
}

// Description returns what a topology.Topic holds, be it the zero value.
func Description(t *AnyTopic) *AnyTopic { return cmp.Or(t, &AnyTopic{}) }

// TopicOf returns what a topology.Topic[K, V] describes.
func TopicOf[K, V any](h *AnyTopic) Topic[K, V] {
	d := Description(h)
	t := Topic[K, V]{Name: d.Name, Options: d.Options}
	t.Keys, _ = d.Keys.(serde.Serde[K])
	t.Values, _ = d.Values.(serde.Serde[V])
	t.EventTime, _ = d.EventTime.(func(V) time.Time)
	return t
}

// Options is what a topic's description has besides its name and types.
type Options struct {
	Partitioner partitioner.Partitioner
	Timing
	ProcessingTime bool
	// MaxAhead is how far an event time may be past its Kafka timestamp.
	MaxAhead int64
	// ClampAhead lowers a time beyond MaxAhead instead of rejecting its record.
	ClampAhead bool
	// StampNow writes records with the wall clock as their Kafka timestamp.
	StampNow bool
	// SkipLost is as in [Source].
	SkipLost bool
	Fault    error
}

// Check returns what is wrong with the topic's declaration.
func (t *Topic[K, V]) Check() error {
	errs := []error{t.Fault, CheckName("topic", t.Name)}
	if t.Keys == nil || t.Values == nil {
		errs = append(errs, fmt.Errorf("topic %q lacks a serde; pass one for keys and one for values to topology.NewTopic", t.Name))
	}
	return errors.Join(errs...)
}

// Stream is an edge of the graph, and what is known of the records on it.
type Stream[K, V any] struct {
	Port *Port[K, V]
	// Keys and Values are nil where the user has named no serde for the type.
	Keys        serde.Serde[K]
	Values      serde.Serde[V]
	Partitioner partitioner.Partitioner
	// Rekeyed says that records may be in other partitions than their keys'.
	Rekeyed bool
	// Assumed says that the user has promised that they are not.
	Assumed bool
	// Ordered says that a task gets the records in order of event time.
	Ordered bool
	// Lag is how far behind the watermark a record's origin may be: the grace
	// periods of the windows before it.
	Lag int64
	// Disorder is how far a record's origin may be past its time, unless the user says otherwise.
	// It is 0 where they have stated a delay, and behind a step that has put the records in order.
	Disorder int64
	// Moved is the stream after each of its automatic repartitions.
	Moved []*Stream[K, V]
}

// Derive returns a stream on a new port of n, partitioned and timed as s is,
// and with no serdes.
func Derive[K2, V2, K, V any](s *Stream[K, V], n *Node) *Stream[K2, V2] {
	return &Stream[K2, V2]{
		Port: &Port[K2, V2]{Node: n}, Partitioner: s.Partitioner,
		Rekeyed: s.Rekeyed, Ordered: s.Ordered, Lag: s.Lag, Disorder: s.Disorder,
	}
}

// Kept returns s for the output of a map, if that has the type of its input, and otherwise nil.
func Kept[To, From any](s serde.Serde[From]) serde.Serde[To] {
	kept, _ := any(s).(serde.Serde[To])
	return kept
}

// Next adds a node that consumes the stream.
func (s *Stream[K, V]) Next(kind string) *Node {
	n := s.Port.Node.Graph.Add(kind, s.Port.Node)
	s.Into(n)
	return n
}

// Table is an edge that carries a table's changes.
type Table[K, V any] struct {
	// Changes has no value serde: that is Values.
	Changes *Stream[K, flow.Change[V]]
	Values  serde.Serde[V]
	// Final says that each key changes once.
	Final bool
	// Windows is set for a table keyed by windows in time. Early says that their
	// results come before they end.
	Windows *span.Spec
	Early   bool
	// WantOld is set when a consumer needs Change.Old. It is shared with the
	// tables that this one is derived from.
	WantOld *bool
	// Stored is false while the table that this one is derived from has no store. Change.Old
	// then has no value, and is valid if there may have been one. Store adds that store.
	Stored *bool
	Store  func()
	// Optional names that store.
	Optional string
	// View returns a reader in the task of the given node. It is nil if there are no rows to read.
	View func(*flow.Node) (*flow.View[K, V], error)
	// First is nil where lookups see no row before its time.
	First *FirstRows[K, V]
	// Rows is nil for a table whose rows cannot be read from one store. That store may be optional.
	Rows *Rows[K, V]
	// Name is the one that the user has given it for queries.
	Name string
}

// FirstRows lets a lookup that comes before all of a key's records see the first of them.
type FirstRows[K, V any] struct {
	// Keep makes sure that they are read ahead and kept.
	Keep func()
	// View is the table's, with them in the place of rows that have yet to come. It
	// returns nil for a table that keeps neither.
	View func(*flow.Node) (*flow.View[K, V], error)
}

// Materialize makes sure that the table's rows are kept.
func (t *Table[K, V]) Materialize() {
	if !*t.Stored {
		*t.Stored = true
		t.Store()
	}
}

// NeededBy makes sure that the table's rows are kept, for a node that cannot run without them.
func (t *Table[K, V]) NeededBy(n *Node) {
	t.Materialize()
	n.needs = append(n.needs, t.Optional)
}

// NeedOld makes sure that the table's changes come to a node with their old values.
func (t *Table[K, V]) NeedOld(n *Node) {
	*t.WantOld = true
	t.NeededBy(n)
}

// StoredIn reports whether a plan runs with the table's rows.
func (t *Table[K, V]) StoredIn(p *Plan) bool { return *t.Stored && !p.Fills(t.Optional) }

// HasOld reports whether the table's changes have their old values.
func (t *Table[K, V]) HasOld(p *Plan) bool { return *t.WantOld && t.StoredIn(p) }

// Rows says how to read a table out of its store.
type Rows[K, V any] struct {
	Store string
	// Prefix starts the key of every row of the table.
	Prefix string
	// Decode parses a row's whole key and its value.
	Decode func(changelog string, key, value []byte) (K, V, error)
	// Steps has the kinds of those that derive the table from the store's own. Decode may then return [ErrNoRow].
	Steps []string
}

// ErrNoRow says that a stored row is none of a derived table's.
var ErrNoRow = errors.New("the row is filtered out")
