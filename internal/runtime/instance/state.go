package instance

import (
	"context"
	"fmt"
	"time"

	"github.com/kappa/kappa/bucket"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/startup"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/internal/state/changelog"
	"github.com/kappa/kappa/internal/state/local"
	"github.com/kappa/kappa/internal/state/snapshot"
)

// Snapshots is the settings of snapshots, all filled in.
type Snapshots struct {
	// Bucket is nil if there are none.
	Bucket            bucket.Bucket
	Interval, Timeout time.Duration
	Keep              int
}

// archive returns nil if there are no snapshots.
func (in *Instance) archive() *snapshot.Archive {
	if s := in.cfg.Snapshots; s.Bucket != nil {
		return &snapshot.Archive{Bucket: s.Bucket, App: in.plan.App, Keep: s.Keep, Timeout: s.Timeout}
	}
	return nil
}

// newOwner returns the owner of the local state of a plan that has been sized.
func (in *Instance) newOwner(client *kafka.Client, db backend.Database) *local.Owner {
	restorer := &changelog.Restorer{Client: client, Database: db, Logger: in.log, Batch: in.budget().restore, Snapshots: in.archive()}
	changelogs := map[plan.TaskID][]wire.Partition{}
	for sub, id := range in.plan.Tasks() {
		changelogs[id] = in.plan.Changelogs(sub, id.Partition)
	}
	return local.New(local.Config{Restorer: restorer, Changelogs: changelogs, Globals: in.plan.GlobalTopics(), Workers: in.cfg.Workers})
}

// loadGlobals brings every global table to its topic's end.
func (in *Instance) loadGlobals(ctx context.Context, app *startup.App, db backend.Database) (_ map[string]*local.Global, err error) {
	names, budget, globals := in.plan.GlobalTopics(), in.budget(), map[string]*local.Global{}
	for _, topic := range names {
		globals[topic], err = local.LoadGlobal(ctx, local.GlobalConfig{
			Client: app.Client, Database: db, Logger: in.log, Dropped: in.totals.dropped, FetchBytes: budget.fetch, CacheBytes: budget.globals / len(names),
			Topic: topic, Keys: in.plan.Graph.GlobalKeys(topic), Partitions: in.plan.Partitions[topic], Fingerprint: app.Topics.Fingerprint(topic), Tombstones: app.Topics.TombstoneRetention(topic),
		})
		if err != nil {
			return nil, fmt.Errorf("loading global table %s: %w", topic, err)
		}
	}
	return globals, nil
}
