package sinktest

import (
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/sink"
)

// Name is the sink of the batches that [Batch] makes.
const Name = "app/copy"

type (
	// Target is of the types that the contract uses.
	Target = sink.Target[string, int64]
	// Record is what such a target is given.
	Record = sink.Record[string, int64]
)

// Batch has a record for each value, which is also its key, its offset and its hour in 1970.
func Batch(from, to string, values ...int64) sink.Batch[string, int64] {
	b := sink.Batch[string, int64]{Sink: Name, From: from, To: to}
	for _, v := range values {
		b.Records = append(b.Records, Record{
			Record:   processor.Record[string, int64]{Key: strconv.FormatInt(v, 10), Value: v, Time: time.Unix(v*3600, 0)},
			Position: processor.Position{Topic: "numbers", Offset: v},
		})
	}
	return b
}

// Position returns the position of the partition that [Batch] is for.
func Position(t *testing.T, target Target) string {
	t.Helper()
	stored, err := target.Position(t.Context(), Name, 0)
	require.NoError(t, err)
	return stored
}

// Refused checks that an error stops the sink, and names the record at the offset.
func Refused(t *testing.T, err error, offset int64) {
	t.Helper()
	var refusal *processor.RecordError
	require.ErrorAs(t, err, &refusal)
	require.NotErrorIs(t, err, serde.ErrTryAgain)
	assert.Equal(t, offset, refusal.Offset)
}

// Run tests an empty target. open returns it as another instance would have it, and values
// returns what it holds.
func Run(t *testing.T, open func() Target, values func() []int64) {
	ctx, zombie, successor := t.Context(), open(), open()
	require.Empty(t, Position(t, zombie))
	require.Empty(t, Position(t, successor))
	require.NoError(t, zombie.Write(ctx, Batch("", "a")))
	require.ErrorIs(t, successor.Write(ctx, Batch("", "x", 90)), serde.ErrTryAgain)
	require.NoError(t, zombie.Write(ctx, Batch("a", "b", 1, 2)))
	require.Equal(t, "b", Position(t, successor))
	require.NoError(t, successor.Write(ctx, Batch("b", "c", 3, 40)))
	require.NoError(t, successor.Write(ctx, Batch("c", "0")))
	require.ErrorIs(t, zombie.Write(ctx, Batch("b", "x", 3, 40, 91)), serde.ErrTryAgain)
	require.Equal(t, "0", Position(t, zombie))

	otherPartition, otherSink := Batch("", "p", 5), Batch("", "s")
	otherPartition.Partition, otherSink.Sink = 1, "app/other"
	require.NoError(t, zombie.Write(ctx, otherPartition))
	require.NoError(t, zombie.Write(ctx, otherSink))
	want := []int64{1, 2, 3, 5, 40}
	require.ElementsMatch(t, want, values())

	for round := range 10 {
		from, to, errs := strconv.Itoa(round), strconv.Itoa(round+1), make([]error, 4)
		first := 100 + len(errs)*round
		rivals := make([]Target, len(errs))
		for i := range rivals {
			rivals[i] = open()
			require.Equal(t, from, Position(t, rivals[i]))
		}
		var wg sync.WaitGroup
		for i, rival := range rivals {
			wg.Go(func() { errs[i] = rival.Write(ctx, Batch(from, to, int64(first+i))) })
		}
		wg.Wait()
		winner := slices.Index(errs, nil)
		require.NotEqual(t, -1, winner, "%v", errs)
		for _, err := range slices.Delete(errs, winner, winner+1) {
			require.ErrorIs(t, err, serde.ErrTryAgain)
		}
		want = append(want, int64(first+winner))
	}
	assert.ElementsMatch(t, want, values())
}
