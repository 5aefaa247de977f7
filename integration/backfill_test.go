//go:build unix

package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/testing/kafkatest"
)

func TestABackfillIsExactThoughKilledAtEachStage(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, 4), t.Context()
	gained := gainedTopic(r.id).Name()
	kafkatest.CreateTopic(t, r.brokers, gained, 2, nil)
	r.feed(8000, 50)
	r.runTo(countJob(r.id), r.config())

	client, err := kafka.Connect(ctx, kafka.Config{Brokers: r.brokers})
	require.NoError(t, err)
	defer client.Close()
	var id string
	reached := func(want control.BackfillStage) bool {
		r.feed(10, 50)
		log, err := control.Read(ctx, client, r.id)
		require.NoError(t, err)
		if m, _ := manifest.Decode(log.Get(control.ManifestKey)); m.Backfill != nil {
			id = m.Backfill.ID
		}
		stage, _, err := log.Backfill(id)
		require.NoError(t, err)
		return id != "" && stage >= want && len(r.read(gained)) > 0
	}
	fleet := []*process{r.spawn("gaining", t.TempDir()), r.spawn("gaining", t.TempDir())}
	for i, stage := range []control.BackfillStage{control.Filling, control.Filling, control.Pausing, control.Ending, control.Filled} {
		r.await(fmt.Sprint("the backfill is at stage ", stage), func() bool { return reached(stage) })
		victim := i / 2 % len(fleet)
		fleet[victim].kill()
		fleet[victim] = fleet[victim].respawn(i%2 == 0)
	}
	r.feed(200, 50)
	r.awaitCounts()
	r.out = gained
	r.awaitCounts()
	r.awaitConsumed()
	for _, p := range fleet {
		p.stop()
	}
	require.Equal(t, r.want, r.counts())
}
