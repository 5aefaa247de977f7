package filesource_test

import (
	"fmt"
	"io"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/testing/apptest"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/source/filesource"
	"github.com/kappa/kappa/source/kafkasource"
	"github.com/kappa/kappa/topology"
)

// newHistory has a topic with the values 0 to 7 at those offsets, of which the first six are archived in two batches.
// The second is as rest leaves it.
func newHistory(t *testing.T, rest func(b bucket.Bucket, position string)) origin {
	b, brokers := bucket.Dir(t.TempDir()), apptest.Broker(t, 1, "in").Addrs()
	for n := range 8 {
		kafkatest.Produce(t, brokers, &kgo.Record{Topic: "in", Value: []byte(strconv.Itoa(n))})
	}
	position := func(next int) string {
		return fmt.Sprintf(`{"version":1,"position":"{\"version\":1,\"topic\":\"in\",\"next\":%d}"`, next)
	}
	put(t, b, commit(1), position(0)+"}\n")
	put(t, b, commit(2), position(3)+"}\n")
	put(t, b, file(2, 0), `{"n":2}`+"\n"+`{"n":0}`)
	put(t, b, file(1, 2), `{"n":1}`)
	rest(b, position(6))
	o, err := filesource.History(b, "app/lake", format, topology.NewTopic("in", serde.String(), serde.JSON[int]()), kafkasource.Config{Brokers: brokers})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, o.(io.Closer).Close()) })
	return o
}

func commit(n int) string { return fmt.Sprintf("app/lake/_commits/0/%020d", n) }
func file(day, offset int) string {
	return fmt.Sprintf("app/lake/in/day=%d/0-%020d.jsonl", day, offset)
}

const lastBatch = `{"n":5,"offset":3}` + "\n" + `{"n":4,"offset":4}` + "\n" + `{"n":3,"offset":5}`

func TestHistoryGoesOnFromEveryPosition(t *testing.T) {
	for name, rest := range map[string]func(bucket.Bucket, string){
		"without names": func(b bucket.Bucket, position string) {
			put(t, b, commit(3), position+"}\n")
			put(t, b, file(1, 3), lastBatch)
		},
		"with names": func(b bucket.Bucket, position string) {
			put(t, b, commit(3), fmt.Sprintf(`%s,"written":[%q]}`+"\n", position, file(1, 3)))
			put(t, b, file(1, 3), lastBatch)
		},
		"unfinished": func(b bucket.Bucket, position string) {
			put(t, b, commit(3), fmt.Sprintf(`%s,"files":[{"name":%q,"size":%d}]}`+"\n%s", position, file(1, 3), len(lastBatch), lastBatch))
		},
	} {
		// Rows without offsets come in order of time.
		o, want := newHistory(t, rest), []int{0, 1, 2, 5, 4, 3, 6, 7}
		values, positions, err := read(t, o, "0", "")
		require.NoError(t, err, name)
		require.Equal(t, want, values, name)
		for i, position := range positions[:len(want)-1] {
			values, _, err := read(t, o, "0", position)
			require.NoError(t, err)
			assert.Equal(t, want[i+1:], values, "%s, from %s", name, position)
		}
	}
}

func TestAnArchiveWithAGapIsNoticed(t *testing.T) {
	for want, rest := range map[string]func(bucket.Bucket, string){
		"no longer has the file": func(b bucket.Bucket, position string) {
			put(t, b, commit(3), fmt.Sprintf(`%s,"written":[%q]}`+"\n", position, file(1, 3)))
		},
		"has later commits":    func(b bucket.Bucket, position string) { put(t, b, commit(4), position+"}\n") },
		"may have been merged": func(b bucket.Bucket, _ string) { put(t, b, "app/lake/in/day=1/merged.jsonl", "") },
		"must be the sink.Record's Offset": func(b bucket.Bucket, position string) {
			put(t, b, commit(3), position+"}\n")
			put(t, b, file(1, 3), `{"n":3,"offset":60}`)
		},
	} {
		_, _, err := read(t, newHistory(t, rest), "0", "")
		require.ErrorContains(t, err, want)
	}
}
