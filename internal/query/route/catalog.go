package route

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/partitioner"
)

// Store is a store that can be queried, once it has been declared.
type Store struct {
	Name, Changelog string
	Entries         *storespec.Entries

	// Global says that it is a global table, whose topic is Changelog.
	Global bool
	// stored is the name of the store that has its rows. sub and index find its replica in a task.
	stored string
	sub    string
	index  int
	// declared is the partitioner that the topology names for its records.
	declared partitioner.Partitioner
}

// catalog returns a plan's stores, by name.
func catalog(p *plan.Plan) (stores []*Store) {
	for _, sub := range p.Subs {
		for i, spec := range sub.Stores {
			views := slices.DeleteFunc(slices.Clone(p.Graph.Views), func(v plan.View) bool { return v.Store != spec.Name })
			for _, v := range append(views, plan.View{Name: spec.Name, Entries: spec.Entries}) {
				if v.Entries != nil {
					stores = append(stores, &Store{
						Name: v.Name, Changelog: p.ChangelogTopic(spec.Name), Entries: v.Entries,
						stored: spec.Name, sub: sub.ID, index: i, declared: sub.PlacementOfStore(spec).Declared,
					})
				}
			}
		}
	}
	for _, v := range p.Graph.Views {
		if v.Global != "" {
			stores = append(stores, &Store{Name: v.Name, Changelog: v.Global, Entries: v.Entries, Global: true})
		}
	}
	slices.SortFunc(stores, func(a, b *Store) int { return strings.Compare(a.Name, b.Name) })
	return stores
}

// partitions returns those that may have what a request wants. t is the store's changelog.
func (s *Store) partitions(r *Request, t manifest.Internal) ([]int32, error) {
	hash, known := flow.HashNamed(t.Hash, s.declared)
	if r.Key == nil || r.Everywhere || !known || t.OtherSerde || len(r.Key) < t.Suffix {
		all := make([]int32, t.Partitions)
		for i := range all {
			all[i] = int32(i)
		}
		return all, nil
	}
	placement := flow.NewPlacement(hash, nil)
	p, err := placement.Partition(r.Key[:len(r.Key)-t.Suffix], t.Partitions)
	if panicked, ok := errors.AsType[*usercode.PanicError](err); ok {
		return nil, Bad("the partitioner cannot place the key: %v", panicked.Value)
	}
	return []int32{p}, err
}

// Stores returns the stores that have been declared for queries, by name.
func (r *Router) Stores() []*Store {
	return slices.DeleteFunc(slices.Clone(r.stores), func(s *Store) bool { return !s.Entries.Declared.Load() })
}

// Store returns the one with the given name. Its error does not tell a store that has not been
// declared from one that does not exist.
func (r *Router) Store(name string) (*Store, error) {
	names := []string{}
	for _, s := range r.stores {
		switch {
		case !s.Entries.Declared.Load():
		case s.Name == name:
			return s, nil
		default:
			names = append(names, s.Name)
		}
	}
	return nil, fmt.Errorf("%w: application %s has no store %.250q that can be queried; it has %q. Declare a store with query.Table, query.Store or their like while building the topology",
		ErrUnknownStore, r.app, name, names)
}
