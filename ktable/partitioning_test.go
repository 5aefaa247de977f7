package ktable_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/partitioner"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

var tenEach = map[string]int32{"left": 10, "right": 10}

func lookUpIn(table text, s func(*topology.Topology) stream) *topology.Topology {
	top := topology.New()
	kstream.JoinTable(s(top), ktable.From(top, table, "rows"), "j", both).To(out)
	return top
}

func plainLeft(top *topology.Topology) stream { return kstream.From(top, left) }

func rekeyedLeft(top *topology.Topology) stream { return byValue(kstream.From(top, left)) }

func TestAJoinFindsAKeyThatJavaPlaced(t *testing.T) {
	r := run{topotest.Start(t, lookUpIn(right, rekeyedLeft), tenEach), t}
	topotest.PipeTo(t, r.Driver, right, partitioner.Murmur2().Partition([]byte("k"), 10), "k=row")
	r.step(left, "a=k", "k=k+row")
	assert.Zero(t, r.Counts().Misplaced)
}

func TestKeysPlacedByAnotherHashAreForwardedUnlessItIsNamed(t *testing.T) {
	fnv := right.WithPartitioner(partitioner.FNV())
	require.NotEqual(t, partitioner.Murmur2().Partition([]byte("key"), 10), partitioner.FNV().Partition([]byte("key"), 10))

	r := run{topotest.Start(t, lookUpIn(right, plainLeft), tenEach), t}
	r.step(fnv, "key=row")
	r.step(left, "key=key", "key=key+row")
	assert.EqualValues(t, 1, r.Counts().Misplaced)

	for _, s := range []func(*topology.Topology) stream{plainLeft, rekeyedLeft} {
		r = run{topotest.Start(t, lookUpIn(fnv, s), tenEach), t}
		r.step(fnv, "key=row")
		r.step(left, "key=key", "key=key+row")
		assert.Zero(t, r.Counts().Misplaced)
	}
}

func TestARekeyedStreamIsRepartitionedOnceOntoTheOtherSide(t *testing.T) {
	top, fnv, fnvIn := topology.New(), right.WithPartitioner(partitioner.FNV()), in.WithPartitioner(partitioner.FNV())
	s := rekeyedLeft(top)
	kstream.JoinTable(s, ktable.From(top, fnv, "rows"), "lookup", both).To(out)
	kstream.LeftJoin(s, kstream.From(top, fnvIn), "pairs", fiveSeconds, leftOf).To(out)
	assert.Equal(t, 1, strings.Count(describe(t, top), "writes repartition"))

	r := run{topotest.Start(t, top, map[string]int32{"left": 3, "right": 10, "in": 10}), t}
	r.step(fnv, "key=row")
	r.step(fnvIn, "key=other")
	r.step(left, "a=key", "key=key+row", "key=key+other")
}

func TestFourPartitionsJoinEight(t *testing.T) {
	streams, tables := topology.New(), topology.New()
	kstream.Join(kstream.From(streams, left), kstream.From(streams, right), "j", fiveSeconds, both).To(out)
	ktable.Join(ktable.From(tables, left, "l"), ktable.From(tables, right, "r"), "j", both).To(out)
	for _, top := range []*topology.Topology{streams, tables, lookUpIn(right, plainLeft)} {
		r := run{topotest.Start(t, top, map[string]int32{"left": 4, "right": 8}), t}
		for key := range strings.SplitSeq("abcdefghij", "") {
			r.step(right, key+"=row")
			r.step(left, key+"=e", key+"=e+row")
		}
		assert.Positive(t, r.Counts().Misplaced)
	}
}

func TestARowThatWasWrittenEarlierToAnotherPartitionDoesNotComeBack(t *testing.T) {
	for name, build := range map[string]func(*topology.Topology) table{
		"passed on": func(top *topology.Topology) table { return ktable.From(top, right, "rows") },
		"stored": func(top *topology.Topology) table {
			rows := ktable.From(top, right, "rows")
			kstream.Changes(rows)
			return rows
		},
		"repartitioned": func(top *topology.Topology) table {
			return kstream.ToTable(kstream.From(top, right).Repartition("moved", 0), "rows")
		},
	} {
		for _, partitions := range [][2]int32{{0, 1}, {1, 0}, {1, 2}} {
			top := topology.New()
			build(top).To(out)
			d := topotest.Start(t, top, map[string]int32{"right": 3})
			later, earlier := partitions[0], partitions[1]
			for key := range strings.SplitSeq("abcdef", "") {
				topotest.PipeTo(t, d, right, later, key+"=new@9")
				topotest.PipeTo(t, d, right, earlier, key+"=old@5")
				topotest.PipeTo(t, d, right, later, key+"=next in its log@8")
				topotest.Expect(t, d, out, key+"=new", key+"=next in its log")

				require.NoError(t, kappatest.PipeTo(d, kappatest.Raw("right"), later, processor.Record[[]byte, []byte]{Key: []byte(key), Time: time.Unix(20, 0)}))
				require.NoError(t, d.Restart())
				topotest.PipeTo(t, d, right, earlier, key+"=deleted since@15", key+"=newest@25")
				assert.Equal(t, []string{key + "=null", key + "=newest"}, topotest.Strings(topotest.Outputs(t, d, out)), "%s %v", name, partitions)
			}
		}
	}
}

func TestRowsWithEqualEventTimesAreToldApartByWhenTheyWereWritten(t *testing.T) {
	created := right.WithEventTime(func(string) time.Time { return time.Unix(1, 0) })
	for _, repartition := range []bool{false, true} {
		top := topology.New()
		s := kstream.From(top, created)
		if repartition {
			s = s.Repartition("moved", 0)
		}
		kstream.ToTable(s, "rows").To(out)
		d := topotest.Start(t, top, map[string]int32{"right": 3})
		topotest.PipeTo(t, d, created, 2, "k=first@5")
		topotest.PipeTo(t, d, created, 0, "k=third@7")
		topotest.PipeTo(t, d, created, 1, "k=second@6")
		topotest.Expect(t, d, out, "k=first", "k=third")
	}
}

func TestAGlobalTableKeepsTheRowThatWasWrittenLast(t *testing.T) {
	top := topology.New()
	kstream.LeftJoinGlobal(plainLeft(top), ktable.GlobalFrom(top, right), func(k, _ string) (string, bool) { return k, true }, leftOf).To(out)
	d := topotest.Start(t, top, map[string]int32{"right": 3})
	topotest.PipeTo(t, d, right, 0, "moved=new@9", "gone=row@1")
	require.NoError(t, kappatest.PipeTo(d, kappatest.Raw("right"), 0, processor.Record[[]byte, []byte]{Key: []byte("gone"), Time: time.Unix(9, 0)}))
	topotest.PipeTo(t, d, right, 2, "moved=old@5", "gone=old@5")
	topotest.Pipe(t, d, left, "moved=e", "gone=e")
	assert.Equal(t, []string{"moved=e+new", "gone=e+" + leftOf("", "", serde.Optional[string]{})[1:]}, topotest.Strings(topotest.Outputs(t, d, out)))
}

// Keys that decode equal are equal, whatever bytes their producer gave them.
func TestKeysAsOtherClientsWriteThemAreJoined(t *testing.T) {
	type id struct {
		ID int `json:"id"`
	}
	type connect struct {
		Payload id `json:"payload"`
	}
	joinsForeignKeys(t, `{"id": %d}`, func(n int) id { return id{n} })
	joinsForeignKeys(t, `{"schema":{"type":"struct"},"payload":{"id":%d}}`, func(n int) connect { return connect{id{n}} })
}

func joinsForeignKeys[K any](t *testing.T, format string, keyOf func(int) K) {
	t.Helper()
	rows := topology.NewTopic("right", serde.JSON[K](), serde.String())
	named := func(_, v string) K {
		n, _ := strconv.Atoi(v)
		return keyOf(n)
	}
	refers := func(k, v string) (K, bool) { return named(k, v), true }
	for name, join := range map[string]func(*topology.Topology){
		"foreign key": func(top *topology.Topology) {
			ktable.JoinForeign(ktable.From(top, left, "l"), ktable.From(top, rows, "r"), "j", refers, both).To(out)
		},
		"re-keyed": func(top *topology.Topology) {
			joined := kstream.JoinTable(kstream.KeyBy(plainLeft(top), serde.JSON[K](), named), ktable.From(top, rows, "r"), "j", func(_ K, l, r string) string { return both("", l, r) })
			kstream.KeyBy(joined, serde.String(), func(_ K, v string) string { return v }).To(out)
		},
		"global": func(top *topology.Topology) {
			kstream.JoinGlobal(plainLeft(top), ktable.GlobalFrom(top, rows), refers, both).To(out)
		},
	} {
		top := topology.New()
		join(top)
		d := topotest.Start(t, top, map[string]int32{"left": 4, "right": 4})
		var want, got []string
		for n := range 12 {
			require.NoError(t, kappatest.Pipe(d, kappatest.Raw("right"), processor.Record[[]byte, []byte]{Key: fmt.Appendf(nil, format, n), Value: []byte("row")}))
			topotest.Pipe(t, d, left, fmt.Sprintf("e%d=%d", n, n))
			want = append(want, fmt.Sprint(n, "+row"))
		}
		for _, o := range topotest.Outputs(t, d, out) {
			got = append(got, o.Value)
		}
		assert.Equal(t, want, got, "%s, with keys such as %s", name, format)
	}
}
