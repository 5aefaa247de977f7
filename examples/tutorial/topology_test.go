package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/processor"
)

func TestTakings(t *testing.T) {
	sale := func(cents int64, hour, minute int) processor.Record[string, Sale] {
		at := time.Date(2025, 3, 1, hour, minute, 0, 0, time.UTC)
		return processor.Record[string, Sale]{Key: "bakery", Value: Sale{Cents: cents, At: at}, Time: at}
	}
	d, err := kappatest.New(build(), kappatest.Config{Start: time.Now()})
	require.NoError(t, err)
	require.NoError(t, kappatest.Pipe(d, sales, sale(350, 9, 10), sale(420, 9, 40), sale(100, 10, 5)))
	out, err := kappatest.Read(d, takings)
	require.NoError(t, err)
	require.Equal(t, "bakery 2025-03-01 09:00 770", fmt.Sprint(out[0].Key, " ", out[0].Value))
	require.Len(t, out, 1)
}
