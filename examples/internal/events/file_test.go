package events_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/examples/internal/events"
	"github.com/kappa/kappa/serde"
)

func read(t *testing.T, name, content string) (all []events.Event, _ error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	for e, err := range events.File(path, events.Fields{Key: "k", Time: "t"}) {
		if err != nil {
			return all, err
		}
		all = append(all, e)
	}
	return all, nil
}

func padded(size int) string {
	const line = `{"k":"a","t":0}`
	return line + strings.Repeat(" ", size-len(line))
}

func TestLines(t *testing.T) {
	lines := []string{padded(events.MaxLine), `{"k": "b", "t": 1000000000}`}
	got, err := read(t, "f", "\uFEFF"+lines[0]+"\r\n\r\n \t\n"+lines[1])
	require.NoError(t, err)
	assert.Equal(t, []events.Event{
		{Key: serde.Some("a"), At: time.UnixMilli(0).UTC(), Line: lines[0], CRLF: true},
		{Key: serde.Some("b"), At: time.UnixMilli(1e9).UTC(), Line: lines[1]},
	}, got)
}

func TestKeys(t *testing.T) {
	for field, want := range map[string]serde.Optional[string]{
		`"k":"\u00e9"`:             serde.Some("é"),
		`"k":""`:                   serde.Some(""),
		`"k":12345678901234567891`: serde.Some("12345678901234567891"),
		`"k" : true`:               serde.Some("true"),
		`"k":null`:                 {},
		`"K":"other"`:              {},
	} {
		got, err := read(t, "f", `{"t":0,`+field+"}\n"+`{"t":0,"k":null}`)
		require.NoError(t, err, field)
		assert.Equal(t, want, got[0].Key, field)
	}
}

func TestTimes(t *testing.T) {
	for _, text := range []string{
		`"2013-01-01T11:00:00Z"`, `"2013-01-01T06:00:00.000-05:00"`, `"2013-01-01 11:00:00z"`, `1357038000000`, `1.357038e12`,
	} {
		got, err := read(t, "f", `{"k":1,"t":`+text+"}")
		require.NoError(t, err, text)
		assert.Equal(t, time.Date(2013, time.January, 1, 11, 0, 0, 0, time.UTC), got[0].At, text)
	}
}

func TestBadLines(t *testing.T) {
	for line, want := range map[string]string{
		`{"k":`:                        "is not JSON",
		`{"t":0} {"t":0}`:              "is not JSON",
		`[1]`:                          "is not a JSON object",
		`null`:                         "is not a JSON object",
		"{\"k\":\"\xe9\",\"t\":0}":     "is not UTF-8",
		`{"k":1,"time":0}`:             `no time field "t", only ["k" "time"]`,
		`{"t":null}`:                   "null, is not a time",
		`{"t":"2013-01-01T11:00:00"}`:  "with a zone",
		`{"t":"1357038000000"}`:        "without quotes",
		`{"t":-1}`:                     "-1, is before 1970",
		`{"t":"1969-12-31T23:59:59Z"}`: "is before 1970",
		`{"t":"2999-01-01T00:00:00Z"}`: "more than an hour in the future",
		`{"t":1357038000}`:             "looks like epoch seconds (2013-01-01T11:00:00Z)",
		`{"t":1357038000000000}`:       "divide microseconds",
		`{"t":0,"k":[1]}`:              "[1], is not a string",
		padded(events.MaxLine + 1):     "longer than 256 KiB",
		padded(events.MaxLine * 2):     "longer than 256 KiB",

		`{"t":0,"k":"` + strings.Repeat("x", 60_001) + `"}`: "longer than 60000 bytes",
	} {
		_, err := read(t, "f", `{"k":1,"t":1357038000000}`+"\n\n"+line+"\n")
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "line 3")
	}
}

func TestBadFiles(t *testing.T) {
	_, err := read(t, "f", `{"key":1,"t":0}`)
	require.ErrorContains(t, err, `no line has the key field "k"; name another with -key, such as one of ["key" "t"]`)
	_, err = read(t, "f.gz", `{"k":1,"t":0}`)
	require.ErrorContains(t, err, "is not gzipped")

	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	for i := range 1000 {
		fmt.Fprintf(w, `{"k":1,"t":%d}`+"\n", i)
	}
	require.NoError(t, w.Close())
	_, err = read(t, "f", zipped.String())
	require.ErrorContains(t, err, "end its name in .gz")
	_, err = read(t, "f.gz", zipped.String()[:zipped.Len()/2])
	require.ErrorContains(t, err, "unexpected EOF; check that this is a complete")
}
