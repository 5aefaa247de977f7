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

func TestDetectFraud(t *testing.T) {
	large := func(id string, minute int) paid { return pay(id, minute, "card", "toys", 101) }
	for name, c := range map[string]struct {
		payments      []paid
		confirmations []confirmed
		want          []int64
	}{
		"at the limit":                 {payments: []paid{pay("a", 0, "card", "toys", 100)}},
		"confirmed at the last moment": {payments: []paid{large("a", 0)}, confirmations: []confirmed{confirm("a", 5)}},
		"confirmed too slowly":         {payments: []paid{large("a", 0)}, confirmations: []confirmed{confirm("a", 6)}, want: []int64{101}},
		"a case lasts 15 minutes":      {payments: []paid{large("a", 0), large("b", 14), large("c", 15)}, want: []int64{202, 101}},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := kappatest.New(detectFraud(), kappatest.Config{})
			require.NoError(t, err)
			require.NoError(t, kappatest.Pipe(d, rules, rule{Key: "toys", Value: 100}))
			require.NoError(t, kappatest.Pipe(d, payments, c.payments...))
			require.NoError(t, kappatest.Pipe(d, confirmations, c.confirmations...))
			require.NoError(t, d.Finish())
			out, err := kappatest.Read(d, alerts)
			require.NoError(t, err)
			var got []int64
			for _, o := range out {
				got = append(got, o.Value)
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestRun(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out strings.Builder
	require.NoError(t, run(ctx, &out, t.Output()))
	assert.Equal(t, `Cases of large payments that nobody confirmed in time:
card-2  100.00 at risk
card-2 1400.00 at risk
card-3  650.00 at risk
`, out.String())
}
