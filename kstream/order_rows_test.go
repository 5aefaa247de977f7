package kstream_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/topotest"
	"github.com/kappa/kappa/kappatest"
	"github.com/kappa/kappa/kstream"
)

// Records that share their time, their source and their key leave as they came, whichever rows they have waited in.
func TestOrderKeepsAlikeRecordsInOrderThroughRowsAndRestarts(t *testing.T) {
	const copies = 400
	rng := rand.New(rand.NewPCG(1, 2))
	d := topotest.Start(t, build(func(s stream) {
		many := kstream.FlatMapValues(s, func(_, v string) (all []string) {
			for i := range copies {
				all = append(all, fmt.Sprintf("%s-%03d%s", v, i, strings.Repeat("+", i/399*20_000)))
			}
			return all
		})
		ordered, _ := kstream.OrderByTime(many, "order", 10*time.Second)
		ordered.To(out)
	}), nil)
	for i := range 60 {
		at := i + rng.IntN(10)
		require.NoError(t, kappatest.Pipe(d, in, topotest.Records(fmt.Sprintf("k=%02d-%02d@%d", at, i, at))...))
		if i%7 == 0 {
			require.NoError(t, d.Restart())
		}
	}
	require.NoError(t, d.Finish())
	got := topotest.Outputs(t, d, out)
	assert.Len(t, got, 60*copies)
	assert.True(t, slices.IsSorted(topotest.Strings(got)))
}
