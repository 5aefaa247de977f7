package control

import (
	"crypto/rand"
	"maps"
	"slices"
	"strings"
)

// PlacementPrefix begins the keys of each [Placement].
const PlacementPrefix = "placement/"

// Placement has the name of the hash that places the keys of each of some stores.
//
// Instances that start together each write one, under keys of their own, and all adopt for each
// store whichever comes first in the log.
type Placement map[string]string

// Record returns the placement as it is stored, under a new key.
func (p Placement) Record() Record { return encode(PlacementPrefix+rand.Text(), &p) }

// Placement returns that of all the stores that have one.
func (l Log) Placement() (Placement, error) {
	all := Placement{}
	for _, r := range slices.Backward(l) {
		if strings.HasPrefix(r.Key, PlacementPrefix) {
			p, err := decode[Placement](r.Key, r.Value)
			if err != nil {
				return nil, err
			}
			maps.Copy(all, *p)
		}
	}
	return all, nil
}
