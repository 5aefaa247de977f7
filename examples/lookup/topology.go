package main

import (
	"strings"
	"time"

	"github.com/kappa/kappa/examples/internal/events"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// history reaches back to before 1970, so nothing is late and every version is kept. A
// service would keep only as much as its events can be behind.
const history = 250 * 365 * 24 * time.Hour

type key = serde.Optional[string]

// lookUpAsOf writes a line for each event, under the event's index, with the row that
// its key had at its time.
func lookUpAsOf(input topology.Topic[struct{}, events.Event], rows topology.Topic[key, events.Event], output topology.Topic[int64, string]) *topology.Topology {
	t := topology.New()
	table := ktable.VersionedFrom(t, rows, history)
	// Events arrive in any partition, so the join sends each to its key's task.
	keyed := kstream.KeyBy(kstream.From(t, input), serde.Nullable(serde.String()), keyOf)
	joined := kstream.LeftJoinAsOf(keyed, table, "as-of", withRow)
	kstream.Map(joined, func(_ key, e events.Event) (int64, string) { return e.Index, e.Line }).To(output)
	return t
}

func keyOf(_ struct{}, e events.Event) key { return e.Key }

// withRow joins the two as text, which keeps their numbers, escapes and order of fields.
func withRow(_ key, e events.Event, row serde.Optional[events.Event]) events.Event {
	found := "null"
	if row.Valid {
		found = strings.TrimSpace(row.Value.Line)
	}
	e.Line = `{"event":` + strings.TrimSpace(e.Line) + `,"row":` + found + `}`
	return e
}
