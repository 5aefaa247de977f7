package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
)

// compacted returns those of the names that end a key that compaction would leave in
// a changelog.
func (r *rig) compacted(changelog string, names ...string) (left []string) {
	r.t.Helper()
	live := map[string]bool{}
	for _, rec := range r.readSettled(changelog) {
		live[string(rec.Key)] = rec.Value != nil
	}
	for key := range live {
		for _, name := range names {
			if live[key] && strings.HasSuffix(key, name) {
				left = append(left, name)
			}
		}
	}
	return left
}

func TestClosedWindowsLeaveTheChangelog(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	e := r.events(0)
	r.produce(e.at(0, "old", 0))
	r.runTo(tumblingJob(r.id), r.config())
	require.Equal(t, []string{"old"}, r.compacted(r.changelog(), "old", "new"))

	r.produce(e.at(0, "new", windowSize+eventDelay))
	r.runTo(tumblingJob(r.id), r.config())
	assert.Equal(t, []string{"new"}, r.compacted(r.changelog(), "old", "new"))
}

// rememberJob keeps each record for a minute.
func rememberJob(id string) *topology.Topology {
	values := store.NewKeyValue(storeName, serde.String(), serde.String()).WithTTL(time.Minute)
	t := topology.New()
	kstream.Process(kstream.From(t, textTopic(inputOf(id))), "remember",
		func(ctx processor.Context, _ processor.Forward[string, string]) processor.Func[string, string] {
			kept := values.Open(ctx)
			return func(r processor.Record[string, string]) error { return kept.Put(r.Key, r.Value) }
		}, values)
	return t
}

func TestExpiredEntriesLeaveTheChangelogs(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	put := func(key string, after time.Duration) *kgo.Record {
		return &kgo.Record{Topic: r.in, Key: []byte(key), Value: []byte("value"), Timestamp: time.UnixMilli(epoch).Add(after)}
	}
	requireLeft := func(want ...string) {
		r.runTo(rememberJob(r.id), r.config())
		for _, changelog := range []string{r.changelog(), r.id + "-" + storeName + "-expiry-changelog"} {
			require.ElementsMatch(t, want, r.compacted(changelog, "old", "renewed", "fresh"), changelog)
		}
	}
	r.produce(put("old", 0), put("renewed", 0))
	requireLeft("old", "renewed")
	r.produce(put("renewed", 30*time.Second), put("fresh", time.Minute))
	requireLeft("renewed", "fresh")
}
