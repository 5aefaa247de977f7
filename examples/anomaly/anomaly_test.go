package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/kappatest"
)

func TestAveragesAndAlerts(t *testing.T) {
	d, err := kappatest.New(watchLatency(), kappatest.Config{})
	require.NoError(t, err)
	// Each full window has ten requests. The slow one is in ten windows, and doubles their mean.
	const slowAt = 12 * 30 * time.Second
	for at := time.Duration(0); at < 15*time.Minute; at += 30 * time.Second {
		r := request{Key: "api", Value: 100, Time: morning.Add(at)}
		if at == slowAt {
			r.Value = 1100
		}
		require.NoError(t, kappatest.Pipe(d, latencies, r))
		if at == slowAt+2*time.Minute {
			require.NoError(t, d.Restart(), "a restart must not raise the alert again")
		}
	}

	means, err := kappatest.Read(d, averages)
	require.NoError(t, err)
	require.Len(t, means, 28)
	for i, m := range means {
		assert.Equal(t, morning.Add(time.Duration(i+1)*30*time.Second), m.Key.End)
		want := 100.0
		if i >= 12 && i < 22 {
			want = 200
		}
		assert.InDelta(t, want, m.Value, 1e-9, m.Key.End)
	}

	raised, err := kappatest.Read(d, alerts)
	require.NoError(t, err)
	require.Len(t, raised, 2)
	assert.Equal(t, alert{Service: "api", Slow: true, At: morning.Add(slowAt + 30*time.Second), Average: 200, Usual: 100}, raised[0].Value)
	assert.Equal(t, alert{Service: "api", At: morning.Add(slowAt + 330*time.Second), Average: 100, Usual: 100}, raised[1].Value)
}

func TestRun(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out strings.Builder
	require.NoError(t, run(ctx, &out, t.Output()))
	// Each 30 s of the slow stretch adds 30 ms to an average of 100 ms.
	assert.Regexp(t, `(?m)^09:11:00 +1(59|60|61) ms +40 ms  ALERT: checkout is usually 10[12] ms$`, out.String())
	assert.Regexp(t, `(?m)^09:20:00 +(99|100|101) ms +40 ms  checkout has recovered$`, out.String())
	assert.Regexp(t, `(?m)^09:06:00 .* 50 ms$`, out.String(), "the slow search shows, and raises nothing")
	assert.Equal(t, 1, strings.Count(out.String(), "ALERT"))
}
