package reference

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/bench/internal/input"
)

type pair struct {
	key   string
	value []byte
}

func check(want *Result, output ...pair) error {
	tally := NewTally(want)
	for _, p := range output {
		tally.Add([]byte(p.key), p.value)
	}
	return tally.Check()
}

func at(key string, times ...int64) (all []input.Record) {
	for _, t := range times {
		all = append(all, input.Record{Key: []byte(key), Value: []byte("v"), Time: t})
	}
	return all
}

func windowed(n int64, times ...int64) pair {
	return pair{"a" + string(input.Long(times...)), input.Long(n)}
}

func TestAStreamMustHaveEachRecordOnce(t *testing.T) {
	want := Copy(slices.Values(slices.Concat(at("k1", 0), at("k0", 0), at("k2", 0))))
	one, two := pair{"k1", []byte("v")}, pair{"k2", []byte("v")}
	require.NoError(t, check(want, two, one))
	for name, output := range map[string][]pair{
		"lost": {one}, "repeated": {one, two, two}, "replaced": {one, one}, "changed": {one, {"k2", []byte("w")}}, "swapped": {one, {"v", []byte("k2")}},
	} {
		assert.ErrorContains(t, check(want, output...), "wrong output", name)
	}
}

func TestATableMustEndWithEachRow(t *testing.T) {
	want := Count(slices.Values(at("a", 1, 2)))
	one, two, other := pair{"a", input.Long(1)}, pair{"a", input.Long(2)}, pair{"b", input.Long(1)}
	require.NoError(t, check(want, one, other, two, pair{"b", nil}))
	for name, output := range map[string][]pair{"stale": {two, one}, "deleted": {two, {"a", nil}}, "extra": {two, other}, "empty": nil} {
		assert.ErrorContains(t, check(want, output...), "wrong output", name)
	}
}

func TestWindows(t *testing.T) {
	in := slices.Values(at("a", 60_000, 119_999, 120_000))
	first, second := windowed(2, 60_000), windowed(1, 120_000)
	require.NoError(t, check(Windows(in, 30*time.Second), windowed(1, 30_000), first, windowed(2, 90_000), second))
	require.NoError(t, check(Sessions(slices.Values(at("a", 0, 3000, 6001))), windowed(2, 3000, 0), windowed(1, 6001, 6001)))
}

func TestJoins(t *testing.T) {
	record := func(topic, key string, time int64) input.Record {
		return input.Record{Topic: topic, Key: []byte(key), Value: []byte(topic), Time: time}
	}
	streams := []input.Record{record("left", "a", 0), record("left", "b", 0), record("right", "a", 5000), record("right", "b", 5001)}
	require.NoError(t, check(StreamJoin(slices.Values(streams)), pair{"a", []byte("leftright")}))
	lookups := []input.Record{record("table", "a", 0), record("clicks", "a", 1), record("clicks", "b", 1)}
	require.NoError(t, check(TableJoin(slices.Values(lookups)), pair{"a", []byte("clickstable")}))
}

func TestProfilesKeepTheLastFivePages(t *testing.T) {
	var in []input.Record
	for i := range 6 {
		in = append(in, input.Record{Key: []byte("a"), Value: fmt.Appendf(nil, `{"ad":"x","page":"/%d","cost":%d}`, i, i)})
	}
	require.NoError(t, check(Profile(slices.Values(in)), pair{"a", []byte(`{"clicks":6,"cost":15,"pages":["/1","/2","/3","/4","/5"]}`)}))
	require.NoError(t, check(Map(slices.Values(in[4:5])), pair{"a", []byte(`{"ad":"x","page":"/4","charge":8}`)}))
}

func TestRowsAreComparedByTheirValues(t *testing.T) {
	of := func(tallied bool, records ...string) *Result {
		r := Rows{Tallied: tallied}
		for _, record := range records {
			if key, value, keyed := strings.Cut(record, "="); keyed {
				r.Add([]byte(key), []byte(value))
			} else {
				r.Add(nil, []byte(record))
			}
		}
		return &r.Result
	}
	want := of(false, `{"a":1,"b":10.500}`, `{"a":2,"b":20.0}`)
	require.NoError(t, of(false, `k={"x":9,"y":9}`, `j={"x":9}`, `k=[{"x":2,"y":20},{"x":1,"y":10.5}]`, `j=`).Equal(want))
	for _, wrong := range []string{`{"a":20,"b":2}`, `{"a":2,"b":2}`, `{"a":2}`, ``, `[{"a":2,"b":20},{"a":2,"b":20}]`} {
		require.ErrorContains(t, of(false, `{"a":1,"b":10.5}`, wrong).Equal(want), "wrong output", wrong)
	}
	three := of(true, `{"a":7,"n":3,"t":"x"}`)
	require.NoError(t, of(true, `{"a":7,"n":1,"t":"y"}`, `{"a":7,"n":2,"t":"z"}`).Equal(three))
	require.Error(t, of(true, `{"a":8,"n":3,"t":"x"}`).Equal(three))
}

func TestAboutHalfOfTheLeftRecordsHaveAPartner(t *testing.T) {
	const n = 150_000
	assert.InDelta(t, 0.475, float64(StreamJoin(input.Pairs(n).Records).Len())/(n*2/3), 0.03)
}
