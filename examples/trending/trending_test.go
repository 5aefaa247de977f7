package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/kappatest"
)

func TestRanksWhenTheWindowEnds(t *testing.T) {
	d, err := kappatest.New(trending(), kappatest.Config{})
	require.NoError(t, err)
	after := func(minute int, text string) []kappatest.Row[time.Time, ranking] {
		require.NoError(t, kappatest.Pipe(d, posts, post{Key: "u", Value: text, Time: evening.Add(time.Duration(minute) * time.Minute)}))
		out, err := kappatest.Read(d, rankings)
		require.NoError(t, err)
		var rows []kappatest.Row[time.Time, ranking]
		for _, o := range out {
			rows = append(rows, kappatest.Row[time.Time, ranking]{Key: o.Key.Start, Value: o.Value})
		}
		return rows
	}
	assert.Empty(t, after(0, "#D #c # plain #b #a"))
	assert.Empty(t, after(15, "#next"), "the delay is not over")
	assert.Empty(t, after(14, "#d"))
	want := ranking{{Key: "#d", Value: 2}, {Key: "#a", Value: 1}, {Key: "#b", Value: 1}}
	assert.Equal(t, []kappatest.Row[time.Time, ranking]{{Key: evening, Value: want}}, after(16, "no tags"))
}

func TestRunEqualsPlainLoop(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out strings.Builder
	require.NoError(t, run(ctx, &out, t.Output()))
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")[1:]
	require.Len(t, lines, 4)
	for i, quarter := range slices.Collect(slices.Chunk(eveningPosts(), 900)) {
		uses := map[string]int{}
		for _, p := range quarter {
			for _, tag := range strings.Fields(p.Value)[3:] {
				uses[tag]++
			}
		}
		tags := slices.SortedFunc(maps.Keys(uses), func(a, b string) int { return cmp.Or(uses[b]-uses[a], cmp.Compare(a, b)) })
		want := quarter[0].Time.Format("15:04-") + quarter[0].Time.Add(15*time.Minute).Format("15:04")
		for rank, tag := range tags[:3] {
			want += fmt.Sprintf(" %d. %s %d", rank+1, tag, uses[tag])
		}
		assert.Equal(t, strings.Fields(want), strings.Fields(lines[i]))
	}
}
