// Package manifest describes a running topology as plain data. Instances keep that in Kafka,
// so that tools can work without the user's code, and so that a deployment which would
// misread existing state can be refused. It is pure.
package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
)

// A reader ignores fields that it does not know, so the version rises only for a change
// that an older reader must not ignore.
const version = 1

// rowFormat is the version of stores' keys, rows and changelog records, which do not carry one.
const rowFormat = 1

// Manifest is one application.
type Manifest struct {
	Version int    `json:"version"`
	App     string `json:"app"`
	// Nodes are in order, each after its inputs.
	Nodes []Node `json:"nodes"`
	Subs  []Sub  `json:"subs"`
	// Internal has the changelog and repartition topics of this topology and of earlier ones.
	Internal []Internal `json:"internal,omitempty"`
	// Outputs has the topics that it writes for the user, as far as the graph names them.
	Outputs []Output `json:"outputs,omitempty"`
	// SetAside is the topic of the records that could have no effect.
	SetAside string `json:"setAside,omitempty"`
	// Detailed says that it has settings, modes and shapes, which an early release left out.
	Detailed bool `json:"detailed,omitempty"`
	// Signature is equal for topologies that keep the same state in the same way. It is 0 for one that keeps none.
	Signature uint32 `json:"signature,omitempty"`
	// Accepted has the reasons that the topology gives for its changes, by name.
	Accepted map[string]string `json:"accepted,omitempty"`
	// Backfill is the one that its deployment has begun, which may be over. Backfills counts all that there have been.
	Backfill  *Backfill `json:"backfill,omitempty"`
	Backfills int       `json:"backfills,omitempty"`
	// Alone counts the deployments that have changed the signature while no instance was in the group.
	Alone int `json:"alone,omitempty"`
	// Parent is set in a backfill's own description, and is the application that it works for.
	Parent string `json:"parent,omitempty"`
}

// Backfill is the filling of new stores and output tables from their sources' history.
type Backfill struct {
	// ID is that of the application which does it.
	ID      string   `json:"id"`
	Stores  []string `json:"stores,omitempty"`
	Outputs []string `json:"outputs,omitempty"`
	// Kept has the outputs that wait for it and have had their history. "" stands for the topics that are chosen record by record.
	Kept []string `json:"kept,omitempty"`
	// Known has the [Manifest.Steps] that the earlier topology ran.
	Known []uint32 `json:"known,omitempty"`
	// Partial says that the user has accepted the loss of some history.
	Partial bool `json:"partial,omitempty"`
}

// Names returns what is filled.
func (b *Backfill) Names() []string { return slices.Concat(b.Stores, b.Outputs) }

// Node is an operator.
type Node struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Sub indexes Subs. Inputs and Tables index Nodes: those that send it records, and
	// those whose tables it looks rows up in.
	Sub    int   `json:"sub"`
	Inputs []int `json:"inputs,omitempty"`
	Tables []int `json:"tables,omitempty"`
	// Reads and Writes are topics, the user's or repartitions.
	Reads string `json:"reads,omitempty"`
	// Pattern is set if it reads every topic that matches. Reads then only names it.
	Pattern string `json:"pattern,omitempty"`
	Writes  string `json:"writes,omitempty"`
	// Shapes has those of the keys and values of a table that it writes.
	Shapes  []shape.Shape `json:"shapes,omitempty"`
	Globals []string      `json:"globals,omitempty"`
	Stores  []string      `json:"stores,omitempty"`
	// Settings and Deadline are as in [plan.Node].
	Settings []string       `json:"settings,omitempty"`
	Deadline *plan.Deadline `json:"deadline,omitempty"`
	// Timed says that it acts on watermarks.
	Timed bool `json:"timed,omitempty"`
	// Caveat says why a replay may differ at this node, if it may.
	Caveat string `json:"caveat,omitempty"`
}

// Sub is a sub-topology.
type Sub struct {
	ID     string  `json:"id"`
	Tasks  int32   `json:"tasks"`
	Inputs []Input `json:"inputs"`
	// Fixed says why the topology decides the number of tasks, if it does so for one with stores.
	Fixed string `json:"fixed,omitempty"`
	// Flow is equal for those that are linked by repartitions.
	Flow int `json:"flow"`
}

// Input is a topic that a sub-topology reads.
type Input struct {
	Topic      string `json:"topic"`
	Partitions int32  `json:"partitions"`
	// Repartition is set for the application's own topics, and Forward too for those that carry a source's records.
	Repartition bool `json:"repartition,omitempty"`
	Forward     bool `json:"forward,omitempty"`
	// Stated says that the topology gives a repartition its number of partitions.
	Stated bool `json:"stated,omitempty"`
	// Source is the Reads of its node, where that is another name than Topic.
	Source string `json:"source,omitempty"`
	// Timed says that its watermark reaches a node that acts on it.
	Timed bool `json:"timed,omitempty"`
	// Patient is as in [plan.Input].
	Patient bool `json:"patient,omitempty"`
}

// Node returns the Reads of the node that reads the input.
func (in Input) Node() string { return cmp.Or(in.Source, in.Topic) }

// Internal is a topic of kappa's own, and what its bytes mean.
type Internal struct {
	Topic string `json:"topic"`
	// Name is the store's, the repartition's, or that of the source whose records are forwarded.
	Name string `json:"name"`
	// Store is the kind of store, and empty for a repartition.
	Store      string `json:"store,omitempty"`
	Partitions int32  `json:"partitions"`
	// Format is the version of a store's layout.
	Format int `json:"format,omitempty"`
	// Serdes has the names of those that wrote it, the keys' first.
	Serdes []string `json:"serdes"`
	// Shapes has those of the user's types in it, in the same order. Mode is a store's.
	Shapes []shape.Shape `json:"shapes,omitempty"`
	Mode   string        `json:"mode,omitempty"`
	// Partitioner is a repartition's.
	Partitioner string `json:"partitioner,omitempty"`
	Forward     bool   `json:"forward,omitempty"`
	Placed
	// Sub is the ID of the sub-topology that has the store or reads the repartition.
	Sub string `json:"sub"`
	// Retired says that the topology no longer has it.
	Retired bool `json:"retired,omitempty"`
}

// Placed is how the keys of an internal topic have their partitions.
type Placed struct {
	// Hash names the partitioner. It is empty for a store that is not kept by key.
	Hash string `json:"hash,omitempty"`
	// Placement is the name of the first store that has to be placed alike, if any has.
	Placement string `json:"placement,omitempty"`
	// Layout says where a store's rows have their keys, and Suffix how many bytes at a key's end are not hashed.
	Layout rowkey.Layout `json:"layout,omitempty"`
	Suffix int           `json:"suffix,omitempty"`
	// OwnKeys says that nothing shows a store's keys to be those by which its records are placed.
	// OtherSerde says that they are not even written alike.
	OwnKeys    bool `json:"ownKeys,omitempty"`
	OtherSerde bool `json:"otherSerde,omitempty"`
}

// HashedKey returns the part of a record's key that decides its partition, unless it belongs to no one key.
func (t Internal) HashedKey(key []byte) (_ []byte, ok bool) {
	if ok = key != nil; t.Store != "" {
		key, ok = t.Layout.Key(key)
	}
	if !ok || len(key) < t.Suffix {
		return nil, false
	}
	return key[:len(key)-t.Suffix], true
}

// Output is a topic that the application writes for the user.
type Output struct {
	Topic string `json:"topic"`
	// Table says that only tables are written to it, so that each key's last value counts.
	Table       bool `json:"table,omitempty"`
	DeadLetters bool `json:"deadLetters,omitempty"`
	// Owned says that the application created it, as a side-by-side version does.
	Owned bool `json:"owned,omitempty"`
}

// Encode returns the manifest as it is stored.
func (m *Manifest) Encode() []byte {
	b, _ := json.Marshal(m) // this type always encodes
	return b
}

// Decode is the inverse of [Manifest.Encode]. Every index in the result is in range.
func Decode(b []byte) (*Manifest, error) {
	var m Manifest
	// A later format may give other fields other types, so the version counts first.
	err := json.Unmarshal(b, &m)
	switch {
	case m.Version > version:
		return nil, fmt.Errorf("the topology's description has format %d, and this kappa reads format %d; upgrade kappa", m.Version, version)
	case err != nil || m.Version != version || slices.ContainsFunc(m.Nodes, m.dangles):
		return nil, fmt.Errorf("the topology's description is not kappa's: %.60q; only the application may write to its control topic", b)
	}
	return &m, nil
}

func (m *Manifest) dangles(n Node) bool {
	return n.Sub < 0 || n.Sub >= len(m.Subs) ||
		slices.ContainsFunc(slices.Concat(n.Inputs, n.Tables), func(i int) bool { return i < 0 || i >= len(m.Nodes) })
}
