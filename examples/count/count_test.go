package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/kappatest/broker"
)

func execute(t *testing.T, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out, log strings.Builder
	code = command.Run(ctx, args, &out, &log)
	return code, out.String(), log.String()
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// tally is the plain twin of the topology, for one-minute windows. Its keys sort
// as the output does.
type tally map[string]int

func (c tally) add(key string, at time.Time) {
	c[at.UTC().Truncate(time.Minute).Format(time.RFC3339)+" "+key]++
}

func (c tally) output(t *testing.T) string {
	t.Helper()
	var b strings.Builder
	for _, id := range slices.Sorted(maps.Keys(c)) {
		text, key, _ := strings.Cut(id, " ")
		start, err := time.Parse(time.RFC3339, text)
		require.NoError(t, err)
		fmt.Fprintf(&b, `{"key":%q,"start":%q,"end":%q,"count":%d}`+"\n", key, text, start.Add(time.Minute).Format(time.RFC3339), c[id])
	}
	return b.String()
}

func TestNoArguments(t *testing.T) {
	want := tally{}
	for e, err := range clicks() {
		require.NoError(t, err)
		want.add(e.Key.Value, e.At)
	}
	code, stdout, stderr := execute(t)
	require.Zero(t, code, stderr)
	assert.Len(t, want, 15)
	assert.Equal(t, want.output(t), stdout)
	assert.Contains(t, stderr, "read 3000, late 0, without key 0\n")
}

func TestEqualsPlainLoop(t *testing.T) {
	const lines, partitions, delay = 5000, 4, time.Minute
	random := rand.New(rand.NewPCG(7, 7))
	var file strings.Builder
	var highest [partitions]int64
	want, late, withoutKey := tally{}, 0, 0
	for i := range lines {
		at := time.UnixMilli(1_357_000_000_000 + int64(i)*500 - random.Int64N(150_000))
		highest[i%partitions] = max(highest[i%partitions], at.UnixMilli())
		if random.IntN(20) == 0 {
			fmt.Fprintf(&file, `{"k":null,"t":%q}`+"\n", at.Format(time.RFC3339Nano))
			withoutKey++
			continue
		}
		key := []string{"", "<a&b>", "é", "x", "y", "z"}[random.IntN(6)]
		fmt.Fprintf(&file, `{"k":%q,"t":%d}`+"\n", key, at.UnixMilli())
		if end := at.Truncate(time.Minute).Add(time.Minute); highest[i%partitions]-delay.Milliseconds() >= end.UnixMilli() {
			late++
		} else {
			want.add(key, at)
		}
	}
	require.Positive(t, late)
	path := writeFile(t, "events.jsonl", file.String())

	for _, instances := range []string{"1", "3"} {
		t.Run("instances="+instances, func(t *testing.T) {
			code, stdout, stderr := execute(t, "-key", "k", "-time", "t", "-delay", delay.String(),
				"-partitions", strconv.Itoa(partitions), "-instances", instances, path)
			require.Zero(t, code, stderr)
			assert.Equal(t, want.output(t), stdout)
			assert.Contains(t, stderr, fmt.Sprintf("read %d, late %d, without key %d\n", lines, late, withoutKey))
		})
	}
}

func TestEdgeFiles(t *testing.T) {
	const first = `{"key":"a","start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:01:00Z","count":1}` + "\n"
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write([]byte(`{"k":"a","t":0}`))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	soon := time.Now().Add(50 * time.Minute)
	future := tally{}
	future.add("a", soon)

	for name, c := range map[string]struct{ content, want string }{
		"gzipped.gz": {zipped.String(), first},
		"empty":      {"", ""},
		"long":       {`{"k":"a","t":0,"pad":"` + strings.Repeat(`\"`, 131_000) + `"}`, first},
		"future":     {fmt.Sprintf(`{"k":"a","t":%d}`, soon.UnixMilli()), future.output(t)},
	} {
		t.Run(name, func(t *testing.T) {
			code, stdout, stderr := execute(t, "-key", "k", "-time", "t", writeFile(t, name, c.content))
			require.Zero(t, code, stderr)
			assert.Equal(t, c.want, stdout)
		})
	}
}

func TestLeavesNoTopics(t *testing.T) {
	b, err := broker.Start(broker.Config{})
	require.NoError(t, err)
	defer b.Close()
	require.NoError(t, b.CreateTopic("bystander", 1))

	code, _, stderr := execute(t, "-brokers", b.Addrs()[0])
	require.Zero(t, code, stderr)
	code, stdout, stderr := execute(t, "-brokers", b.Addrs()[0], "-key", "k", "-time", "t", writeFile(t, "bad", `{"k":1,"t":1}`+"\noops"))
	assert.Equal(t, 1, code)
	assert.Empty(t, stdout)
	assert.Contains(t, stderr, "line 2: `oops` is not JSON")

	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addrs()...))
	require.NoError(t, err)
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"bystander"}, topics.Names())
}

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{
		"-window 0s":         "at least 1ms",
		"-window 1d":         "a number and a unit",
		"-window 1500us":     "whole milliseconds",
		"-delay -1s":         "at least 0s",
		"-partitions 0":      "-partitions is 0",
		"-instances 0":       "-instances is 0",
		"-brokers localhost": "HOST:PORT",
		"-size 3":            "not defined: -size",
		"file":               "needs -key and -time",
		"file -key k":        "give the flags first",
		"-gap 1m -window 1m": "either -gap, or -window",
		"-gap 1m -hop 1s":    "either -gap, or -window",
		"-gap 0s":            "at least 1ms",
		"-hop 2m":            "longer than -window 1m0s",
		"-hop 1ms":           "over 10000 windows",
		"-grace -1s":         "at least 0s",
		"-late -":            "the path of a file",
		"-late .":            "is a directory",
		"-late missing/late": "no directory missing",
		"-key k":             "give its path",
	} {
		code, stdout, stderr := execute(t, strings.Fields(args)...)
		assert.Equal(t, 2, code, args)
		assert.Empty(t, stdout, args)
		assert.Contains(t, stderr, want, args)
	}
}
