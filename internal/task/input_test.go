package task_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/task"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/topology"
)

func TestSkippedOffsetsAreCountedAndCommitted(t *testing.T) {
	top := topology.New()
	kstream.From(top, in.WithSkipLostInput()).To(out)
	w, tk := open(t, top, host{t.Context()})
	input := tk.Inputs()[0]
	require.True(t, input.SkipsLost())
	input.Skip(40)
	input.Skip(30)
	require.EqualValues(t, 40, input.Position())
	commit, err := w.Seal(0)
	require.NoError(t, err)
	require.EqualValues(t, 40, commit.Tasks[0].Marks[inZero].Next)
	require.EqualValues(t, 40, task.Counts(commit.Tasks[0].Counts[0]).Lost)
}
