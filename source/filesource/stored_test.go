package filesource_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/bucket"
)

func TestPositionInAFileOfFormatOne(t *testing.T) {
	b, o := open(t)
	put(t, b, "f.jsonl", "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n")
	values, _, err := read(t, o, "f.jsonl", "row 2 ab997333")
	require.NoError(t, err)
	assert.Equal(t, []int{3}, values)
}

func TestPositionsInHistoryOfFormatOne(t *testing.T) {
	o := newHistory(t, func(b bucket.Bucket, position string) {
		put(t, b, commit(3), position+"}\n")
		put(t, b, file(1, 3), lastBatch)
	})
	for position, want := range map[string][]int{"commit 3 row 1": {4, 3, 6, 7}, `{"version":1,"topic":"in","next":7}`: {7}} {
		values, _, err := read(t, o, "0", position)
		require.NoError(t, err)
		assert.Equal(t, want, values, position)
	}
}
