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

func TestEachChangeReachesTheOutput(t *testing.T) {
	d, err := kappatest.New(enrich(), kappatest.Config{})
	require.NoError(t, err)
	// cities has an empty string for each tombstone.
	cities := func() (all []string) {
		out, err := kappatest.Read(d, toShip)
		require.NoError(t, err)
		for _, o := range out {
			assert.Equal(t, "o1", o.Key)
			all = append(all, o.Value.To.City)
		}
		return all
	}
	require.NoError(t, kappatest.Pipe(d, orders, orderChange{Key: "o1", Value: order{"c1", 100, "paid"}}))
	assert.Empty(t, cities(), "the customer is not known yet")
	require.NoError(t, kappatest.Pipe(d, customers, customerChange{Key: "c1", Value: customer{"Bakery", "Lyon"}}))
	assert.Equal(t, []string{"Lyon"}, cities())
	require.NoError(t, kappatest.Pipe(d, customers, customerChange{Key: "c1", Value: customer{"Bakery", "Nantes"}}))
	assert.Equal(t, []string{"Nantes"}, cities())
	require.NoError(t, kappatest.Pipe(d, orders, orderChange{Key: "o1", Value: order{"c1", 100, "shipped"}}))
	assert.Equal(t, []string{""}, cities())
}

func TestRun(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out strings.Builder
	require.NoError(t, run(ctx, &out, t.Output()))
	assert.Equal(t, `After a morning of updates and deletes, these orders are waiting to ship:
o1  12.50 to Bakery, Nantes
o2   4.00 to Bakery, Nantes
o5   7.20 to Florist, Ghent
`, out.String())
}
