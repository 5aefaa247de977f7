package survey

import (
	"context"
	"slices"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/task/progress"
)

// Backfill is how far one has come.
type Backfill struct {
	// Manifest and Board are its own. Manifest is nil until it has started.
	Manifest *manifest.Manifest
	Board    progress.Board
	// Done and Total count the offsets of its sources. Lag has those of its repartitions too.
	Done, Total, Lag int64
}

// LookAtBackfill asks the brokers. ends, unless nil, has where its sources end for the present run.
func LookAtBackfill(ctx context.Context, client *kafka.Client, id string, ends map[wire.Partition]int64) (b Backfill, err error) {
	log, err := control.ReadIfAny(ctx, client, id)
	if err == nil {
		b.Manifest, err = log.Manifest()
	}
	if b.Manifest == nil {
		return b, err
	}
	parts := b.Manifest.InputPartitions()
	offsets, err := client.CommittedOffsets(ctx, id, parts, false)
	if err == nil {
		b.Board, err = progress.NewBoard(offsets)
	}
	if err != nil {
		return b, err
	}
	starts, err := client.StartOffsets(ctx, parts)
	if err != nil {
		return b, err
	}
	stable, err := client.StableOffsets(ctx, parts)
	sources := b.Manifest.Sources()
	for _, p := range parts {
		end, bounded := ends[p]
		if !bounded {
			end = stable[p]
		}
		next := min(max(b.Board.Mark(p).Next, starts[p]), end)
		if b.Lag += end - next; slices.Contains(sources, p.Topic) {
			b.Done, b.Total = b.Done+next-starts[p], b.Total+end-starts[p]
		}
	}
	return b, err
}
