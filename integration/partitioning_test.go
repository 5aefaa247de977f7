package integration

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// lookupJob joins the input to a table whose keys are placed by p. With rekey, a record's
// value is taken as its key.
func lookupJob(id string, p partitioner.Partitioner, rekey bool) *topology.Topology {
	t := topology.New()
	table := ktable.Preloaded(t, textTopic(tableOf(id)).WithPartitioner(p), "rows")
	s := kstream.From(t, textTopic(inputOf(id)))
	if rekey {
		s = kstream.KeyBy(s, serde.String(), func(_, v string) string { return v })
	}
	kstream.LeftJoinTable(s, table, regroupName, showMatch).To(textTopic(outputOf(id)))
	return t
}

// askAll looks up each row's key, and returns the answers that should come.
func (r *rig) askAll(rows []row) map[string]string {
	want := map[string]string{}
	var keys []string
	for _, row := range rows {
		keys, want[row.key] = append(keys, row.key), row.key+"="+row.line
	}
	r.ask(0, keys...)
	return want
}

func TestJoinFindsRowsPlacedByJavasHash(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	kafkatest.CreateTopic(t, r.brokers, tableOf(r.id), 10, forever)
	rows := numberedRows(200, "row ")
	r.produce(placeRows(tableOf(r.id), 10, rows...)...)
	want := r.askAll(rows)

	in := r.runTo(lookupJob(r.id, partitioner.Murmur2(), true), r.config())
	assert.Equal(t, want, r.table())
	assert.Zero(t, in.Status().Counts.Misplaced)
	assert.Len(t, r.ends(r.repartition()), 10)
}

func TestEveryKeyedStepTakesKeysFromAnyProducer(t *testing.T) {
	t.Parallel()
	k := newRig(t, 1).keyed(4)
	clients := k.clients()
	for range 20 {
		k.step(clients)
	}
	a, b := k.serve(), k.serve()
	k.requireAnswers(a)
	for range 20 {
		k.step(clients)
	}
	k.requireAnswers(b)
	a.stop()
	b.stop()
	k.requireExact(k.config())
}

func TestKeysThatOneHashPlacedAreNotForwarded(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	send := r.sarama()
	for i := range 60 {
		key := fmt.Sprint("key-", i)
		require.NoError(t, send(&kgo.Record{Topic: r.in, Key: []byte(key), Value: []byte(key)}))
		r.want[key]++
	}
	in := r.runTo(countJob(r.id), r.config())
	assert.Equal(t, r.want, r.counts())
	assert.Zero(t, in.Status().Counts.Misplaced)
}

func TestJoinFindsRowsPlacedByAnotherHashThanItsStream(t *testing.T) {
	t.Parallel()
	for _, p := range []partitioner.Partitioner{partitioner.Murmur2(), partitioner.FNV()} {
		t.Run("said to be "+p.Name(), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			kafkatest.CreateTopic(t, r.brokers, tableOf(r.id), 3, forever)
			rows, send := numberedRows(60, "row "), r.sarama()
			for _, rec := range placeRows(tableOf(r.id), 3, rows...) {
				require.NoError(t, send(rec))
			}
			want := r.askAll(rows)
			r.runTo(lookupJob(r.id, p, true), r.config())
			assert.Equal(t, want, r.table())
		})
	}
}

func TestAHotKeyIsCombinedBeforeItsRepartition(t *testing.T) {
	t.Parallel()
	const records = 20_000
	r := newRig(t, 4)
	input := make([]*kgo.Record, records)
	for i := range input {
		value := fmt.Sprint("key-", i%2*(i%100))
		input[i] = &kgo.Record{Topic: r.in, Partition: int32(i / 2 % 4), Value: []byte(value)}
		r.want[value]++
	}
	r.produce(input...)
	require.EqualValues(t, records/2, r.want["key-0"])
	r.runTo(regroupJob(r.id), r.config())
	assert.Equal(t, r.want, r.counts())
	assert.Less(t, sum(r.ends(r.repartition())), int64(records/4), "the hot key alone has twice as many")
}

func TestForeignKeyJoinAcrossPartitionCounts(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	kafkatest.CreateTopic(t, r.brokers, tableOf(r.id), 5, forever)
	random := rand.New(rand.NewPCG(9, 0))
	// write makes n changes, one in five a delete, and returns the rows that are left.
	write := func(topic string, partitions, n int, change func(i int) row) map[string]string {
		rows, changes := map[string]string{}, make([]row, n)
		for i := range changes {
			c := change(i)
			if rows[c.key] = c.line; random.IntN(5) == 0 {
				delete(rows, c.key)
				c.line = ""
			}
			changes[i] = c
		}
		r.produce(placeRows(topic, partitions, changes...)...)
		return rows
	}
	left := write(r.in, 3, 2000, func(int) row {
		return row{key: fmt.Sprint("left-", random.IntN(300)), line: fmt.Sprint("right-", random.IntN(40))}
	})
	right := write(tableOf(r.id), 5, 200, func(i int) row {
		return row{key: fmt.Sprint("right-", random.IntN(35)), line: fmt.Sprint("version ", i)}
	})
	want := map[string]string{}
	for key, foreign := range left {
		if found, ok := right[foreign]; ok {
			want[key] = foreign + "=" + found
		}
	}
	require.Less(t, len(want), len(left))

	job := topology.New()
	ktable.JoinForeign(ktable.From(job, textTopic(r.in), "left"), ktable.From(job, textTopic(tableOf(r.id)), "right"), "joined",
		func(_, foreign string) (string, bool) { return foreign, true },
		func(_, foreign, found string) string { return foreign + "=" + found }).To(textTopic(r.out))
	for _, in := range []*instance{r.startTo(job, r.config(), kappa.Bound{}), r.startTo(job, r.config(), kappa.Bound{})} {
		require.NoError(t, in.wait())
	}
	assert.Equal(t, want, r.table())
}
