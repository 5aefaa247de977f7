package contender

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/kappa/kappa/bench/internal/job"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/pattern"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// long outlasts any input. It is the grace behind a repartition, where Kafka Streams would
// otherwise drop the records of a task that has fallen behind the others.
const long = 24 * time.Hour

// topologies are the twins of those in Topologies.java and Flink.java.
var topologies = map[string]func(*topology.Topology, job.Job){
	"copy": func(t *topology.Topology, j job.Job) {
		clicks(t, j).Filter(func(key string, _ []byte) bool { return key[len(key)-1] != '0' }).To(raw(j.Output()))
	},
	"map": func(t *topology.Topology, j job.Job) {
		kstream.MapValues(parsed(t, j), func(_ string, c click) charge { return charge{c.Ad, c.Page, 2 * c.Cost} }).
			To(topology.NewTopic(j.Output(), serde.String(), serde.JSON[charge]()))
	},
	"count": func(t *topology.Topology, j job.Job) {
		checked(t, j).Count("counts").To(topology.NewTopic(j.Output(), serde.String(), serde.Int64()))
	},
	"profile": func(t *topology.Topology, j job.Job) {
		valid := parsed(t, j).Filter(func(_ string, c click) bool { return c.Cost >= 0 })
		kstream.Aggregate(kstream.GroupByKey(valid), "profiles", kstream.Aggregator[click, visitor]{Serde: serde.JSON[visitor](), Add: func(v visitor, c click) visitor {
			return visitor{v.Clicks + 1, v.Cost + c.Cost, append(v.Pages[max(len(v.Pages)-4, 0):], c.Page)}
		}}).To(topology.NewTopic(j.Output(), serde.String(), serde.JSON[visitor]()))
	},
	"history": func(t *topology.Topology, j job.Job) {
		rows := kstream.Aggregate(checked(t, j), "histories", kstream.Aggregator[[]byte, []byte]{
			Serde: serde.Bytes(), Init: func() []byte { return make([]byte, HistoryBytes) }, Add: remember,
		})
		ktable.MapValues(rows, func(_ string, row []byte) int64 { return int64(binary.BigEndian.Uint64(row)) }).
			To(topology.NewTopic(j.Output(), serde.String(), serde.Int64()))
	},
	"tumbling": countEarly(window.Tumbling(time.Minute).WithGrace(0)),
	"hopping":  countEarly(window.Hopping(time.Minute, 10*time.Second).WithGrace(0)),
	// Without grace, Kafka Streams may expire a session just as a record comes at the very end of its gap.
	"session": countEarly(window.Session(3*time.Second, time.Second)),
	"pattern": func(t *topology.Topology, j job.Job) {
		endsIn := func(low, high byte) func([]byte) bool {
			return func(click []byte) bool { return click[len(click)-2] >= low && click[len(click)-2] <= high }
		}
		p := pattern.Begin("low", endsIn('0', '2')).FollowedBy("middle", endsIn('3', '5')).FollowedBy("high", endsIn('6', '9'))
		matches, _ := pattern.Find(clicks(t, j), "rising", p.Within(5*time.Second).WithGrace(0))
		kstream.MapValues(matches, func(_ string, m pattern.Match[[]byte]) []byte { return m.Last("high") }).To(raw(j.Output()))
	},
	"rekey": func(t *topology.Topology, j job.Job) {
		ads := kstream.Map(parsed(t, j), func(_ string, c click) (string, struct{}) { return c.Ad, struct{}{} })
		spec := window.Tumbling(time.Minute).WithGrace(long)
		kstream.GroupByKey(ads.WithKeySerde(serde.String()).WithValueSerde(serde.Unit())).Window(spec).EmitEarly().Count("counts").To(windowCounts(j, spec))
	},
	"table-join": func(t *topology.Topology, j job.Job) {
		kstream.JoinTable(clicks(t, j), ktable.From(t, raw(j.Source("table")), "rows"), "join", concat).To(raw(j.Output()))
	},
	"stream-join": func(t *topology.Topology, j job.Job) {
		left, right := kstream.From(t, raw(j.Source("left"))), kstream.From(t, raw(j.Source("right")))
		kstream.Join(left, right, "join", kstream.Within(5*time.Second, 5*time.Second).WithGrace(0), concat).To(raw(j.Output()))
	},
}

type click struct {
	ID   int64  `json:"id"`
	Ad   string `json:"ad"`
	Time int64  `json:"time"`
	Page string `json:"page"`
	Cost int64  `json:"cost"`
}

type charge struct {
	Ad     string `json:"ad"`
	Page   string `json:"page"`
	Charge int64  `json:"charge"`
}

type visitor struct {
	Clicks int64    `json:"clicks"`
	Cost   int64    `json:"cost"`
	Pages  []string `json:"pages"`
}

// HistoryBytes is the size of a key's history: a count, and room for its last ten clicks.
const HistoryBytes = 8 + 10*100

func remember(history, click []byte) []byte {
	n := binary.BigEndian.Uint64(history)
	copy(history[8+n%10*100:][:100], click)
	binary.BigEndian.PutUint64(history, n+1)
	return history
}

func parsed(t *topology.Topology, j job.Job) kstream.Stream[string, click] {
	return kstream.From(t, topology.NewTopic(j.Source("clicks"), serde.String(), serde.JSON[click]()))
}

// checked groups the clicks behind a step that looks at each, as a real job would have.
func checked(t *topology.Topology, j job.Job) kstream.Grouped[string, []byte] {
	return kstream.GroupByKey(clicks(t, j).Filter(func(_ string, click []byte) bool { return click[0] == '{' }))
}

func raw(name string) topology.Topic[string, []byte] {
	return topology.NewTopic(name, serde.String(), serde.Bytes())
}

func clicks(t *topology.Topology, j job.Job) kstream.Stream[string, []byte] {
	return kstream.From(t, raw(j.Source("clicks")))
}

func windowCounts(j job.Job, spec window.Spec) topology.Topic[window.Key[string], int64] {
	return topology.NewTopic(j.Output(), window.KeySerde(spec, serde.String()), serde.Int64())
}

func countEarly(spec window.Spec) func(*topology.Topology, job.Job) {
	return func(t *topology.Topology, j job.Job) {
		checked(t, j).Window(spec).EmitEarly().Count("counts").To(windowCounts(j, spec))
	}
}

func concat(_ string, left, right []byte) []byte { return slices.Concat(left, right) }
