package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/request"
)

// App is the application's ID, which starts the names of its internal topics.
const App = "app"

// Config describes a cluster. The zero value works.
type Config struct {
	// Partitions has the counts of the user's topics. One that the graph names
	// has 1 by default; any other exists only if it is listed.
	Partitions map[string]int32
	// Workers is the number of workers, to which tasks are dealt in turn. The
	// default is 1.
	Workers int
	// Limits bounds each worker. Cache and Commit default to 64 MiB.
	Limits task.Limits
	// MaxBatch is every topic's max.message.bytes. The default is Kafka's.
	MaxBatch int
	// Now is where the wall clock starts.
	Now int64
}

const (
	defaultLimit    = 64 << 20
	defaultMaxBatch = 1048588
)

// Cluster is the brokers' side, and the owner of the workers.
type Cluster struct {
	plan    *plan.Plan
	cfg     Config
	now     int64
	topics  map[string][][]wire.Record
	offsets map[wire.Partition]wire.Offset
	stores  map[wire.Partition]*storePartition
	counts  map[*plan.Node]flow.Counts
	bounds  *progress.Bounds
	workers []*Worker
	// manifest describes the last deployment. cut is where its backfill ends, once that is known.
	manifest *manifest.Manifest
	cut      *progress.Bounds
	altered  []string
	// steering is never changed, and requests is their topic.
	steering *request.Steering
	requests []wire.Record
	globals  map[string]*globalCopy
	// globalNullKeys counts the records that global tables dropped.
	globalNullKeys int64
	rowsRead       readCounts
}

// New returns a cluster with empty topics, whose workers are down.
func New(g *plan.Graph, cfg Config) (*Cluster, error) {
	p, err := compile(g, cfg.Partitions)
	if err != nil {
		return nil, err
	}
	sizes := map[string]int32{}
	for _, topic := range p.UserTopics() {
		sizes[topic] = 1
	}
	routes := slices.ContainsFunc(g.Nodes, func(n *plan.Node) bool { return n.Kind == "sink" && n.Sink == "" })
	for _, topic := range slices.Sorted(maps.Keys(cfg.Partitions)) {
		if _, named := sizes[topic]; !named && !routes && !p.HasPatterns() {
			return nil, fmt.Errorf("Config.Partitions has topic %s, which the topology does not use; check its name", topic)
		}
		if sizes[topic] = cfg.Partitions[topic]; sizes[topic] < 1 {
			return nil, fmt.Errorf("topic %s is given %d partitions; it needs at least 1", topic, sizes[topic])
		}
	}
	cfg.Limits.Cache, cfg.Limits.Commit = cmp.Or(cfg.Limits.Cache, defaultLimit), cmp.Or(cfg.Limits.Commit, defaultLimit)
	cfg.MaxBatch = cmp.Or(cfg.MaxBatch, defaultMaxBatch)
	c := &Cluster{
		plan: p, cfg: cfg, now: cfg.Now, topics: map[string][][]wire.Record{}, offsets: map[wire.Partition]wire.Offset{},
		stores: map[wire.Partition]*storePartition{}, counts: map[*plan.Node]flow.Counts{}, steering: &request.Steering{},
	}
	sizes[p.SetAsideTopic()] = 1
	for topic, n := range sizes {
		c.topics[topic] = make([][]wire.Record, n)
	}
	if err := c.start(); err != nil {
		return nil, err
	}
	c.manifest = manifest.Of(p)
	p.Signature = c.manifest.Signature
	return c, nil
}

// compile takes the topics that there are.
func compile[T any](g *plan.Graph, topics map[string]T) (*plan.Plan, error) {
	p, err := plan.Compile(g, App)
	if err != nil || !p.HasPatterns() {
		return p, err
	}
	if err := p.Match(p.Matching(maps.Keys(topics))); err != nil {
		return nil, fmt.Errorf("%w, by listing it in Config.Partitions", err)
	}
	return p, nil
}

func (c *Cluster) start() error {
	for range max(c.cfg.Workers, 1) {
		c.workers = append(c.workers, &Worker{cluster: c})
	}
	if c.plan.HasPatterns() && c.plan.Parent != nil {
		if err := c.plan.Match(c.plan.Matching(maps.Keys(c.topics))); err != nil {
			return err
		}
	}
	return c.deploy()
}

func (c *Cluster) sizes() map[string]int32 {
	sizes := map[string]int32{}
	for topic := range c.topics {
		sizes[topic] = c.Partitions(topic)
	}
	return sizes
}

func (c *Cluster) abort() {
	for _, w := range c.workers {
		w.Abort()
	}
}

// deploy sizes the plan by the topics that there are, makes those that it lacks, and deals its tasks out.
func (c *Cluster) deploy() error {
	p := c.plan
	if err := p.Size(c.sizes()); err != nil {
		return err
	}
	for topic, n := range p.Partitions {
		if c.topics[topic] == nil {
			c.topics[topic] = make([][]wire.Record, n)
		}
	}
	for _, w := range c.workers {
		w.ids = nil
	}
	turn := 0
	for sub, id := range p.Tasks() {
		w := c.workers[turn%len(c.workers)]
		w.ids, turn = append(w.ids, id), turn+1
		for _, changelog := range p.Changelogs(sub, id.Partition) {
			c.stores[changelog] = cmp.Or(c.stores[changelog], new(storePartition))
		}
	}
	return c.openGlobals()
}

// Plan returns the sized plan that the cluster runs.
func (c *Cluster) Plan() *plan.Plan { return c.plan }

// ResizeCaches takes effect when a worker next starts.
func (c *Cluster) ResizeCaches(bytes int64) { c.cfg.Limits.Cache = bytes }

// Workers returns the workers, running or not.
func (c *Cluster) Workers() []*Worker { return c.workers }

// Now returns the wall clock.
func (c *Cluster) Now() int64 { return c.now }

// Advance moves the wall clock on.
func (c *Cluster) Advance(millis int64) { c.now += millis }

// Partitions returns a topic's partition count, or 0 if there is no such topic.
func (c *Cluster) Partitions(topic string) int32 { return int32(len(c.topics[topic])) }

// Append writes records to a partition, which must exist, and gives them their
// offsets. Their bytes must never change.
func (c *Cluster) Append(p wire.Partition, records ...wire.Record) {
	log := &c.topics[p.Topic][p.Index]
	for _, r := range records {
		r.Offset = int64(len(*log))
		*log = append(*log, r)
	}
}

// Log returns the records of a partition, which must exist. They must not be
// altered. A changelog has none: see [Cluster.Rows].
func (c *Cluster) Log(p wire.Partition) []wire.Record { return slices.Clip(c.topics[p.Topic][p.Index]) }

// Board returns the committed marks.
func (c *Cluster) Board() (progress.Board, error) { return progress.NewBoard(c.offsets) }

// Counts returns what a node has counted in committed work, over all its tasks.
func (c *Cluster) Counts(n *plan.Node) flow.Counts { return c.counts[n] }

// Total is the sum of all nodes' [Cluster.Counts].
func (c *Cluster) Total() (total flow.Counts) {
	for _, counts := range c.counts {
		total = sum(total, counts)
	}
	total[flow.NullKeys] += c.globalNullKeys
	return total
}

func sum(a, b flow.Counts) flow.Counts {
	for i, n := range b {
		a[i] += n
	}
	return a
}

// Bound aborts every worker, and makes the run from now on a bounded one that
// stops at the present ends of the input topics. With closes, time ends there.
func (c *Cluster) Bound(closes bool) {
	c.bounds = &progress.Bounds{Ends: c.highs(), Close: closes}
	c.abort()
}

// Finished reports whether the run is bounded and over.
func (c *Cluster) Finished() (bool, error) {
	board, err := c.Board()
	return err == nil && c.bounds != nil && board.Finished(c.plan, c.bounds, c.highs()), err
}

// highs returns the end of every input partition.
func (c *Cluster) highs() map[wire.Partition]int64 {
	highs := map[wire.Partition]int64{}
	for _, p := range c.plan.AllInputs(c.plan.Subs) {
		highs[p] = int64(len(c.Log(p)))
	}
	return highs
}

// mark returns where a task takes up a partition, and whether that is committed.
func (c *Cluster) mark(in plan.Input, p wire.Partition) (m progress.Mark, committed bool, err error) {
	if offset, ok := c.offsets[p]; ok {
		m, err = progress.Parse(offset)
		return m, true, err
	}
	start, log := in.Start(), c.Log(p)
	first := slices.IndexFunc(log, func(r wire.Record) bool {
		return start == plan.Earliest || start != plan.Latest && r.Time >= int64(start)
	})
	if first < 0 {
		first = len(log)
	}
	return progress.Start(int64(first)), false, nil
}
