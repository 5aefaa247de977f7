// Package rowkey finds the user's key in the keys of a store's rows, for those who work on a changelog
// without the topology's code. docs/formats.md has the bytes.
package rowkey

import "encoding/binary"

// Layout names where a store's rows have their keys. It is kept in the topology's description.
type Layout string

// The layouts.
const (
	// Plain rows have no key but the user's.
	Plain Layout = "plain"
	// Tagged rows have a tag before it, and in a queue also a time.
	Tagged      Layout = "tagged"
	Suppress    Layout = "suppress"
	Timeline    Layout = "timeline"
	Windows     Layout = "windows"
	Rewindow    Layout = "rewindow"
	Order       Layout = "order"
	AsOf        Layout = "as-of"
	StreamJoin  Layout = "stream-join"
	Referrers   Layout = "foreign-key-left"
	Referred    Layout = "foreign-key-right"
	TaskRanking Layout = "task-ranking"
	Ranking     Layout = "ranking"
	// Members has a row for each member of a key's list, map or set.
	Members Layout = "members"
	// EveryTask is that of a store of which each task has the whole.
	EveryTask Layout = "every-task"
)

// position is where the key starts. A sized one follows its length, and any other runs to the end.
type position struct {
	at    int
	sized bool
}

// positions has those of each layout's tags. A tag that is left out is of rows that belong to no one key.
var positions = map[Layout]map[byte]position{
	Tagged:      {'a': {at: 1}, 'k': {at: 1}, 'l': {at: 1}, 'n': {at: 1}, 'r': {at: 1}, 't': {at: 9}, 'x': {at: 9}},
	Suppress:    {'h': {at: 1}, 'x': {at: 17}},
	Timeline:    {'r': {1, true}, 'x': {9, true}},
	Windows:     {'w': {at: 17}, 'e': {at: 17}, 'n': {at: 1}, 's': {1, true}, 'p': {1, true}, 'x': {at: 9}},
	Rewindow:    {'w': {at: 17}, 'e': {at: 17}, 'p': {9, true}},
	Ranking:     {'w': {at: 17}, 'e': {at: 17}, 'p': {9, true}},
	Order:       {'o': {25, true}},
	AsOf:        {'o': {25, true}, 'v': {1, true}, 'x': {10, true}},
	StreamJoin:  {'l': {1, true}, 'r': {1, true}, 'm': {2, true}, 'x': {10, true}, 'y': {11, true}},
	Referrers:   {'l': {at: 1}},
	Referred:    {'r': {at: 1}, 's': {1, true}},
	TaskRanking: {'p': {at: 11}},
	Members:     {'n': {at: 1}, 'i': {1, true}, 'f': {1, true}, 'g': {1, true}},
}

// Key returns the user's key in a row's, unless the row belongs to no one key.
func (l Layout) Key(row []byte) (key []byte, ok bool) {
	if l == Plain || len(row) == 0 {
		return row, l == Plain
	}
	p, ok := positions[l][row[0]]
	if !ok || len(row) < p.at {
		return nil, false
	}
	if key = row[p.at:]; !p.sized {
		return key, true
	}
	if len(key) < 2 || len(key) < 2+int(binary.BigEndian.Uint16(key)) {
		return nil, false
	}
	return key[2:][:binary.BigEndian.Uint16(key)], true
}
