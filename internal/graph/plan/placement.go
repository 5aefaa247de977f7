package plan

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/partitioner"
)

// Placement is stores that meet the same records by key, and the sources and repartitions of those
// records. A key's state is at the task that Hash gives it, in all of these stores, and nowhere else.
type Placement struct {
	Stores  []*storespec.Spec
	Sources []*Node
	// Declared is the partitioner that the topology names. Hash is the same, unless the application has
	// recorded another. It is set before any task opens.
	Declared, Hash partitioner.Partitioner
	// keys is the serde whose bytes are hashed, for each of the sources.
	keys map[*Node]storespec.Named
	// assumed has the stores whose records only the user has promised to be placed.
	assumed map[*storespec.Spec]bool
}

// keyed reports whether the node needs each key's records in one task.
func (n *Node) keyed() bool {
	return len(n.Reads) > 0 || slices.ContainsFunc(n.Stores, func(s *storespec.Spec) bool { return s.KeyLayout != rowkey.EveryTask })
}

// place finds a sub-topology's placements, and gives a forward topic to each source that needs one.
func (p *Plan) place(sub *Sub) error {
	keyed := slices.DeleteFunc(slices.Clone(sub.Nodes), func(n *Node) bool { return !n.keyed() })
	checked := closure(keyed, func(n *Node) []*Node {
		return slices.DeleteFunc(n.neighbours(), func(in *Node) bool { return slices.Contains(n.assumed, in) })
	})
	for _, nodes := range components(closure(keyed, (*Node).neighbours), (*Node).neighbours) {
		sub.Placements = append(sub.Placements, newPlacement(nodes))
	}
	var errs []error
	for _, in := range sub.Inputs {
		if in.Writer == nil && slices.Contains(checked, in.Node) {
			in.Topic, in.Writer, in.Forward, in.Patient = p.ForwardTopic(in.Topic), sub, true, false
			sub.Inputs, errs = append(sub.Inputs, in), append(errs, p.noteInput(in.Topic))
		}
	}
	sub.sortInputs()
	return errors.Join(errs...)
}

// newPlacement takes nodes that each come after their inputs.
func newPlacement(nodes []*Node) *Placement {
	pl := &Placement{keys: map[*Node]storespec.Named{}, assumed: map[*storespec.Spec]bool{}}
	assumes := map[*Node]bool{}
	for _, n := range nodes {
		assumes[n] = len(n.assumed) > 0 || slices.ContainsFunc(n.Inputs, func(in *Node) bool { return assumes[in] })
		if n.Source != nil && n.Source.Partitioner.Name() != ToTask.Name() {
			pl.Sources = append(pl.Sources, n)
		}
		for _, s := range n.Stores {
			if pl.assumed[s] = pl.assumed[s] || assumes[n]; !slices.Contains(pl.Stores, s) {
				pl.Stores = append(pl.Stores, s)
			}
		}
	}
	pl.Declared = pl.Sources[0].Source.Partitioner
	pl.Hash = pl.Declared
	for _, n := range pl.Sources {
		pl.keys[n] = n.Source.Keys[max(slices.IndexFunc(n.Source.Keys, pl.stores), 0)]
	}
	return pl
}

// stores reports whether the rows of any of the stores have keys of the given serde.
func (pl *Placement) stores(keys storespec.Named) bool {
	return slices.ContainsFunc(pl.Stores, func(s *storespec.Spec) bool {
		_, ok := suffixAfter(keys, s.Keys)
		return ok
	})
}

// ToTask places a record whose key is a task's number, in 4 bytes, at that task.
var ToTask = partitioner.Custom("task", func(key []byte, _ int32) int32 { return int32(binary.BigEndian.Uint32(key)) })

// Keys returns the serde by whose bytes the records of one of the sources are placed.
func (pl *Placement) Keys(source *Node) storespec.Named { return pl.keys[source] }

// Suffix returns how many bytes at the end of a store's keys are not hashed. ok says that the rest are
// written by the serde that places its records.
func (pl *Placement) Suffix(s *storespec.Spec) (suffix int, ok bool) {
	for _, n := range pl.Sources {
		if suffix, ok := suffixAfter(pl.keys[n], s.Keys); ok {
			return suffix, true
		}
	}
	return WindowSuffix(s.Keys), false
}

// Assumed reports that only the user has promised a store's records to be at their keys' tasks.
func (pl *Placement) Assumed(s *storespec.Spec) bool { return pl.assumed[s] }

// WindowSuffix returns how many bytes at the end of a serde's keys are a window's.
func WindowSuffix(keys storespec.Named) (suffix int) {
	if windowed, ok := keys.(storespec.WindowedKeys); ok {
		_, suffix = windowed.Split()
	}
	return suffix
}

// suffixAfter returns how many bytes of a stored key follow those that are hashed in a record's key.
func suffixAfter(records, stored storespec.Named) (suffix int, ok bool) {
	if windowed, ok := records.(storespec.WindowedKeys); ok {
		records, _ = windowed.Split()
	} else if _, composite := records.(storespec.CompositeKeys); composite {
		return 0, false
	}
	for records != nil && stored != nil {
		windowed, ok := stored.(storespec.WindowedKeys)
		if !ok || stored.Name() == records.Name() {
			return suffix, stored.Name() == records.Name()
		}
		inner, n := windowed.Split()
		stored, suffix = inner, suffix+n
	}
	return 0, false
}

// PlacementOf returns the one that a source or a repartition's reader belongs to, or nil.
func (p *Plan) PlacementOf(source *Node) *Placement {
	for _, pl := range p.SubOf(source).Placements {
		if slices.Contains(pl.Sources, source) {
			return pl
		}
	}
	return nil
}

// PlacementOfStore returns nil for a store that is not kept by key.
func (sub *Sub) PlacementOfStore(s *storespec.Spec) *Placement {
	if i := slices.IndexFunc(sub.Placements, func(pl *Placement) bool { return slices.Contains(pl.Stores, s) }); i >= 0 {
		return sub.Placements[i]
	}
	return nil
}

// Partitioner returns the one that places the records in a source's forward topic, or in a repartition.
func (p *Plan) Partitioner(source *Node) partitioner.Partitioner {
	if pl := p.PlacementOf(source); pl != nil {
		return pl.Hash
	}
	return source.Source.Partitioner
}

// Forwards reports whether a source has a forward topic.
func (sub *Sub) Forwards(source *Node) bool {
	return slices.ContainsFunc(sub.Inputs, func(in Input) bool { return in.Forward && in.Node == source })
}

// Assumes reports that an input is one of the user's topics whose records are taken to be at their keys' tasks.
func (p *Plan) Assumes(in Input) bool {
	return in.Writer == nil && p.PlacementOf(in.Node) != nil && !p.SubOf(in.Node).Forwards(in.Node)
}

// StoreKeysWith notes that the keys of the records from n may be stored with another serde than their topic's.
func (n *Node) StoreKeysWith(keys storespec.Named) {
	switch {
	case n.Source != nil && n.Source.Repartition == nil:
		n.Source.Keys = append(n.Source.Keys, keys)
	case n.Stateless && !n.Rekeys:
		for _, in := range n.Inputs {
			in.StoreKeysWith(keys)
		}
	}
}

// KeyedTopics returns the sources whose records reach n with the keys that they were written with, and
// has the repartitions on their way carry their timestamps. It is empty if any others reach n.
func (n *Node) KeyedTopics() (sources []*Source) {
	way := closure(n.Inputs, (*Node).upstream)
	if slices.ContainsFunc(way, func(n *Node) bool {
		return n.Source == nil && n.Repartition == nil && !n.Stateless || n.Rekeys || len(n.Stores)+len(n.assumed) > 0
	}) {
		return nil
	}
	for _, n := range way {
		if n.Repartition != nil {
			n.Repartition.KeepWritten = true
		} else if n.Source != nil && n.Source.Repartition == nil {
			sources = append(sources, n.Source)
		}
	}
	return sources
}
