package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/topology"
)

// globalJob looks each record's value up in a global table, and passes the answer on as
// the given instance's.
func globalJob(id, instance string) *topology.Topology {
	t := topology.New()
	table := ktable.GlobalFrom(t, textTopic(tableOf(id)))
	found := kstream.LeftJoinGlobal(kstream.From(t, textTopic(inputOf(id))), table, func(_, v string) (string, bool) { return v, true }, showMatch)
	kstream.MapValues(found, func(_, v string) string { return instance + v }).To(textTopic(outputOf(id)))
	return t
}

// ask looks keys up through a partition of the input. Each answer replaces the last for its key.
func (r *rig) ask(partition int32, keys ...string) {
	r.t.Helper()
	var records []*kgo.Record
	for _, key := range keys {
		records = append(records, &kgo.Record{Topic: r.in, Partition: partition, Key: []byte(key), Value: []byte(key)})
	}
	r.produce(records...)
}

func TestEveryInstanceGetsALateGlobalRow(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	kafkatest.CreateTopic(t, r.brokers, tableOf(r.id), 2, forever)
	r.produce(&kgo.Record{Topic: tableOf(r.id), Partition: 0, Key: []byte("a"), Value: []byte("1")})
	r.awaitShares(1, r.start(globalJob(r.id, "first "), r.config()), r.start(globalJob(r.id, "second "), r.config()))

	r.produce(&kgo.Record{Topic: tableOf(r.id), Partition: 1, Key: []byte("b"), Value: []byte("2")})
	answers := map[string]bool{}
	r.await("both instances have the row", func() bool {
		r.ask(0, "a", "b")
		r.ask(1, "a", "b")
		for _, answer := range r.values(r.out, 0) {
			answers[answer] = true
		}
		return answers["first b=2"] && answers["second b=2"]
	})
	delete(answers, "first b=")
	delete(answers, "second b=")
	assert.Equal(t, map[string]bool{"first a=1": true, "first b=2": true, "second a=1": true, "second b=2": true}, answers)
}

func TestGlobalTableIsLoadedResumedAndRebuilt(t *testing.T) {
	t.Parallel()
	const size = 5000
	r := newRig(t, 1)
	cfg, table := r.config(), tableOf(r.id)
	// The topic that is made anew has the same keys and timestamps at the same offsets.
	fill := func(n int, prefix string) {
		kafkatest.CreateTopic(t, r.brokers, table, 2, forever)
		rows := numberedRows(n, prefix)
		for i := range rows {
			rows[i].at = time.UnixMilli(epoch)
		}
		r.produce(placeRows(table, 2, rows...)...)
	}
	requireRun := func(loaded int, want map[string]string) {
		t.Helper()
		for key := range want {
			r.ask(0, key)
		}
		loads := r.runTo(globalJob(r.id, ""), cfg).log.find("loaded a global table")
		got := r.table()
		for key, value := range want {
			require.Equal(t, key+"="+value, got[key])
		}
		require.Len(t, loads, 1)
		require.EqualValues(t, loaded, loads[0].Records)
	}
	last := fmt.Sprint("key-", size-1)

	fill(size, "old ")
	requireRun(size, map[string]string{"key-0": "old 0", last: fmt.Sprint("old ", size-1), "extra": ""})

	r.produce(placeRows(table, 2, row{key: "extra", line: "added"}, row{key: last})...)
	requireRun(2, map[string]string{"key-0": "old 0", last: "", "extra": "added"})

	_, err := r.admin.DeleteTopic(t.Context(), table)
	require.NoError(t, err)
	fill(size+100, "new ")
	requireRun(size+100, map[string]string{"key-0": "new 0", last: fmt.Sprint("new ", size-1), "extra": ""})
}
