package progress_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/serde"
)

// kept returns what is stored of a mark: no offset that Next has reached, with what belongs to it, and nothing negative that counts up from 0.
func kept(m progress.Mark) progress.Mark {
	if m.Ahead <= m.Next {
		m.Ahead, m.AheadWatermark = 0, serde.Optional[int64]{}
	}
	if m.Rescaled.Until <= m.Next {
		m.Rescaled = progress.Sent{}
	}
	if m.First <= m.Next {
		m.First = 0
	}
	m.Records, m.Forwarded, m.Requests = max(m.Records, 0), max(m.Forwarded, 0), max(m.Requests, 0)
	return m
}

func FuzzMark(f *testing.F) {
	m := progress.Mark{
		Watermark: 5, Busy: true, Times: []progress.Time{{ID: 1, Time: 2}},
		Ahead: 10, AheadWatermark: serde.Some[int64](6), Rescaled: progress.Sent{Until: 20, Tasks: 3}, First: 30,
		Early: serde.Some[int64](7), Records: 8, Forwarded: 4, Pause: progress.Asked, Requests: 9, Topology: 11,
	}
	for _, next := range []uint32{0, 9, 10, 19, 20, 29, 30} {
		f.Add(next, m.Offset().Metadata)
	}
	f.Add(uint32(0), progress.PresetEarliest(0).Metadata)
	f.Fuzz(func(t *testing.T, next uint32, metadata string) {
		if m, err := progress.Parse(wire.Offset{Next: int64(next), Metadata: metadata}); err == nil {
			again, err := progress.Parse(m.Offset())
			require.NoError(t, err)
			require.Equal(t, kept(m), again)
		}
	})
}
