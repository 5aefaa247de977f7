package plan

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/graph/storespec"
)

// A serde that leaves a part of its type out can still keep what it has read itself. So such a type is refused
// only where the user's functions may have filled that part.

// Makes notes that the user's functions make, at this node, values that the serdes will write. Any may be nil.
func (n *Node) Makes(serdes ...storespec.Named) {
	for _, s := range serdes {
		n.made = append(n.made, shape.Of(s).Current().Type)
	}
}

// Copies records a fault if values that reach the node would lose something by passing through a serde.
func (n *Node) Copies(s storespec.Named) { n.FaultIf(func() error { return n.checkLoss(s, false) }) }

// checkLoss is told whether the values are the node's own making.
func (n *Node) checkLoss(s storespec.Named, own bool) error {
	v := shape.Of(s).Current()
	made := func(up *Node) bool { return slices.Contains(up.made, v.Type) }
	if v.Loss == "" || !own && v.Type != reflect.Type(nil) && !n.Upstream(made) {
		return nil
	}
	return fmt.Errorf("its serde would not give back all that it is given: %s", v.Loss)
}

// checkSerdes takes those of a store or a repartition, the keys' first.
func (n *Node) checkSerdes(serdes []storespec.Named, own bool) error {
	for i, s := range serdes {
		if err := n.checkLoss(s, own); err != nil {
			return err
		}
		if i == 0 && len(shape.Of(s)) > 1 {
			return fmt.Errorf("its keys have a serde.Migrated, which converts only values; for keys of another type, give it a new name")
		}
	}
	return nil
}
