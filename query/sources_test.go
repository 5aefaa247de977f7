package query_test

import (
	"encoding/json"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/kafkatest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/ktable"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/query"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
	"github.com/kappa/kappa/topology"
	"github.com/kappa/kappa/window"
)

// touchy is the string serde, but panics on writing or reading certain strings.
type touchy struct{ serde.Serde[string] }

func (s touchy) Append(ctx *serde.Context, dst []byte, v string) ([]byte, error) {
	if v == "unwritable" {
		panic("cannot write")
	}
	return s.Serde.Append(ctx, dst, v)
}

func (s touchy) Decode(ctx *serde.Context, src []byte) (string, error) {
	if string(src) == "unreadable" {
		panic("cannot read")
	}
	return s.Serde.Decode(ctx, src)
}

type place struct {
	City string `json:"city"`
	Zone int64  `json:"zone"`
}

func TestTablesAndStoresOfSeveralTypesOnBadger(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, kafkatest.Brokers(t), 3), t.Context()
	job := topology.New()
	table := ktable.From(job, r.in, "latest")
	latest := must(query.Table(table.WithValueSerde(serde.Int64())))
	in := kstream.FromTable(table)
	// None of these stores is keyed as its records are.
	byValue := store.NewKeyValue("by-value", serde.Int64(), serde.String())
	places := store.NewKeyValue("places", serde.JSON[place](), serde.Float64())
	prefixed := store.NewKeyValue[string, int64]("prefixed", touchy{serde.String()}, serde.Int64())
	kstream.Process(in, "keep", func(ctx processor.Context, _ processor.Forward[string, int64]) processor.Func[string, int64] {
		byValue, places, prefixed := byValue.Open(ctx), places.Open(ctx), prefixed.Open(ctx)
		return func(e event) error {
			assert.NoError(t, byValue.Put(e.Value, e.Key))
			assert.NoError(t, places.Put(place{strings.ToValidUTF8(e.Key, "?"), e.Value}, math.Sqrt(float64(e.Value))))
			return prefixed.Put("un"+e.Key, e.Value)
		}
	}, byValue, places, prefixed)
	query.Store(byValue)
	query.Store(places)
	query.Store(prefixed)
	copied := must(query.Table(kstream.ToTable(in, "copied")))
	n := r.start(job, func(cfg *kappa.Config, _ *http.Server) { cfg.Backend = nil })

	values := map[string]int64{"a": 4, "b": 9, "c": -1, "<b>": 16, "\xff": 25, "readable": 36, "deleted": 49}
	for key, value := range values {
		r.produce(r.record(key, value, epoch))
	}
	tombstone := r.record("deleted", 0, epoch)
	tombstone.Value = nil
	r.produce(tombstone)
	r.await("every store has every record", func() bool {
		done := len(must(latest.Scan(ctx, n.client, store.All[string]())).Rows) == len(values)-1
		for _, name := range []string{"copied", "by-value", "places", "prefixed"} {
			_, body := n.curl(t, "/"+name+"/rows?encoding=base64")
			done = done && strings.Count(body, `"key"`) == len(values)
		}
		return done && !must(latest.Get(ctx, n.client, "deleted")).Found
	})

	for key, value := range values {
		assert.Equal(t, key != "deleted", must(latest.Get(ctx, n.client, key)).Found)
		assert.Equal(t, value, must(copied.Get(ctx, n.client, key)).Value)
		assert.Equal(t, key, must(query.Store(byValue).Get(ctx, n.client, value)).Value)
		if key != "readable" {
			assert.Equal(t, value, must(query.Store(prefixed).Get(ctx, n.client, "un"+key, query.Everywhere())).Value)
			assert.Equal(t, value, must(query.Store(prefixed).Get(ctx, n.client, "un"+key)).Value, "a processor's own key is found wherever it is")
		}
	}
	for _, tc := range []struct{ store, key, want string }{
		{"by-value", "16", `"<b>"`},
		{"by-value", "25", `{"base64":"/w=="}`},
		{"places", `{"zone": 9, "city": "b"}`, `3`},
		{"places", `{"city":"c","zone":-1}`, `"NaN"`},
	} {
		found := must(n.client.Lookup(ctx, tc.store, tc.key))
		require.Len(t, found.Rows, 1, tc.key)
		assert.Equal(t, tc.want, string(found.Rows[0].Value))
	}
	_, body := n.curl(t, "/by-value/value?key=16")
	assert.NotContains(t, body, "<")
	status, body := n.curl(t, "/latest/value?key=deleted")
	assert.Equal(t, http.StatusNotFound, status)
	assert.Contains(t, body, `"code":"no-key"`)

	_, err := query.Store(prefixed).Scan(ctx, n.client, store.Prefix("unread"))
	require.ErrorContains(t, err, "panic: cannot read")
	status, body = n.curl(t, "/prefixed/rows?prefix=unread")
	assert.Equal(t, http.StatusInternalServerError, status)
	assert.Contains(t, body, `panic: cannot read"`, "without its stack")
	status, body = n.curl(t, "/latest/parts?app=another&of=3&partition=0")
	assert.Equal(t, http.StatusServiceUnavailable, status, body)
}

func TestATableThatCannotBeQueriedSaysWhatToDo(t *testing.T) {
	job := topology.New()
	topic := topology.NewTopic("in", serde.String(), serde.Int64())
	table := ktable.From(job, topic, "latest")
	minutes := kstream.GroupByKey(kstream.FromTable(table)).Window(window.Tumbling(time.Minute)).Count("minutes")

	_, err := query.Table(ktable.Suppress(table, "calm", time.Second, processor.EventTime))
	require.ErrorContains(t, err, "kstream.ToTable")
	_, err = query.Table(minutes)
	require.ErrorContains(t, err, "use query.WindowedTable")
	_, err = query.Table(ktable.Table[string, int64]{})
	require.ErrorContains(t, err, "zero value")

	must(query.WindowedTable(minutes))
	app := must(kappa.New(job, kappa.Config{ID: "app", Brokers: []string{"127.0.0.1:9092"}, StateDir: t.TempDir()}))
	_, err = query.Table(table)
	require.ErrorContains(t, err, "before kappa.New")
	assert.Equal(t, []query.StoreInfo{{
		Name: "minutes", Kind: "window", KeyType: "string", ValueType: "int64", KeySerde: "string", ValueSerde: "int64", Changelog: "app-minutes-changelog",
	}}, must(query.Local(app, hasty).Stores(t.Context())), "a failed declaration adds no store")
}

// unstarted returns an App that is never run, with a store of each name.
func unstarted(t *testing.T) *kappa.App {
	t.Helper()
	job := topology.New()
	words := store.NewKeyValue[string, int64]("words", touchy{serde.String()}, serde.Int64())
	numbers := store.NewKeyValue("numbers", serde.Int64(), serde.String())
	places := store.NewKeyValue("places", serde.JSON[place](), serde.Float64())
	times := store.NewWindow("times", serde.String(), serde.Int64(), time.Hour)
	query.Store(words)
	query.Store(numbers)
	query.Store(places)
	query.WindowStore(times)
	kstream.Process(kstream.From(job, topology.NewTopic("in", serde.String(), serde.Int64())), "keep",
		func(processor.Context, processor.Forward[string, int64]) processor.Func[string, int64] { return nil },
		words, numbers, places, times)
	return must(kappa.New(job, kappa.Config{ID: "app", Brokers: []string{"127.0.0.1:9092"}, StateDir: t.TempDir()}))
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	handler := query.Handler(unstarted(t), hasty)
	for _, tc := range []struct {
		path   string
		status int
		says   string
	}{
		{"/v2/stores", 404, "the paths are"},
		{"/v1/stores/nothing/rows", 404, `it has ["numbers" "places" "times" "words"]`},
		{"/v1/stores/words/value", 400, "give the parameter key"},
		{"/v1/stores/times/value?key=a", 400, "ask for its rows"},
		{"/v1/stores/times/rows?prefix=a&key=b", 400, "not both"},
		{"/v1/stores/times/rows?since=yesterday", 400, "give a time"},
		{"/v1/stores/words/rows?since=5", 400, "has no windows"},
		{"/v1/stores/words/rows?key=a&from=b", 400, "not both"},
		{"/v1/stores/words/rows?prefix=a&to=b", 400, "not both"},
		{"/v1/stores/words/rows?key=a&key=b", 400, "more than once"},
		{"/v1/stores/words/rows?kye=a", 400, "none of that name"},
		{"/v1/stores/words/rows?key=%zz", 400, "escaped"},
		{"/v1/stores/words/rows?limit=0", 400, "from 1 to 1000"},
		{"/v1/stores/words/rows?stale=perhaps", 400, "true or false"},
		{"/v1/stores/words/rows?wait=-1s", 400, "a duration"},
		{"/v1/stores/words/rows?cursor=AQ", 400, "cursor is not from this query"},
		{"/v1/stores/words/rows?encoding=hex", 400, "json and base64"},
		{"/v1/stores/words/rows?encoding=base64&key=*", 400, "not base64"},
		{"/v1/stores/words/rows?key=unwritable", 400, "panic: cannot write"},
		{"/v1/stores/words/rows?key=" + strings.Repeat("k", 60_001), 400, "more than 60000 bytes"},
		{"/v1/stores/words/rows?key=" + strings.Repeat("k", 300_000), 414, "256 KiB"},
		{"/v1/stores/numbers/value?key=seven", 400, "have type int64"},
		{"/v1/stores/numbers/value?key=7+8", 400, "more after the key"},
		{"/v1/stores/numbers/value?key=null", 400, "null"},
		{"/v1/stores/places/value?key=" + url.QueryEscape(`{"town":"a"}`), 400, `unknown field "town"`},
		{"/any/prefix/v1/stores/numbers/value?key=7", 503, "has not started"},
	} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, tc.path, nil))
		var failure struct{ Error string }
		require.NoError(t, json.Unmarshal(w.Body.Bytes(), &failure))
		assert.Equal(t, tc.status, w.Code, "%.80s", tc.path)
		assert.Contains(t, failure.Error, tc.says, "%.80s", tc.path)
	}
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/stores", nil))
	assert.Equal(t, http.StatusMethodNotAllowed, w.Code)
}

func TestClientsRefuseQueriesThatDoNotFitTheStore(t *testing.T) {
	app, ctx := unstarted(t), t.Context()
	server := httptest.NewServer(query.Handler(app, hasty))
	defer server.Close()
	for _, c := range []*query.Client{query.Local(app, hasty), must(query.Remote([]string{server.URL}, hasty))} {
		assert.Len(t, must(c.Stores(ctx)), 4)
		for _, tc := range []struct {
			store, key string
			kind       error
			says       string
		}{
			{"nothing", "a", query.ErrUnknownStore, "nothing"},
			{"../words", "a", query.ErrUnknownStore, "words"},
			{"times", "a", query.ErrBadQuery, "query.NamedWindows"},
			{"numbers", "a", query.ErrBadQuery, "has the serdes int64 and string"},
			{"words", "unwritable", query.ErrBadQuery, "panic: cannot write"},
			{"words", strings.Repeat("k", 60_001), query.ErrBadQuery, "more than 60000 bytes"},
			{"words", "a", query.ErrNotReady, "has not started"},
		} {
			_, err := query.Named[string](tc.store, touchy{serde.String()}, serde.Int64()).Get(ctx, c, tc.key)
			require.ErrorIs(t, err, tc.kind, tc.store)
			require.ErrorContains(t, err, tc.says)
		}
		_, err := query.KeyValues[string, int64]{}.Get(ctx, c, "a")
		require.ErrorIs(t, err, query.ErrBadQuery)
	}
	for _, addresses := range [][]string{nil, {"127.0.0.1:8080"}, {"http://user:secret@127.0.0.1"}} {
		_, err := query.Remote(addresses, hasty)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "secret")
	}
}
