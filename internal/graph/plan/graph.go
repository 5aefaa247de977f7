package plan

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/processor"
)

// Graph is a topology under construction. A node comes after its inputs.
type Graph struct {
	Nodes []*Node
	// OnBadRecord and DeadLetters are the policy for bad records. Either may be
	// unset.
	OnBadRecord func(*processor.RecordError) processor.Action
	DeadLetters string
	Changes
	Views []View

	faults   []fault
	globals  map[string]globalKeys
	compiled atomic.Bool
}

type fault struct {
	node *Node
	// check is called once the graph is complete.
	check func() error
}

// Node is one operator.
type Node struct {
	Graph *Graph
	// Name is the user's, or made from Kind and the node's place. Nothing
	// durable depends on it.
	Name, Kind string
	Inputs     []*Node
	Stores     []*storespec.Spec
	// Reads are the nodes whose tables it looks rows up in, and Globals the topics of such
	// global tables.
	Reads   []*Node
	Globals []string
	// AsOf says that its second input is a versioned table, whose idleness releases the records of its first.
	AsOf bool
	// Strict says that its records are parts of a change of state, and cannot be skipped.
	Strict bool
	// PassesNulls says that it takes records whose value is null although its type has none. At
	// any other node, such a record is set aside.
	PassesNulls bool
	// Stateless says that it keeps nothing of a record, and has no effect but what it sends on.
	Stateless bool
	// Rekeys says that a stateless node may give records other keys.
	Rekeys bool
	// Combiner is set on an aggregation that can take several records as one.
	Combiner any
	// IgnoresValues, if set, reports whether the complete graph has no use for the values that reach it.
	IgnoresValues func() bool
	// ReadsAhead says that it lies on the way by which a table's first rows are read ahead.
	ReadsAhead bool
	// Lends says that it may reuse the memory of a record once it has sent that on.
	Lends bool
	// Source is set on a node that reads a topic, which has no Inputs.
	Source *Source
	// Sink is the user's topic that the node writes, if it is always the same.
	Sink string
	// SinksTable says that it writes a table's changes there, with SinkSerdes.
	SinksTable bool
	SinkSerdes []storespec.Named
	// Repartition is the internal topic that the node writes, if any.
	Repartition *Repartition
	// Timed says that the node acts on watermarks.
	Timed bool
	// Closes says that it takes no records behind some time, which is committed with the offsets.
	Closes bool
	// DefaultGrace says that the user has stated neither a delay nor a grace for its windows.
	DefaultGrace bool
	// Caveat says why a replay may change the node's output although its input
	// stays the same.
	Caveat string
	// Settings has the options that its output depends on, for people to read.
	Settings []string
	// Counters names a processor's own, from flow.Own on.
	Counters []string
	// Deadline is set on a node that closes.
	Deadline *Deadline
	// Wire builds the operator for one task. A node's consumers are wired first.
	Wire func(*Wiring) error

	// encoders has an entry for each port that it consumes.
	encoders map[any]encoder
	// needs has the stores of other nodes without which it cannot run.
	needs []string
	// made has the types of which the user's functions make values here.
	made []reflect.Type
	// assumed are the inputs whose records the user has promised to be at their keys' tasks.
	assumed []*Node
}

// Deadline says when a record is late at a node. Its latest window starts at a multiple of Advance and lasts at most
// Size, if it has windows that are known beforehand.
type Deadline struct {
	Advance int64 `json:"advance,omitempty"`
	Size    int64 `json:"size,omitempty"`
	Grace   int64 `json:"grace,omitempty"`
}

// Of returns the highest origin that a record of time t may have.
func (d Deadline) Of(t int64) int64 {
	if d.Size > 0 {
		t += d.Size - 1 - t%d.Advance
	}
	return t + d.Grace
}

// Set notes one of the node's settings that is a duration in milliseconds.
func (n *Node) Set(name string, millis int64) {
	if millis >= eventtime.Max {
		n.Settings = append(n.Settings, name+" unlimited")
		return
	}
	n.Settings = append(n.Settings, fmt.Sprintf("%s %s", name, time.Duration(millis)*time.Millisecond))
}

// Source is how a node reads its topic.
type Source struct {
	// Topic is the user's topic, or "" for a repartition.
	Topic       string
	Repartition *Repartition
	// Pattern, if set, says which topics are read. Topic then only names the source.
	Pattern *regexp.Regexp
	// Partitioner is the one that the topology declares for the topic.
	Partitioner partitioner.Partitioner
	// Keys has the topic's key serde, and then those that streams of its records were given in its place.
	Keys []storespec.Named
	Timing
	Start Start
	// Table says that the topic is a table's. Its records go first on a tie of times, and with
	// First before all others, up to the end that it has when the task opens.
	Table, First bool
	// UntimedNulls says that event times come from the values, and that a tombstone has none.
	UntimedNulls bool
	// ProcessingTime says that they come from the wall clock, and Extracted that they come from the values.
	ProcessingTime, Extracted bool
	// SkipLost goes on from the log's start if retention has removed unread records.
	SkipLost bool
}

// Timing is how a topic's watermark moves, in milliseconds.
type Timing struct {
	Delay int64
	// Idle is the silence after which a partition is idle. Zero means never.
	Idle int64
	// WallClock lets the wall clock move time when every partition is idle.
	WallClock bool
	// DelayStated and IdleStated say that the user has chosen those.
	DelayStated, IdleStated bool
}

// Disorder is how far out of order records are taken to be, in milliseconds, where the user has
// not said. It is the default of Kafka's delivery.timeout.ms, for which producers go on retrying.
const Disorder = 120_000

// Start is where to read a partition that has no committed offset: from the
// first record whose Kafka timestamp is at least this, or at [Latest].
type Start int64

// The ends of a log.
const (
	Earliest Start = 0
	Latest   Start = -1
)

// Repartition is an internal topic between two nodes.
type Repartition struct {
	Name string
	// Partitions is the count that the user asked for, or zero.
	Partitions int32
	// KeepNullKeys lets records without a key through.
	KeepNullKeys bool
	// KeepWritten has it carry the records' Kafka timestamps.
	KeepWritten    bool
	Writer, Reader *Node
	// Serdes write it, the keys' first, and Partitioner is the name of the one that places them.
	Serdes      []storespec.Named
	Partitioner string
}

// Compiled reports whether a plan has been made of the graph, which must not change after that.
func (g *Graph) Compiled() bool { return g.compiled.Load() }

// Add appends a node.
func (g *Graph) Add(kind string, inputs ...*Node) *Node {
	n := &Node{Graph: g, Kind: kind, Name: fmt.Sprintf("%s-%d", kind, len(g.Nodes)+1), Inputs: inputs}
	g.Nodes = append(g.Nodes, n)
	for _, in := range inputs {
		if in.Graph != g {
			n.Faultf("input %q belongs to another topology", in.Name)
		}
	}
	return n
}

// Faultf records a mistake, to be reported with all the others by [Compile].
func (n *Node) Faultf(format string, args ...any) { n.Fault(fmt.Errorf(format, args...)) }

// Fault is like Faultf, and ignores nil.
func (n *Node) Fault(err error) {
	if err != nil {
		n.FaultIf(func() error { return err })
	}
}

// FaultIf is like Fault for a mistake that only the complete graph shows.
func (n *Node) FaultIf(check func() error) { n.Graph.faults = append(n.Graph.faults, fault{n, check}) }

// Replace gives n the consumers of a placeholder, which is a node that is not in the graph.
func (n *Node) Replace(placeholder *Node) {
	g := n.Graph
	for _, consumer := range g.Nodes {
		for _, inputs := range [][]*Node{consumer.Inputs, consumer.assumed} {
			for i, in := range inputs {
				if in == placeholder {
					inputs[i] = n
				}
			}
		}
	}
	g.Nodes = closure(g.Nodes, (*Node).sources)
}

// Require records a fault if an argument is missing.
func (n *Node) Require(present bool, what string) {
	if !present {
		n.Faultf("%s is nil", what)
	}
}

// AddStore gives the node a store of its own, whose rows the serdes write, the keys' first.
func (n *Node) AddStore(name, kind string, layout rowkey.Layout, serdes ...storespec.Named) {
	n.Stores = append(n.Stores, &storespec.Spec{Name: name, Kind: kind, Serdes: storespec.Names(serdes...), Holds: serdes, Keys: serdes[0], KeyLayout: layout})
}

// Read makes n a reader of the table that other computes.
func (n *Node) Read(other *Node) {
	if n.Reads = append(n.Reads, other); other.Graph != n.Graph {
		n.Faultf("table %q belongs to another topology", other.Name)
	}
}

// neighbours returns the nodes that must share n's tasks.
func (n *Node) neighbours() []*Node { return slices.Concat(n.Inputs, n.Reads) }

// sources returns the nodes that n's output depends on directly.
func (n *Node) sources() []*Node { return slices.Concat(n.upstream(), n.Reads) }

// upstream returns the nodes whose records reach n, across a repartition too.
func (n *Node) upstream() []*Node {
	if n.Source != nil && n.Source.Repartition != nil {
		return []*Node{n.Source.Repartition.Writer}
	}
	return n.Inputs
}

// Upstream reports whether test holds for n or for any node whose records reach it.
func (n *Node) Upstream(test func(*Node) bool) bool {
	return slices.ContainsFunc(closure([]*Node{n}, (*Node).upstream), test)
}

// closure returns the items and all that can be reached from them, each after those that it links to.
func closure[T comparable](items []T, links func(T) []T) (all []T) {
	seen := map[T]bool{}
	var visit func(T)
	visit = func(item T) {
		if !seen[item] {
			seen[item] = true
			for _, other := range links(item) {
				visit(other)
			}
			all = append(all, item)
		}
	}
	for _, item := range items {
		visit(item)
	}
	return all
}

const maxTopicName = 249

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// CheckName returns an error unless name can be a topic's name or a part of one.
func CheckName(what, name string) error {
	if !legalName.MatchString(name) || name == "." || name == ".." || len(name) > maxTopicName {
		return fmt.Errorf("%s %q is not a legal name; use 1 to %d of the characters a-z, A-Z, 0-9, '.', '_' and '-'", what, name, maxTopicName)
	}
	return nil
}
