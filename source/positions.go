package source

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

const progressVersion = 1

// progress is how far a split has been copied. It is stored under the split's name.
type progress struct {
	Version int `json:"version"`
	// Topic is the one that was written, and Fingerprint a checksum of its id.
	Topic       string `json:"topic"`
	Fingerprint uint32 `json:"fingerprint,omitempty"`
	Series      string `json:"series"`
	Edition     string `json:"edition,omitempty"`
	Position    string `json:"position"`
	// CaughtUp says that it has once been read to the present.
	CaughtUp bool `json:"caughtUp,omitempty"`
	Ended    bool `json:"ended,omitempty"`
}

// covers reports that a split has nothing left to read.
func (p progress) covers(s Split) bool { return p.Ended && p.Edition == s.Edition }

// positions follows the topic of a source's progress. One goroutine uses it at a time.
type positions struct {
	client *kafka.Client
	part   wire.Partition
	topic  topology.Topic[string, progress]
	// blank is the progress of a split that has not begun.
	blank     progress
	next      int64
	committed map[string]progress
}

func newPositions(client *kafka.Client, name, target string, fingerprint uint32) *positions {
	return &positions{
		client: client, part: wire.Partition{Topic: name}, topic: topology.NewTopic(name, serde.String(), serde.JSON[progress]()),
		blank: progress{Version: progressVersion, Topic: target, Fingerprint: fingerprint}, committed: map[string]progress{},
	}
}

// catchUp reads all that has been written, and so waits for the end of every transaction that has written.
func (p *positions) catchUp(ctx context.Context) error {
	ends, err := p.client.HighWatermarks(ctx, []wire.Partition{p.part})
	if err != nil || ends[p.part] <= p.next {
		return err
	}
	return p.client.Read(ctx, p.part, p.next, ends[p.part], func(c kafka.Chunk) error {
		for _, r := range c.Records {
			if err := p.take(string(r.Key), r.Value); err != nil {
				return fmt.Errorf("the position of split %s in %s: %w", r.Key, p.part.Topic, err)
			}
		}
		p.next = c.Next
		return nil
	})
}

func (p *positions) take(split string, value []byte) error {
	var stored progress
	switch err := json.Unmarshal(value, &stored); {
	case value == nil:
		delete(p.committed, split)
	case err != nil || stored.Version != progressVersion:
		return fmt.Errorf("%.200q is not of format %d; a later release of kappa may have written it", value, progressVersion)
	case stored.Topic != p.blank.Topic:
		return fmt.Errorf("it is of a copy into topic %s, not %s; give this source an Options.Name of its own", stored.Topic, p.blank.Topic)
	case stored.Fingerprint != p.blank.Fingerprint && stored.Fingerprint != 0 && p.blank.Fingerprint != 0:
		return fmt.Errorf("%s: %w, and lacks what was copied; to copy everything again, delete the topic of positions too", stored.Topic, kappa.ErrTopicRemade)
	default:
		p.committed[split] = stored
	}
	return nil
}
