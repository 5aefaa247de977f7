package manifest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/graph/manifest"
)

func with(topics ...manifest.Internal) *manifest.Manifest {
	return &manifest.Manifest{Version: 1, Internal: topics}
}

func TestEveryChangeOfMeaningIsAConflict(t *testing.T) {
	was := manifest.Internal{Topic: "t", Name: "r", Partitions: 4, Serdes: []string{"string", "json"}, Partitioner: "murmur2", Sub: "a"}
	now := was
	now.Sub = "b"
	assert.Empty(t, append(now.Conflicts(was, true), now.Moves(was)...))
	now.Partitions, now.Serdes, now.Partitioner = 8, []string{"string", "avro"}, "fnv"
	assert.Equal(t, []string{
		`the serdes of repartition "r" were string, json, and would now be string, avro`,
		`the partitioner of repartition "r" was murmur2, and would now be fnv`,
		`the number of partitions of repartition "r" was 4, and would now be 8`,
	}, append(now.Conflicts(was, true), now.Moves(was)...))
}

func TestRetiredTopicsAreRememberedWithTheirMeaning(t *testing.T) {
	store := manifest.Internal{Topic: "t", Name: "s", Store: "key-value"}
	first, second := with(store), with()
	require.Len(t, second.Dropped(first), 1)
	second.Inherit(first)
	assert.True(t, second.Internal[0].Retired)
	assert.Empty(t, with().Dropped(second))
	assert.Len(t, first.Gained(second), 1)

	store.Store = "session"
	assert.Len(t, store.Conflicts(second.Internal[0], true), 1)
}

func TestCountsOfDeploymentsOfFormatOne(t *testing.T) {
	m, err := manifest.Decode([]byte(`{"version":1,"app":"a","signature":7,"backfills":1,"alone":2}`))
	require.NoError(t, err)
	assert.Equal(t, &manifest.Manifest{Version: 1, App: "a", Signature: 7, Backfills: 1, Alone: 2}, m)
}

func TestDecodeRefusesWhatItCannotTrust(t *testing.T) {
	m, err := manifest.Decode([]byte(`{"version":1,"app":"a","later":true}`))
	require.NoError(t, err)
	assert.Equal(t, "a", m.App)
	for text, want := range map[string]string{
		`{"version":2,"nodes":7}`: "upgrade kappa",
		`hello`:                   "not kappa's",
		`{"version":1,"subs":[{}],"nodes":[{"inputs":[1]}]}`: "not kappa's",
	} {
		_, err := manifest.Decode([]byte(text))
		require.ErrorContains(t, err, want)
	}
}
