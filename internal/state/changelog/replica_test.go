package changelog_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/internal/state/changelog"
)

func TestReplicaMergesCommitsUntilItIsFlushed(t *testing.T) {
	r := newRig(t)
	replica, row := r.restore(r.target(0)), state.Join(0, nil)
	replica.Apply([]state.Change{{Key: "old", Row: row, Created: true}}, 1, 1, 0)
	require.NoError(t, replica.Flush())

	r.written = 0
	replica.Apply([]state.Change{{Key: "old"}, {Key: "brief", Row: row, Created: true}}, 3, 2, 0)
	replica.Apply([]state.Change{{Key: "old", Row: row, Created: true}, {Key: "new", Row: row, Created: true}}, 5, 3, 0)
	replica.Apply([]state.Change{{Key: "old"}, {Key: "brief"}}, 7, 4, 0)
	assert.EqualValues(t, 1, replica.Applied())
	assert.Equal(t, []string{"old"}, r.keys())

	require.NoError(t, replica.Flush())
	assert.EqualValues(t, 4, replica.Applied())
	assert.Equal(t, []string{"new"}, r.keys())
	assert.Equal(t, 2, r.written, "a row made and deleted between flushes costs nothing")
}

func TestReplicaWritesNothingAfterAFailure(t *testing.T) {
	r := newRig(t)
	replica, row := r.restore(r.target(0)), state.Join(0, nil)
	r.db.see = func([]backend.Change) error { return assert.AnError }
	replica.Apply([]state.Change{{Key: "lost", Row: row}}, 1, 1, 0)
	require.ErrorIs(t, replica.Flush(), assert.AnError)

	r.db.see = func([]backend.Change) error { return nil }
	replica.Apply([]state.Change{{Key: "later", Row: row}}, 2, 2, 0)
	require.ErrorIs(t, replica.Flush(), assert.AnError)
	assert.Empty(t, r.keys())
	assert.Zero(t, replica.Applied())
}

func TestDemandFollowsTheShareOfLookupsThatMemoryAnswers(t *testing.T) {
	r := newRig(t)
	replica := r.restore(r.target(0))
	replica.Apply([]state.Change{{Key: "here", Row: state.Join(0, nil), Created: true}}, 1, 1, 0)
	var demand changelog.Demand
	low := func(lookups, oneHitIn int) bool {
		for i := range lookups {
			_, err := replica.Source().Get([]byte(map[bool]string{true: "here", false: "absent"}[i%oneHitIn == 0]))
			require.NoError(t, err)
		}
		return demand.Low(slices.Values([]*changelog.Replica{replica}))
	}
	assert.False(t, low(100, 10), "a few lookups decide nothing")
	assert.True(t, low(10_000, 10))
	assert.False(t, low(10_000, 5))
}
