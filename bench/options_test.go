package main

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/bench/internal/jvm"
)

func TestFlagsWinOverQuick(t *testing.T) {
	o, err := parse([]string{"-span", "2s", "-quick", "-against", "flink"})
	require.NoError(t, err)
	assert.Equal(t, 2*time.Second, o.span)
	assert.Less(t, o.scale, 1.0)
	require.NotEmpty(t, o.entries)
	for _, e := range o.entries {
		assert.False(t, slices.ContainsFunc(e.peers, func(p jvm.Peer) bool { return !p.Flink }), e.name)
	}
}

func TestEveryBadFlagIsNamed(t *testing.T) {
	_, err := parse([]string{"-only", "cuont", "-against", "spark", "-rounds", "0", "-scale", "0"})
	for _, part := range []string{`-only has "cuont"; choose from count, count-1m`, `-against has "spark"`, "-rounds must", "-scale must"} {
		assert.ErrorContains(t, err, part)
	}
}
