package main

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/bench/internal/child"
	"github.com/kappa/kappa/bench/internal/cluster"
	"github.com/kappa/kappa/bench/internal/contender"
	"github.com/kappa/kappa/bench/internal/reference"
	"github.com/kappa/kappa/bench/internal/trial"
	"github.com/kappa/kappa/kappatest/broker"
)

func TestMain(m *testing.M) {
	contender.ServeIfChild()
	m.Run()
}

// tinySession runs kappa alone, on an embedded broker.
func tinySession(t *testing.T) *session {
	t.Helper()
	b, err := broker.Start(broker.Config{})
	require.NoError(t, err)
	t.Cleanup(b.Close)
	c, err := cluster.Connect(t.Context(), cluster.Broker{Address: b.Addrs()[0]})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	self, err := os.Executable()
	require.NoError(t, err)
	return &session{options: options{rounds: 1, scale: 0.0001}, self: self, flinks: map[string]*child.Process{}, arena: &trial.Arena{Cluster: c, Dir: t.TempDir(), Span: 10 * time.Second, Settle: time.Minute}}
}

func TestKappaAgreesWithEveryReference(t *testing.T) {
	for _, e := range suite {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			s := tinySession(t)
			if e.nexmark {
				s.scale = 0.01
			} else if e.work != nil {
				w := e.work(minRecords, s.scale)
				require.Positive(t, w.Expect(w.Input.Records).Len())
			}
			row, err := s.row(t.Context(), e)
			require.NoError(t, err)
			require.Len(t, row.Ours, 1)
			require.NotEmpty(t, row.Ours[0])
			for metric, value := range row.Ours[0] {
				assert.Positive(t, value, metric)
			}
		})
	}
}

func TestARunWithAWrongOutputHasNoFigures(t *testing.T) {
	for _, whole := range []bool{false, true} {
		s, w := tinySession(t), counting(minRecords, 1)
		s.arena.Settle, w.Expect, w.Whole = 200*time.Millisecond, reference.Copy, whole
		run, err := s.arena.Throughput(t.Context(), s.kappa("kappa", 1), w)
		require.ErrorContains(t, err, "wrong output")
		assert.Nil(t, run)
	}
}

func TestAContenderThatFailsIsQuoted(t *testing.T) {
	s, w := tinySession(t), counting(minRecords, 1)
	w.Topology = "unheard-of"
	_, err := s.arena.Throughput(t.Context(), s.kappa("kappa", 1), w)
	require.ErrorContains(t, err, `kappa has no topology "unheard-of"`)
}
