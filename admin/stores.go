package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/state/changelog"
	"github.com/kappa/kappa/internal/task/rows"
	"github.com/kappa/kappa/serde"
)

// ErrNoStore means that an application has no store of that name.
var ErrNoStore = errors.New("no such store")

// Store sums up one of an application's stores.
type Store struct {
	Name string `json:"name"`
	// Kind is a phrase such as "key-value" or "tumbling 1m0s", and Node is the step that has the store.
	Kind string `json:"kind"`
	Node string `json:"node"`
	// Keys and Values name their formats.
	Keys       string `json:"keys"`
	Values     string `json:"values,omitempty"`
	Partitions int32  `json:"partitions"`
	Changelog  string `json:"changelog"`
	// Records counts the changelog's offsets, which are at least as many as the rows.
	Records int64 `json:"records"`
	// Filling says that a backfill has yet to hand it over.
	Filling bool `json:"filling,omitempty"`
}

// Stores returns an application's stores, each after those that feed it.
func (c *Client) Stores(ctx context.Context, id string) ([]Store, error) {
	s, err := c.load(ctx, id)
	if err != nil {
		return nil, err
	}
	spans, _, err := c.positions(ctx, s.InternalTopics(), nil)
	list := []Store{}
	for _, t := range rows.Of(s.Manifest) {
		store := Store{t.Name, t.Store, s.Nodes[t.Node].Name, t.Keys.Serde, t.Values().Serde, t.Partitions, t.Topic, 0, s.filling(t)}
		for _, span := range spans {
			if span.Topic == t.Topic {
				store.Records += span.End - span.Start
			}
		}
		list = append(list, store)
	}
	return list, err
}

func (s stored) filling(t *rows.Store) bool {
	return s.Backfill != nil && slices.Contains(s.Backfill.Stores, t.Name)
}

// stores returns the named ones, or without names all that are not being filled.
func (s stored) stores(names ...string) ([]*rows.Store, error) {
	if s.intent != nil {
		return nil, reset.Unfinished(s.App, s.intent)
	}
	all := rows.Of(s.Manifest)
	for _, name := range names {
		switch i := slices.IndexFunc(all, func(t *rows.Store) bool { return t.Name == name }); {
		case i < 0:
			return nil, fmt.Errorf("%w: application %q has none named %q; `kappa state list %[2]s` lists those that it has", ErrNoStore, s.App, name)
		case s.filling(all[i]):
			return nil, fmt.Errorf("%w: store %q is being filled from its history; try again once `kappa wait %s` has returned", ErrNotNow, name, s.App)
		}
	}
	return slices.DeleteFunc(all, func(t *rows.Store) bool {
		return s.filling(t) || len(names) > 0 && !slices.Contains(names, t.Name)
	}), nil
}

// Text is a key or a value as a person writes it.
type Text struct {
	Text string
	// Format is "string" for the text's own bytes, "hex", "base64", "json", "bool", or that of a number, such as "int64".
	// Default: the store's own, if that is one of those.
	Format string
}

// Row is what a store holds for a key, in one window or at one time.
type Row struct {
	Store     string
	Partition int32
	// Kind is one of:
	//   - "value": a key's value or aggregate
	//   - "window": that of a window or a session
	//   - "part": what a sliding window has for one instant
	//   - "timer": one that is due at Time
	//   - "waiting": a record or a change that is being held back, or is in a partial match
	//   - "version": a table's value from Time on, in an as-of join
	//   - "left" and "right": a record or a row on that side of a join
	//   - "item": a value in a list
	//   - "member": a field of a map, a value that has been counted as distinct, or a row that competes in a ranking
	//   - "index": what a step keeps for itself
	Kind string
	// Key is without any window. It is nil for a row that belongs to no one key.
	Key []byte
	// Start and End are a window's, as far as they are known, and Nth is the number of a window of records, or of an item.
	Start, End time.Time
	Nth        serde.Optional[int64]
	Time       time.Time
	// Value is nil for a null. A mean is JSON with a sum and a count, and a stat is its result.
	Value []byte
	// KeySerde and ValueSerde name the formats, and are empty for kappa's own. A row that has not changed
	// since a migration is as its earlier type has written it.
	KeySerde, ValueSerde string
	// Field is a member's, and FieldSerde names its format.
	Field      []byte
	FieldSerde string
}

func rowOf(t *rows.Store, partition int32, e rows.Entry) Row {
	at := func(millis serde.Optional[int64]) (t time.Time) {
		if millis.Valid {
			t = time.UnixMilli(millis.Value).UTC()
		}
		return t
	}
	// A row's time may stand for none, or for the end of time.
	timed := serde.Optional[int64]{Value: e.Time, Valid: e.Time >= 0 && e.Time <= eventtime.Max}
	return Row{t.Name, partition, string(e.Kind), e.Key, at(e.Start), at(e.End), e.Index, at(timed), e.Value, t.Keys.Serde, e.Serde, e.Field, e.FieldSerde}
}

// GetRows returns what a store holds for a key, as committed before the call: its value, or its windows, timers or
// records. It reads the changelog, so the application need not be running.
func (c *Client) GetRows(ctx context.Context, id, store string, key Text) ([]Row, error) {
	s, err := c.load(ctx, id)
	if err != nil {
		return nil, err
	}
	k, err := c.lookUp(ctx, s, store, key)
	if err != nil {
		return nil, err
	}
	return k.shown(), nil
}

// keyRows is a key's part of a store.
type keyRows struct {
	*rows.Store
	key   []byte
	found []foundEntry
}

type foundEntry struct {
	rows.Entry
	rowID
}

type rowID struct {
	partition int32
	rowKey    string
}

func (c *Client) lookUp(ctx context.Context, s stored, store string, key Text) (*keyRows, error) {
	stores, err := s.stores(store)
	if err != nil {
		return nil, err
	}
	k := &keyRows{Store: stores[0]}
	if k.key, err = rows.Encode(key.Text, key.Format, k.Keys.Version); err != nil {
		return nil, fmt.Errorf("the key for store %q: %w", store, err)
	}
	return k, c.find(ctx, k, reporter(nil), nil)
}

// find reads a changelog for a key's rows. If others is not nil, it is given every other record of every partition.
func (c *Client) find(ctx context.Context, k *keyRows, report reset.Report, others func(rowID, []byte)) error {
	spans, _, err := c.positions(ctx, []string{k.Topic}, nil)
	if err != nil {
		return err
	}
	if task, known := k.Task(k.key); known && others == nil && !k.Keys.Loose() {
		spans = slices.DeleteFunc(spans, func(m Move) bool { return m.Partition != task })
	}
	isKey, latest := k.Keys.Is(k.key), map[rowID][]rows.Entry{}
	err = c.scan(ctx, spans, "reading "+k.Topic, report, func(p wire.Partition, records []wire.Record, _ bool) error {
		for _, r := range records {
			id, isOther := rowID{p.Index, string(r.Key)}, func(e rows.Entry) bool { return !isKey(e.Key) }
			if delete(latest, id); r.Value != nil && len(slices.DeleteFunc(k.Entries(r.Key, r.Value, 0), isOther)) > 0 {
				latest[id] = slices.DeleteFunc(k.Entries([]byte(id.rowKey), bytes.Clone(r.Value), changelog.RowTime(&r)), isOther)
				r.Value = nil
			}
			if others != nil {
				others(id, r.Value)
			}
		}
		return nil
	})
	k.found = nil
	for id, entries := range latest {
		for _, e := range entries {
			k.found, k.key = append(k.found, foundEntry{e, id}), e.Key
		}
	}
	slices.SortStableFunc(k.found, func(a, b foundEntry) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.rowKey, b.rowKey))
	})
	return err
}

// shown leaves out what a step keeps for itself, unless it keeps nothing else.
func (k *keyRows) shown() []Row {
	list := []Row{}
	for _, f := range k.found {
		list = append(list, rowOf(k.Store, f.partition, f.Entry))
	}
	if own := slices.DeleteFunc(slices.Clone(list), func(r Row) bool { return r.Kind == string(rows.Index) }); len(own) > 0 {
		return own
	}
	return list
}

// tasks returns those that may have the key.
func (k *keyRows) tasks() (tasks []int32) {
	own, known := k.Task(k.key)
	for task := range k.Partitions {
		if !known || task == own || slices.ContainsFunc(k.found, func(f foundEntry) bool { return f.partition == task }) {
			tasks = append(tasks, task)
		}
	}
	return tasks
}
