package jsonl_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/kappa/kappa/internal/tool/jsonl"
	"github.com/kappa/kappa/serde"
)

const maxLine = 256 << 10

var options = jsonl.Options{Key: jsonl.Field{Name: "k", Flag: "-key"}, Time: jsonl.Field{Name: "t", Flag: "-time"}, MaxLine: maxLine}

func read(content string) (all []jsonl.Line, _ error) {
	for l, err := range jsonl.Read(strings.NewReader(content), options) {
		if err != nil {
			return all, err
		}
		all = append(all, l)
	}
	return all, nil
}

func zip(t *testing.T, content string) string {
	t.Helper()
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	fmt.Fprint(w, content)
	require.NoError(t, w.Close())
	return zipped.String()
}

func utf16(t *testing.T, order unicode.Endianness, mark unicode.BOMPolicy, content string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, mark).NewEncoder().String(content)
	require.NoError(t, err)
	return encoded
}

func padded(size int) string {
	const line = `{"k":"a","t":0}`
	return line + strings.Repeat(" ", size-len(line))
}

func TestLines(t *testing.T) {
	lines := []string{padded(maxLine), `{"k": "b", "t": 1000000000}`}
	got, err := read("\uFEFF" + lines[0] + "\r\n\r\n \t\n" + lines[1])
	require.NoError(t, err)
	assert.Equal(t, []jsonl.Line{
		{Key: serde.Some("a"), At: time.UnixMilli(0).UTC(), Number: 1, Text: lines[0], CRLF: true},
		{Key: serde.Some("b"), At: time.UnixMilli(1e9).UTC(), Number: 4, Text: lines[1], Unended: true},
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
		got, err := read(`{"t":0,` + field + "}\n" + `{"t":0,"k":null}`)
		require.NoError(t, err, field)
		assert.Equal(t, want, got[0].Key, field)
	}
}

func TestTimes(t *testing.T) {
	for _, text := range []string{
		`"2013-01-01T11:00:00Z"`, `"2013-01-01T06:00:00.000-05:00"`, `"2013-01-01 11:00:00z"`, `1357038000000`, `1.357038e12`,
		`"2013-01-01T16:30:00+0530"`, `"2013-01-01 06:00:00-05"`,
	} {
		got, err := read(`{"k":1,"t":` + text + "}")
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
		padded(maxLine + 1):            "longer than 256 KiB",
		padded(maxLine * 2):            "longer than 256 KiB",

		`{"t":0,"k":"` + strings.Repeat("x", 60_001) + `"}`: "longer than 60000 bytes",
	} {
		_, err := read(`{"k":1,"t":1357038000000}` + "\n\n" + line + "\n")
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "line 3")
	}
}

func TestEncodings(t *testing.T) {
	const text = `{"k":"é😀","t":0}`
	for name, content := range map[string]string{
		"plain":          text,
		"gzip":           zip(t, text),
		"UTF-16LE":       utf16(t, unicode.LittleEndian, unicode.UseBOM, text+"\n"),
		"UTF-16BE, gzip": zip(t, utf16(t, unicode.BigEndian, unicode.UseBOM, text)),
	} {
		got, err := read(content)
		require.NoError(t, err, name)
		assert.Equal(t, []jsonl.Line{{Number: 1, Text: text, Unended: name != "UTF-16LE", Key: serde.Some("é😀"), At: time.UnixMilli(0).UTC()}}, got, name)
	}
}

func TestBadFiles(t *testing.T) {
	const line = `{"k":1,"t":0}`
	zipped := zip(t, strings.Repeat(line+"\n", 100_000))
	for content, want := range map[string]string{
		`{"key":1,"t":0}`:                `no line has the key field "k"; name another with -key, such as one of ["key" "t"]`,
		"x":                              "line 1: `x` is not JSON",
		line + "\r" + line:               "end lines with LF or CRLF",
		zipped[:len(zipped)/2]:           "unexpected EOF; check that this is a complete",
		zipped[:4]:                       "unexpected EOF; check that this is a complete",
		"\uFEFF{\"k\":\"\xe9\",\"t\":0}": "is not UTF-8",

		utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, line): "save the file as UTF-8",
	} {
		_, err := read(content)
		require.ErrorContains(t, err, want)
	}
}

func FuzzLines(f *testing.F) {
	f.Add(`{"k":"a","t":"2025-03-01T09:00:00Z"}` + "\r\n\n" + `{"k":1.5,"t":1740819600}`)
	f.Fuzz(func(t *testing.T, content string) {
		lines, _ := read(content)
		for _, l := range lines {
			require.True(t, json.Valid([]byte(l.Text)), "%q", l.Text)
		}
	})
}
