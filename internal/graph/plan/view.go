package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kappa/kappa/internal/graph/storespec"
)

// View is a table that can be queried, and has no store of its own.
type View struct {
	Name string
	// Store has the rows from which it is computed. Global is set instead for a global table, and is its topic.
	Store, Global string
	Entries       *storespec.Entries
}

// StoreNamed returns one of the graph's, or nil.
func (g *Graph) StoreNamed(name string) *storespec.Spec {
	for _, n := range g.Nodes {
		if i := slices.IndexFunc(n.Stores, func(s *storespec.Spec) bool { return s.Name == name }); i >= 0 {
			return n.Stores[i]
		}
	}
	return nil
}

// AddView has queries of it served. remedy says how to give it another name.
func (g *Graph) AddView(v View, remedy string) error {
	clash := func() error {
		if s := g.StoreNamed(v.Name); s != nil && s.Entries != nil && s.Entries.Declared.Load() {
			return fmt.Errorf("a store and a table are both to be queried as %q; %s", v.Name, remedy)
		}
		return nil
	}
	switch err := cmp.Or(CheckName("the table's name", v.Name), clash()); {
	case g.Compiled():
		return fmt.Errorf("the application of table %q has been made already; declare the query before kappa.New", v.Name)
	case slices.ContainsFunc(g.Views, func(other View) bool { return other.Name == v.Name }):
		return fmt.Errorf("two tables are to be queried as %q; %s", v.Name, remedy)
	case err != nil:
		return err
	}
	v.Entries.Declared.Store(true)
	g.Views = append(g.Views, v)
	if len(g.Nodes) > 0 {
		g.Nodes[0].FaultIf(clash)
	}
	return nil
}
