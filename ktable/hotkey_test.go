package ktable_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/topology"
)

// hotKey is a join in which one key holds many records, of which a probe matches one.
type hotKey struct {
	build func() *topology.Topology
	// fill makes the key hold n records, and probe adds the i-th record that joins one of them.
	fill  func(c cluster, n int)
	probe func(c cluster, n, i int)
}

func fillRight(c cluster, n int) {
	for i := range n {
		c.add(right, fmt.Sprintf("hot=%d@%d", i, i))
	}
}

func probeLeft(c cluster, n, i int) { c.add(left, fmt.Sprintf("hot=e@%d", i*7919%(n-1))) }

const year = 365 * 24 * time.Hour

var hotKeys = map[string]hotKey{
	"stream-stream": {func() *topology.Topology {
		top := topology.New()
		kstream.Join(kstream.From(top, left), kstream.From(top, right), "j", kstream.Within(0, 0).WithGrace(year), both).To(out)
		return top
	}, fillRight, probeLeft},
	"as-of": {func() *topology.Topology { return asOfJoin(year) }, fillRight, probeLeft},
	"foreign-key": {
		func() *topology.Topology {
			top := topology.New()
			ktable.JoinForeign(ktable.From(top, left, "l"), ktable.From(top, right, "r"), "j", refersTo, func(_, l, _ string) string { return l }).To(out)
			return top
		},
		func(c cluster, n int) {
			c.add(right, "hot=row")
			for i := range n {
				c.add(left, fmt.Sprintf("%d=hot", i))
			}
		},
		func(c cluster, n, i int) { c.add(left, fmt.Sprintf("%d+%d=hot", i*7919%n, i)) },
	},
}

// filled returns a cluster whose hot key holds n records, and which has just started again.
func (h hotKey) filled(t testing.TB, n int, cache int64) cluster {
	t.Helper()
	c := withCache(t, h.build(), cache)
	h.fill(c, n)
	c.settle()
	c.Workers()[0].Abort()
	c.settle()
	return c
}

func TestAJoinOnAHotKeyReadsRowsInProportionToItsMatches(t *testing.T) {
	const probes = 50
	for name, h := range hotKeys {
		t.Run(name, func(t *testing.T) {
			for _, n := range []int{500, 5000} {
				// The cache holds only a few rows, so the backend sees the reads.
				c := h.filled(t, n, 8<<10)
				reads, results := c.RowsRead(""), len(c.written())
				for i := range probes {
					h.probe(c, n, i)
					c.settle()
				}
				reads = c.RowsRead("") - reads
				t.Logf("%d rows read for %d matches among %d records", reads, probes, n)
				assert.Len(t, c.written(), results+probes)
				assert.Positive(t, reads)
				assert.LessOrEqual(t, reads, 10*probes)
			}
		})
	}
}

func TestPruningAHotKeyReadsEachVersionAFewTimes(t *testing.T) {
	const versions = 2000
	for _, everyOther := range []string{"value", "null"} {
		c := withCache(t, asOfJoin(0), 128<<10)
		for i := range versions / 2 {
			c.add(right, fmt.Sprintf("hot=%s@%d", everyOther, 2*i), fmt.Sprintf("hot=%d@%d", i, 2*i+1))
		}
		c.add(right, "z=z@30000")
		c.settle()
		c.Workers()[0].Abort()
		c.settle()
		reads := c.RowsRead("v")
		c.add(left, "hot=e@25000")
		c.settle()
		assert.Equal(t, []string{"hot=e+999"}, c.written())
		assert.Len(t, c.Rows("j", "v"), 2)
		reads = c.RowsRead("v") - reads
		t.Logf("%d rows read to prune %d versions, of which every other is a %s", reads, versions, everyOther)
		assert.Positive(t, reads)
		assert.LessOrEqual(t, reads, 10*versions)
	}
}

// BenchmarkHotKey reports what a match costs on a key that holds 100,000 records, over its cost on one that holds 1,000.
func BenchmarkHotKey(b *testing.B) {
	const probes = 500
	for name, h := range hotKeys {
		b.Run(name, func(b *testing.B) {
			sizes, spent := [2]int{1000, 100_000}, [2]time.Duration{}
			clusters, done := [2]cluster{h.filled(b, sizes[0], 0), h.filled(b, sizes[1], 0)}, 0
			for b.Loop() {
				for i, c := range clusters {
					for j := range probes {
						h.probe(c, sizes[i], done+j)
					}
					began := time.Now()
					c.settle()
					spent[i] += time.Since(began)
				}
				done += probes
			}
			b.ReportMetric(float64(spent[0])/float64(done), "ns/match-of-1k")
			b.ReportMetric(float64(spent[1])/float64(done), "ns/match-of-100k")
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "ratio")
		})
	}
}
