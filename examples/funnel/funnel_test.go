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

func TestFunnel(t *testing.T) {
	at := func(second int, page string) view {
		return view{Key: "v", Value: page, Time: noon.Add(time.Duration(second) * time.Second)}
	}
	for name, c := range map[string]struct {
		views []view
		want  map[string]int64
		late  int64
	}{
		"arrival does not matter": {
			views: []view{at(30, "paid"), at(20, "cart"), at(10, "product"), at(0, "home")},
			want:  map[string]int64{"home": 1, "product": 1, "cart": 1, "paid": 1},
		},
		"a step out of turn does not count": {
			views: []view{at(0, "home"), at(20, "product"), at(10, "cart"), at(30, "paid")},
			want:  map[string]int64{"home": 1, "product": 1},
		},
		"a visit lasts half an hour": {
			views: []view{at(0, "home"), at(1799, "product"), at(1800, "cart"), at(3602, "home")},
			want:  map[string]int64{"home": 2, "product": 1},
		},
		"a late view is dropped": {
			views: []view{at(0, "home"), at(131, "cart"), at(10, "product")},
			want:  map[string]int64{"home": 1},
			late:  1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := kappatest.New(funnel(), kappatest.Config{})
			require.NoError(t, err)
			require.NoError(t, kappatest.Pipe(d, views, c.views...))
			require.NoError(t, d.Finish())
			out, err := kappatest.Read(d, reached)
			require.NoError(t, err)
			totals := map[string]int64{}
			for _, o := range out {
				totals[o.Key] = o.Value
			}
			assert.Equal(t, c.want, totals)
			assert.Equal(t, c.late, d.Counts().Late)
		})
	}
}

func TestRun(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out strings.Builder
	require.NoError(t, run(ctx, &out, t.Output()))
	assert.Equal(t, `1950 page views arrived out of order. Put back in order, their visits got this far:
home     1000 100% ####################
product   600  60% ############
cart      250  25% #####
paid      100  10% ##
`, out.String())
}
