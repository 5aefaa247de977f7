package progress

import (
	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// Written is the watermark of [Board.Offer], for those who have only a topology's description. in is
// one of sub's repartition or forward topics.
func (b Board) Written(m *manifest.Manifest, sub manifest.Sub, in manifest.Input) int64 {
	lowest := eventtime.End
	if !in.Forward {
		writer := m.Writer(in.Topic)
		if writer < 0 {
			return eventtime.Unknown
		}
		sub = m.Subs[m.Nodes[writer].Sub]
	}
	for _, read := range sub.Inputs {
		for _, part := range wire.Partitions(read.Topic, read.Partitions) {
			switch mark := b.Mark(part); {
			case !in.Forward:
				watermark, _ := mark.Time(WatermarkID(in.Topic))
				lowest = min(lowest, watermark)
			case !read.Forward && read.Node() == in.Node():
				lowest = min(lowest, mark.Watermark)
			}
		}
	}
	return lowest
}
