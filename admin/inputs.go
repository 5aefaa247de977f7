package admin

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/task/progress"
)

// Input is an application's committed progress in a partition.
type Input struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Repartition is set for the application's own topics, and Forward too for those that carry a source's records to their keys' tasks.
	Repartition bool `json:"repartition,omitempty"`
	Forward     bool `json:"forward,omitempty"`
	// Committed is the next offset to read, or -1 if there is none.
	Committed int64 `json:"committed"`
	// End is how far committed records can be read.
	End int64 `json:"end"`
	// Lag is 0 if no record is unread. Otherwise it counts offsets, some of which may be
	// transactions' markers.
	Lag int64 `json:"lag"`
	// Watermark is zero before any record has been read, and if Closed.
	Watermark time.Time `json:"watermark,omitzero"`
	// Closed says that a bounded run has ended time.
	Closed bool `json:"closed,omitempty"`
	Idle   bool `json:"idle,omitempty"`
}

// plainLag is the distance beyond which a task that says it is behind is believed, without a
// look at what lies between.
const plainLag = 10_000

func (c *Client) inputs(ctx context.Context, m *manifest.Manifest) ([]Input, error) {
	parts, err := c.kafka.Partitions(ctx, m.InputTopics()...)
	if err != nil {
		return nil, err
	}
	offsets, err := c.kafka.CommittedOffsets(ctx, m.App, parts, false)
	if err != nil {
		return nil, err
	}
	starts, err := c.kafka.StartOffsets(ctx, parts)
	if err != nil {
		return nil, err
	}
	ends, err := c.kafka.StableOffsets(ctx, parts)
	if err != nil {
		return nil, err
	}
	board, err := progress.NewBoard(offsets)
	if err != nil {
		return nil, err
	}
	topics := map[string]Input{}
	for _, sub := range m.Subs {
		for _, in := range sub.Inputs {
			topics[in.Topic] = Input{Topic: in.Topic, Repartition: in.Repartition, Forward: in.Forward, Committed: -1}
		}
	}
	inputs := make([]Input, len(parts))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(atOnce)
	for i, p := range parts {
		in, mark := &inputs[i], board.Mark(p)
		*in = topics[p.Topic]
		in.Partition, in.End, in.Idle = p.Index, ends[p], mark.Idle
		if offset, ok := offsets[p]; ok {
			in.Committed = offset.Next
		}
		if in.Closed = mark.Watermark == eventtime.End; !in.Closed && mark.Watermark != eventtime.Unknown {
			in.Watermark = time.UnixMilli(mark.Watermark).UTC()
		}
		from := max(in.Committed, starts[p])
		if in.Lag = in.End - from; in.Lag > plainLag && mark.Behind {
			continue
		}
		g.Go(func() error {
			first, err := c.kafka.FirstRecord(ctx, p, from, in.End)
			in.Lag = in.End - first
			return err
		})
	}
	return inputs, g.Wait()
}
