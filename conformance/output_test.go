package conformance

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/processor"
)

// output is a record that an operator wrote. Its key and value are the bytes as they are.
type output struct {
	// cause is the index of the input that was being handled.
	cause      int
	key, value string
	time       int64
}

// windowKey returns the bytes of a windowed key.
func windowKey(key string, times ...int64) string {
	b := []byte(key)
	for _, t := range times {
		b = binary.BigEndian.AppendUint64(b, uint64(t))
	}
	return string(b)
}

// bounds returns the times in a windowed key: the start, or a session's end and start.
func bounds(key string) (times []int64) {
	for ; len(key) > 8; key = key[8:] {
		times = append(times, int64(binary.BigEndian.Uint64([]byte(key[1:]))))
	}
	return times
}

func (o output) String() string {
	key := o.key
	if times := bounds(key); times != nil {
		key = fmt.Sprint(key[:1], times)
	}
	return fmt.Sprintf("#%d %s=%q@%d", o.cause, key, o.value, o.time)
}

func lines(outputs []output) string {
	var b strings.Builder
	for _, o := range outputs {
		fmt.Fprintln(&b, o)
	}
	return b.String()
}

// parseAnswer reads a line that Scenarios.java wrote.
func parseAnswer(t *testing.T, line string) (all []output) {
	t.Helper()
	number := func(s string) int64 {
		n, err := strconv.ParseInt(s, 10, 64)
		require.NoError(t, err)
		return n
	}
	bytes := func(s string) string {
		b, err := hex.DecodeString(s)
		require.NoError(t, err)
		return string(b)
	}
	for word := range strings.FieldsSeq(line) {
		f := strings.Split(word, ":")
		require.Len(t, f, 4)
		all = append(all, output{int(number(f[0])), bytes(f[1]), bytes(f[2]), number(f[3])})
	}
	return all
}

func runKappa(t *testing.T, s scenario) (all []output) {
	t.Helper()
	d, err := kappatest.New(build(s), kappatest.Config{})
	require.NoError(t, err, s)
	for i, r := range s.records {
		in := processor.Record[[]byte, []byte]{Key: []byte(r.key), NullKey: r.key == null, Time: time.UnixMilli(r.time)}
		if r.value != null {
			in.Value = []byte(r.value)
		}
		require.NoError(t, kappatest.Pipe(d, kappatest.Raw(r.topic), in), s)
		written, err := kappatest.Read(d, kappatest.Raw(sink))
		require.NoError(t, err, s)
		for _, o := range written {
			require.True(t, (o.Key == nil) == (len(o.Key) == 0) && (o.Value == nil) == (len(o.Value) == 0), "no bytes in place of a null: %s", s)
			all = append(all, output{i, string(o.Key), string(o.Value), o.Time.UnixMilli()})
		}
	}
	return all
}
