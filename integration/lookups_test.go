package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

type textTable = ktable.Table[string, string]

var waysToATable = map[string]func(*topology.Topology, topology.Topic[string, string]) textTable{
	"from": func(t *topology.Topology, rows topology.Topic[string, string]) textTable {
		return ktable.From(t, rows, "rows")
	},
	"preloaded": func(t *topology.Topology, rows topology.Topic[string, string]) textTable {
		return ktable.Preloaded(t, rows, "rows")
	},
	"map": func(t *topology.Topology, rows topology.Topic[string, string]) textTable {
		mapped := kstream.Map(kstream.From(t, rows), func(k, v string) (string, string) { return k, v })
		return kstream.ToTable(mapped.WithKeySerde(serde.String()).WithValueSerde(serde.String()), "rows")
	},
}

func (r *rig) lookupJob(way string) *topology.Topology {
	t := topology.New()
	kstream.LeftJoinTable(kstream.From(t, textTopic(r.in)), waysToATable[way](t, textTopic(tableOf(r.id))), "join", showMatch).To(textTopic(r.out))
	return t
}

// The table takes several fetches, and all its rows are stamped later than the events.
func TestALookupFindsATableThatWasLoadedAfterItsEvents(t *testing.T) {
	for _, way := range []string{"from", "map"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			const keys, partitions = 3000, 2
			r := newRig(t, partitions)
			kafkatest.CreateTopic(t, r.brokers, tableOf(r.id), partitions, forever)
			padding, want := strings.Repeat("x", 2000), map[string]string{}
			load := func(from int) {
				var rows, events []row
				for i := from; i < from+keys; i++ {
					key := fmt.Sprint("key-", i)
					rows, events = append(rows, row{key: key, line: key + padding}), append(events, row{key: key, line: "click", at: time.Unix(1_000_000, 0)})
					want[key] = "click=" + key + padding
				}
				slices.Reverse(events)
				r.produce(placeRows(tableOf(r.id), partitions, rows...)...)
				r.produce(placeRows(r.in, partitions, events...)...)
			}
			check := func() {
				r.awaitConsumed()
				got := r.table()
				require.Len(t, got, len(want))
				for key, value := range got {
					require.Equal(t, want[key], value)
				}
			}
			load(0)
			r.runTo(r.lookupJob(way), r.config())
			check()
			load(keys)
			r.start(r.lookupJob(way), r.config())
			check()
		})
	}
}

func TestALookupWaitsForRowsBehindAnOpenTransaction(t *testing.T) {
	for way := range waysToATable {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			table := tableOf(r.id)
			kafkatest.CreateTopic(t, r.brokers, table, 1, forever)
			commit := r.produceUncommitted(&kgo.Record{Topic: table, Key: []byte("other"), Value: []byte("iron")})
			r.produce(&kgo.Record{Topic: table, Key: []byte("u"), Value: []byte("gold")})
			r.produce(&kgo.Record{Topic: r.in, Key: []byte("u"), Value: []byte("click")})
			in := r.start(r.lookupJob(way), r.config())
			r.await("the task has heard of both topics", func() bool {
				for _, task := range in.Status().Tasks {
					if len(task.Inputs) >= 2 && !slices.ContainsFunc(task.Inputs, func(in kappa.InputStatus) bool { return in.Lag < 0 }) {
						return true
					}
				}
				return false
			})
			commit()
			require.Equal(t, []string{"click=gold"}, r.values(r.out, 1))
		})
	}
}

// One task is held up in front of the versions of an idle table, so that its last commit still calls its partition idle.
func TestAnAsOfJoinWaitsForTheVersionsOfATableThatHasJustWoken(t *testing.T) {
	t.Parallel()
	const keys = 8
	r := newRig(t, 2)
	table := tableOf(r.id)
	kafkatest.CreateTopic(t, r.brokers, table, 2, forever)
	var entered atomic.Bool
	gate := make(chan struct{})
	top := topology.New()
	events := kstream.TryMapValues(kstream.From(top, textTopic(r.in)), func(ctx context.Context, _, value string) (string, error) {
		if value == "gate" {
			entered.Store(true)
			select {
			case <-gate:
			case <-ctx.Done():
			}
		}
		return value, ctx.Err()
	})
	versions := ktable.VersionedFrom(top, textTopic(table).WithIdleTimeout(idleTimeout), time.Hour)
	kstream.LeftJoinAsOf(events, versions, "join", showMatch).To(textTopic(r.out))
	cfg := r.config()
	cfg.Workers = 2
	r.start(top, cfg)
	allIdle := func(_ int32, m progress.Mark) bool { return m.Idle }
	r.awaitMarks("the table is idle", table, allIdle)
	r.awaitMarks("every task has heard so", r.id+"-"+table+"-forward", allIdle)

	held := row{key: "held", line: "gate"}
	first := placeRows(r.in, 2, held)[0]
	r.produce(first)
	r.await("a task is held up", entered.Load)
	want := map[string]string{held.key: "gate="}
	var rows, clicks []*kgo.Record
	for i := range keys {
		key := fmt.Sprint("key-", i)
		rows = append(rows, &kgo.Record{Topic: table, Partition: first.Partition, Key: []byte(key), Value: []byte("gold")})
		clicks = append(clicks, &kgo.Record{Topic: r.in, Partition: 1 - first.Partition, Key: []byte(key), Value: []byte("click")})
		want[key] = "click=gold"
	}
	r.produce(rows...)
	r.produce(clicks...)
	r.await("the other task has taken the clicks", func() bool { return r.committed(r.in)[1-first.Partition] == keys })
	close(gate)
	r.values(r.out, len(want))
	require.Equal(t, want, r.table())
}
