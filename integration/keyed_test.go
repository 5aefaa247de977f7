package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/query"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// The keyed job has every keyed step directly behind its sources, with no delay and no grace, so that a
// window that closed too soon would lose records. Its input comes in steps of a second.
const (
	keyedKeys   = 40
	keyedWindow = 10
	keyedGap    = 4
	keyedReach  = 3
)

var keyedTopics = []string{"left", "right", "rows", "parents", "versions"}

// change is an input record. Its value starts with some key, and is empty for a delete.
type change struct {
	key, value string
	step       int
}

// keyedRig writes the keyed job's input, and works out its results with plain loops.
type keyedRig struct {
	*rig
	// prefix begins the names of the input topics.
	prefix string
	random *rand.Rand
	began  time.Time
	steps  int
	fed    map[string][]change
	counts query.KeyValues[string, int64]
	rows   query.KeyValues[string, string]
}

func (r *rig) keyed(partitions int32) *keyedRig {
	k := &keyedRig{rig: r, prefix: r.id, random: rand.New(rand.NewPCG(17, 0)), began: time.Now().Add(-24 * time.Hour).Truncate(time.Hour), fed: map[string][]change{}}
	for _, name := range keyedTopics {
		kafkatest.CreateTopic(r.t, r.brokers, k.topic(name), partitions, forever)
	}
	// The tables that are looked up never change, so that timing decides nothing.
	kafkatest.CreateTopic(r.t, r.brokers, k.topic("names"), 5, forever)
	for i := range keyedKeys - 5 {
		r.produce(&kgo.Record{Topic: k.topic("names"), Partition: int32(i % 5), Key: fmt.Append(nil, "k", i), Value: fmt.Append(nil, "name", i), Timestamp: k.began})
	}
	return k
}

func (k *keyedRig) topic(name string) string { return k.prefix + "-" + name }
func (k *keyedRig) stepOf(t time.Time) int   { return int(t.Sub(k.began) / time.Second) }

func parentOf(_, value string) (string, bool) {
	key, _, _ := strings.Cut(value, "/")
	return key, true
}

func (k *keyedRig) job() *topology.Topology {
	t, out := topology.New(), textTopic(k.out).WithWriteTimestamps()
	in := func(name string) topology.Topic[string, string] { return textTopic(k.topic(name)).WithDelay(0) }
	left, right := kstream.From(t, in("left")), kstream.From(t, in("right"))
	rows, parents := ktable.From(t, in("rows"), "rows"), ktable.From(t, in("parents"), "parents")
	both := func(_, l, r string) string { return l + "+" + r }
	either := func(_, l string, r serde.Optional[string]) string { return l + "+" + r.Value }
	list := func(name string, s kstream.Stream[string, string]) {
		kstream.Map(s, func(_, v string) (string, string) { return "each " + name + " " + v, "1" }).To(out)
	}
	table := func(name string, table ktable.Table[string, string]) {
		kstream.Map(kstream.Changes(table), func(key string, c ktable.Change[string]) (string, string) { return name + " " + key, c.New.Value }).To(out)
	}
	windows := func(name string, spec window.Spec) {
		final := kstream.FromTable(kstream.GroupByKey(left).Window(spec).EmitFinal().Count(name))
		list(name, kstream.Map(final, func(w window.Key[string], n int64) (string, string) {
			return "", fmt.Sprint(w.Key, " ", k.stepOf(w.Start), " ", n)
		}))
	}

	counts := kstream.GroupByKey(left).Count("counts")
	table("count", ktable.MapValues(counts, func(_ string, n int64) string { return fmt.Sprint(n) }))
	windows("tumbling", window.Tumbling(keyedWindow*time.Second).WithGrace(0))
	windows("session", window.Session(keyedGap*time.Second, 0))
	list("join", kstream.LeftJoin(left, right, "join", kstream.Within(keyedReach*time.Second, keyedReach*time.Second).WithGrace(0), either))
	list("as-of", kstream.LeftJoinAsOf(left, ktable.VersionedFrom(t, in("versions"), time.Minute), "as-of", either))
	list("lookup", kstream.LeftJoinTable(left, ktable.Preloaded(t, in("names"), "names"), "lookup", either))
	table("tables", ktable.Join(rows, parents, "tables", both))
	table("foreign", ktable.JoinForeign(rows, parents, "foreign", parentOf, both))

	var err error
	k.counts, err = query.Table(counts)
	require.NoError(k.t, err)
	k.rows, err = query.Table(rows)
	require.NoError(k.t, err)
	return t
}

// step writes a second's records through the clients, at random. No key has two in a topic.
func (k *keyedRig) step(clients []client) {
	k.steps++
	shares := make([][]*kgo.Record, len(clients))
	for _, name := range keyedTopics {
		for _, key := range k.random.Perm(keyedKeys)[:4] {
			c := change{fmt.Sprint("k", key), fmt.Sprintf("k%d/%s%d", k.random.IntN(keyedKeys), name[:2], len(k.fed[name])), k.steps}
			rec := &kgo.Record{Topic: k.topic(name), Key: []byte(c.key), Value: []byte(c.value), Timestamp: k.began.Add(time.Duration(k.steps) * time.Second)}
			if (name == "rows" || name == "parents") && k.random.IntN(6) == 0 {
				c.value, rec.Value = "", nil
			}
			i := k.random.IntN(len(clients))
			k.fed[name], shares[i] = append(k.fed[name], c), append(shares[i], rec)
		}
	}
	var g errgroup.Group
	for i, share := range shares {
		g.Go(func() (err error) {
			for j := 0; j < len(share) && err == nil; j++ {
				err = clients[i](share[j])
			}
			return err
		})
	}
	require.NoError(k.t, g.Wait())
}

func (k *keyedRig) last(name string) map[string]string {
	rows := map[string]string{}
	for _, c := range k.fed[name] {
		if rows[c.key] = c.value; c.value == "" {
			delete(rows, c.key)
		}
	}
	return rows
}

// expected returns the results once every window has closed.
func (k *keyedRig) expected() map[string]string {
	want, byKey := map[string]string{}, map[string][]change{}
	each := func(format string, args ...any) { want["each "+fmt.Sprintf(format, args...)] = "1" }
	for _, l := range k.fed["left"] {
		byKey[l.key] = append(byKey[l.key], l)
		version, name, alone := "", "", true
		for _, r := range k.fed["right"] {
			if r.key == l.key && r.step >= l.step-keyedReach && r.step <= l.step+keyedReach {
				alone = false
				each("join %s+%s", l.value, r.value)
			}
		}
		if alone {
			each("join %s+", l.value)
		}
		for _, v := range k.fed["versions"] {
			if v.key == l.key && v.step <= l.step {
				version = v.value
			}
		}
		each("as-of %s+%s", l.value, version)
		for i := range keyedKeys - 5 {
			if l.key == fmt.Sprint("k", i) {
				name = fmt.Sprint("name", i)
			}
		}
		each("lookup %s+%s", l.value, name)
	}
	for key, own := range byKey {
		want["count "+key] = fmt.Sprint(len(own))
		windows, first := map[int]int{}, 0
		for i, c := range own {
			if windows[c.step-c.step%keyedWindow]++; i+1 == len(own) || own[i+1].step > c.step+keyedGap {
				each("session %s %d %d", key, own[first].step, i+1-first)
				first = i + 1
			}
		}
		for start, n := range windows {
			each("tumbling %s %d %d", key, start, n)
		}
	}
	parents := k.last("parents")
	for key, row := range k.last("rows") {
		if parent, ok := parents[key]; ok {
			want["tables "+key] = row + "+" + parent
		}
		if foreign, _ := parentOf(key, row); parents[foreign] != "" {
			want["foreign "+key] = row + "+" + parents[foreign]
		}
	}
	return want
}

// results returns each key's last value in the output. A result that was written twice reads "11".
func (k *keyedRig) results() map[string]string {
	got := map[string]string{}
	for _, rec := range k.read(k.out) {
		key := string(rec.Key)
		if !strings.HasPrefix(key, "each ") {
			delete(got, key)
		}
		got[key] += string(rec.Value)
	}
	maps.DeleteFunc(got, func(_, v string) bool { return v == "" })
	return got
}

// requireExact reads the rest of the input, closes every window, and compares.
func (k *keyedRig) requireExact(cfg kappa.Config) {
	k.t.Helper()
	require.NoError(k.t, k.startTo(k.job(), cfg, kappa.Bound{CloseWindows: true}).wait())
	want, got := k.expected(), k.results()
	var wrong []string
	for _, key := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got))) {
		if want[key] != got[key] {
			wrong = append(wrong, fmt.Sprintf("%s is %q, not %q", key, got[key], want[key]))
		}
	}
	slices.Sort(wrong)
	require.Empty(k.t, wrong[:min(len(wrong), 20)], "%d of %d results", len(wrong), len(want))
}

// serve starts an instance that answers queries.
func (k *keyedRig) serve() *instance {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	k.t.Cleanup(server.Close)
	cfg := k.config()
	cfg.Address = server.URL + "/query"
	in := k.start(k.job(), cfg)
	mux.Handle("/query/", query.Handler(in.App, query.Config{}))
	return in
}

// requireAnswers waits until queries through an instance give every key's count and row.
func (k *keyedRig) requireAnswers(in *instance) {
	k.t.Helper()
	client, counts, rows := query.Local(in.App, query.Config{}), map[string]int64{}, k.last("rows")
	for _, c := range k.fed["left"] {
		counts[c.key]++
	}
	assert.True(k.t, k.poll(func() bool {
		for i := range keyedKeys {
			key := fmt.Sprint("k", i)
			count, countErr := k.counts.Get(k.t.Context(), client, key)
			row, rowErr := k.rows.Get(k.t.Context(), client, key)
			if countErr != nil || rowErr != nil || count.Value != counts[key] || row.Value != rows[key] {
				return false
			}
		}
		return true
	}), "a query gave a wrong answer")
}
