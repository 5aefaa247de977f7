package control

import (
	"cmp"
	"errors"
	"strings"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// Stage is a point in a rescale from which it can go on. Before the first, it has changed nothing.
type Stage string

// The stages, in order.
const (
	// Staged says that the staging topics and the [Target] are complete. The application's own topics may be gone.
	Staged Stage = "staged"
	// Switched says that the application has its new topics and offsets, and only the staging topics are left to delete.
	Switched Stage = "switched"
)

// The keys of a [Target].
const (
	RescalePrefix = "rescale/"
	targetKey     = RescalePrefix + "target"
	offsetPrefix  = RescalePrefix + "offset/"
)

// Target is what a rescale is to leave behind, but for the topics' records.
type Target struct {
	Manifest  *manifest.Manifest `json:"topology"`
	Placement Placement          `json:"placement"`
	// Offsets has a record for each, since there may be too many for one.
	Offsets map[wire.Partition]wire.Offset `json:"-"`
}

type targetOffset struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Next      int64  `json:"next"`
	Metadata  string `json:"metadata"`
}

// Records returns the target as it is stored.
func (t *Target) Records() []Record {
	records := []Record{encode(targetKey, t)}
	for p, o := range t.Offsets {
		records = append(records, encode(offsetPrefix+p.String(), &targetOffset{p.Topic, p.Index, o.Next, o.Metadata}))
	}
	return records
}

// Target returns that of a rescale which has been staged.
func (l Log) Target() (*Target, error) {
	t, err := decode[Target](targetKey, l.Get(targetKey))
	if t == nil {
		return nil, cmp.Or(err, errors.New("the control topic has lost the records of the rescale; reset the application"))
	}
	t.Offsets = map[wire.Partition]wire.Offset{}
	for _, r := range l {
		if strings.HasPrefix(r.Key, offsetPrefix) {
			o, err := decode[targetOffset](r.Key, r.Value)
			if err != nil {
				return nil, err
			}
			t.Offsets[wire.Partition{Topic: o.Topic, Index: o.Partition}] = wire.Offset{Next: o.Next, Metadata: o.Metadata}
		}
	}
	return t, nil
}
