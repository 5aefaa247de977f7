// Package rows reads a store's rows by the topology's description alone. docs/formats.md has the bytes. It is pure.
package rows

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/serde"
)

// Kind is what an entry is to the user.
type Kind string

// The kinds.
const (
	Value   Kind = "value"
	Window  Kind = "window"
	Part    Kind = "part"
	Timer   Kind = "timer"
	Waiting Kind = "waiting"
	Version Kind = "version"
	Left    Kind = "left"
	Right   Kind = "right"
	// Item is a list's, and Member a map's or a set's.
	Item   Kind = "item"
	Member Kind = "member"
	// Index is what a step keeps for itself.
	Index Kind = "index"
)

// Entry is what a row holds of one key.
type Entry struct {
	Kind Kind
	// Key is the user's, without any window, and nil if the entry belongs to no one key.
	Key []byte
	// Start and End are a window's, as far as they are known. Index is the number of a window of records, or of an item.
	Start, End, Index serde.Optional[int64]
	Time              int64
	// Value has no flag and no version, and is nil for a null. Serde names its format, and is empty for kappa's own.
	Value []byte
	Serde string
	// Field is a member's, and FieldSerde names its format.
	Field      []byte
	FieldSerde string
	// Whole says that the row holds nothing but the value.
	Whole bool
}

// Store reads the rows of one.
type Store struct {
	manifest.Internal
	// Keys is how the user's keys are written.
	Keys Keys
	// Node is the index of the first that uses the store.
	Node int
	step string
}

// Of returns the stores of a topology, each after those that feed it.
func Of(m *manifest.Manifest) (stores []*Store) {
	for _, t := range m.Internal {
		node := slices.IndexFunc(m.Nodes, func(n manifest.Node) bool { return slices.Contains(n.Stores, t.Name) })
		if t.Store != "" && !t.Retired && node >= 0 {
			stores = append(stores, &Store{Internal: t, Keys: keysOf(t), Node: node, step: m.Nodes[node].Kind})
		}
	}
	for _, s := range stores {
		if i := slices.IndexFunc(stores, func(of *Store) bool { return s.Indexes(of) }); i >= 0 {
			s.Keys = stores[i].Keys
		}
		// A task's ranking is kept under no key, and has those of the table before it in its rows.
		if before := ancestor(m, stores, s.Node); s.Layout == rowkey.TaskRanking && before != nil {
			s.Keys = before.Keys
			s.Keys.windows = append([]string{"window("}, s.Keys.windows...)
		}
	}
	slices.SortStableFunc(stores, func(a, b *Store) int { return a.Node - b.Node })
	return stores
}

// Indexes reports whether s is the expiry index of another store.
func (s *Store) Indexes(other *Store) bool {
	return s.Store == storespec.ExpiryKind && s.Name == other.Name+"-expiry"
}

// ancestor returns the nearest store before a node, along its first inputs.
func ancestor(m *manifest.Manifest, stores []*Store, node int) *Store {
	for before := m.Before(node); len(before) > 0; before = m.Before(before[0]) {
		if i := slices.IndexFunc(stores, func(s *Store) bool { return s.Node == before[0] }); i >= 0 {
			return stores[i]
		}
	}
	return nil
}

// Entries returns those of a row. One that is malformed is an [Index] with the row's bytes.
func (s *Store) Entries(key, value []byte, time int64) []Entry {
	if s.Layout == rowkey.StreamJoin && bytes.HasPrefix(key, []byte("b")) {
		var all []Entry
		for f := (operator.Fields{Rest: value}); len(f.Rest) > 0; {
			if stem, held := f.Bytes(), f.Bytes(); f.Err == nil && !bytes.HasPrefix(stem, []byte("b")) {
				all = append(all, s.Entries(stem, held, time)...)
			} else {
				return []Entry{{Kind: Index, Time: time, Value: value}}
			}
		}
		return all
	}
	if s.Layout != rowkey.Order && s.Layout != rowkey.AsOf || !bytes.HasPrefix(key, []byte("o")) {
		return s.entries(key, value, time)
	}
	records, err := operator.WaitingRecords(key, value)
	if err != nil {
		return []Entry{{Kind: Index, Time: time, Value: value}}
	}
	var all []Entry
	for _, r := range records {
		all = append(all, s.entries(r.Stem, r.Held, r.Time())...)
	}
	return all
}

// entries is Entries for a row of no more than one key.
func (s *Store) entries(key, value []byte, time int64) []Entry {
	e := Entry{Kind: Index, Time: time, Value: value}
	own, keyed := s.Layout.Key(key)
	if s.Layout == rowkey.EveryTask {
		own, keyed = key, true
	}
	if keyed && s.Keys.cut(own, &e) {
		if parsed := e; s.parse(&parsed, key, len(own)) {
			e = parsed
		}
	}
	if s.Store == storespec.PatternKind && e.Key != nil {
		return s.matching(e)
	}
	return []Entry{e}
}

// matching returns an entry for each record in a key's partial matches.
func (s *Store) matching(row Entry) (all []Entry) {
	f := &operator.Fields{Rest: row.Value}
	for n := f.Number(); n > 0; n-- {
		e := row
		if e.Time = f.Number(); !s.part(&e, Waiting, 1, optional(f), f) {
			return []Entry{row}
		}
		all = append(all, e)
	}
	return all
}

// member fills in an entry of a list, a map or a set. rest follows the user's key in the row's.
func (s *Store) member(e *Entry, tag, rest string) bool {
	switch {
	case tag == storespec.TagItem && len(rest) == 8:
		e.Index = serde.Some(int64(binary.BigEndian.Uint64([]byte(rest))))
		return s.part(e, Item, 1, e.Value, &operator.Fields{})
	case tag == storespec.TagMember && len(rest) >= 8:
		rest = rest[8:]
	case tag != storespec.TagField:
		return false
	}
	e.Field, e.FieldSerde = s.open(2, []byte(rest))
	return s.part(e, Member, 1, e.Value, &operator.Fields{})
}

// Paired reports that the rows hold together with those of another store of the same step.
func (s *Store) Paired() bool { return s.step == "count-distinct" || s.step == "top-n" }

// Summarized reports that a row has more than it shows, so that no value can replace it.
func (s *Store) Summarized() bool { return s.step == "summarize" || s.Store == storespec.PatternKind }

// parse fills in an entry by its row's tag, unless it is none of the user's.
func (s *Store) parse(e *Entry, key []byte, keySize int) bool {
	if s.Store == storespec.PatternKind || s.step == "top-n" && s.Layout == rowkey.Plain {
		return false
	}
	if s.Layout == rowkey.Plain || s.Layout == rowkey.EveryTask {
		return s.whole(e, Value)
	}
	// The times that follow a key with its length.
	after := string(key[min(3+keySize, len(key)):])
	f := &operator.Fields{Rest: e.Value}
	switch layout, tag := s.Layout, key[0]; {
	case layout == rowkey.Members:
		return s.member(e, string(key[:1]), after)
	case tag == 'w':
		e.Start, e.End = serde.Some(state.TimeAt(string(key), 9)), serde.Some(state.TimeAt(string(key), 1))
		if !strings.HasPrefix(s.Store, "sessions") && !strings.HasPrefix(s.Store, "sliding") {
			e.End.Value++
		}
		return s.whole(e, Window)
	case tag == 'p' && layout == rowkey.Windows && len(after) == 8:
		e.Time = state.TimeAt(after, 0)
		return s.whole(e, Part)
	case tag == 'a':
		return s.whole(e, Window)
	case tag == 't' && layout == rowkey.Tagged:
		e.Kind, e.Time, e.Value = Timer, state.TimeAt(string(key), 1), nil
		return true
	case tag == 'r' && layout == rowkey.Timeline && len(after) == 16:
		if e.Start = serde.Some(state.TimeAt(after, 0)); s.Store == "session" {
			e.Start, e.End = serde.Some(state.TimeAt(after, 8)), e.Start
		}
		return s.whole(e, Window)
	case tag == 'o':
		return s.held(e, Waiting, 1, f)
	case layout == rowkey.StreamJoin && (tag == 'l' || tag == 'r') && len(after) >= 8:
		if e.Time = state.TimeAt(after, 0); tag == 'l' {
			return s.held(e, Left, 1, f)
		}
		return s.held(e, Right, 2, f)
	case tag == 'h':
		f.Number()
		f.Number()
		f.Number()
		f.Bytes()
		return s.part(e, Waiting, 1, f.Bytes(), f)
	case tag == 'v':
		return s.part(e, Version, 2, optional(f), f)
	case tag == 'l' && layout == rowkey.Referrers:
		f.Number()
		f.Bytes()
		f.Number()
		current, _, awaiting := optional(f), optional(f), optional(f)
		if awaiting != nil {
			current = awaiting
		}
		return s.part(e, Left, 2, current, f)
	case tag == 'r' && layout == rowkey.Referred:
		return s.part(e, Right, 1, e.Value, f)
	case tag == 'l' && layout == rowkey.Tagged:
		return s.part(e, Left, 1, e.Value, f)
	case tag == 'r' && layout == rowkey.Tagged:
		return s.part(e, Right, 2, e.Value, f)
	}
	return false
}

func (s *Store) whole(e *Entry, kind Kind) bool {
	e.Whole = true
	return s.part(e, kind, 1, e.Value, &operator.Fields{})
}

func (s *Store) held(e *Entry, kind Kind, holds int, f *operator.Fields) bool {
	f.Number()
	f.Number()
	f.Number()
	return s.part(e, kind, holds, f.Bytes(), f)
}

// part takes a value of the store's type number holds, which has been read from f.
func (s *Store) part(e *Entry, kind Kind, holds int, stored []byte, f *operator.Fields) bool {
	e.Kind = kind
	e.Value, e.Serde = s.open(holds, stored)
	return f.Err == nil
}

func optional(f *operator.Fields) []byte {
	if f.Number() == 0 {
		return nil
	}
	return f.Bytes()
}
