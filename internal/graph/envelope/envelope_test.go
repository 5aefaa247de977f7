package envelope_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/envelope"
	"github.com/kappa/kappa/internal/graph/flow"
)

func TestRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 1000 {
		want := flow.At(rng.Int64N(eventtime.Max+1) >> rng.IntN(50))
		want.Made = false // what is read from a topic is not
		want.LogOrigin += rng.Int64N(2) * rng.Int64N(1<<40)
		want.Origin = []int64{want.LogOrigin, want.LogOrigin + rng.Int64N(1<<40), eventtime.End}[rng.IntN(3)]
		if rng.IntN(2) == 0 {
			want.Source = flow.Position{Topic: max(rng.Uint32(), 1), Partition: rng.Int32(), Offset: rng.Int64()}
		}
		value := [][]byte{nil, {}, []byte("value")}[rng.IntN(3)]
		content := envelope.Content{Null: value == nil, Combined: rng.IntN(2) == 0, Written: rng.IntN(2) == 0}
		if want.Written = want.Time; content.Written {
			want.Written = rng.Int64N(eventtime.Max) - 1
		}
		head := envelope.Append(nil, &want, content)
		require.Equal(t, content.Combined, envelope.Combined(head))

		var got flow.Meta
		opened, err := envelope.Open(append(head, value...), &got)
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.Equal(t, value, opened)

		_, err = envelope.Open(head[:rng.IntN(len(head))], &got)
		require.Error(t, err, "a head that is cut short")
	}
}

func TestFormatIsStable(t *testing.T) {
	m := flow.Meta{Time: 300, Origin: 305, LogOrigin: 303, Source: flow.Position{Topic: 0x01020304, Partition: 7, Offset: 9}}
	require.Equal(t, []byte{1, 6, 0xAC, 2, 5, 2, 1, 2, 3, 4, 7, 9}, envelope.Append(nil, &m, envelope.Content{Null: false}))
}

func TestDamagedInput(t *testing.T) {
	for name, src := range map[string][]byte{
		"null":                       nil,
		"unknown flag":               {1, 8, 0, 0},
		"null with a value":          {1, 1, 0, 0, 'x'},
		"time past the year 9999":    {1, 0, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 1, 0},
		"origin overflows":           {1, 0, 1, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0x7F},
		"log origin before the time": {1, 2, 5, 1, 2},
		"source without a topic":     {1, 4, 0, 0, 0, 0, 0, 0, 0, 0},
		"partition overflows":        {1, 4, 0, 0, 0, 0, 0, 1, 0xFF, 0xFF, 0xFF, 0xFF, 0x0F, 0},
	} {
		var m flow.Meta
		_, err := envelope.Open(src, &m)
		require.ErrorContains(t, err, "only this application may write", name)
		require.Zero(t, m, name)
	}
	_, err := envelope.Open([]byte{2, 0, 0, 0}, new(flow.Meta))
	require.ErrorContains(t, err, "upgrade kappa")
}
