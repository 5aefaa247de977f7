package state

import (
	"slices"
	"strings"
)

// groups is the index of a section whose scans each keep to the rows of one of the user's
// keys. It finds those by hash, and orders only them.
type groups struct {
	// at is where the length of the user's key is in a row's key.
	at int
	// Keys that share a hash share a group, which is as good an order for them.
	byHash map[uint32][]*entry
}

func (s *section) scanByKey() {
	s.index = &groups{at: len(s.prefix), byHash: map[uint32][]*entry{}}
	for r := range s.rows.live() {
		s.index.add(r)
	}
}

// locate returns key's group, and the place in it of the first row at or after key.
func (g *groups) locate(key string) (hash uint32, rows []*entry, i int) {
	hash = hashOf(key[:g.at+2+int(key[g.at])<<8+int(key[g.at+1])])
	rows = g.byHash[hash]
	return hash, rows, position(rows, key)
}

func (g *groups) add(r *entry) {
	hash, rows, i := g.locate(r.key)
	g.byHash[hash] = slices.Insert(rows, i, r)
}

func (g *groups) remove(r *entry) {
	switch hash, rows, i := g.locate(r.key); {
	case len(rows) == 1:
		delete(g.byHash, hash)
	case i < len(rows)/2:
		// Rows mostly come at one end and go at the other.
		copy(rows[1:], rows[:i])
		rows[0], g.byHash[hash] = nil, rows[1:]
	default:
		g.byHash[hash] = slices.Delete(rows, i, i+1)
	}
}

func (g *groups) collect(rows []*entry, from, to string, reverse bool, n int) []*entry {
	_, group, i := g.locate(from)
	group = group[i:]
	if group = group[:position(group, to)]; !reverse {
		return append(rows, group[:min(n, len(group))]...)
	}
	for i := len(group) - 1; i >= max(len(group)-n, 0); i-- {
		rows = append(rows, group[i])
	}
	return rows
}

func position(rows []*entry, key string) int {
	i, _ := slices.BinarySearchFunc(rows, key, func(r *entry, key string) int { return strings.Compare(r.key, key) })
	return i
}
