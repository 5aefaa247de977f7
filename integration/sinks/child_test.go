//go:build unix

package sinks

import (
	"context"
	"testing"
	"time"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/testing/proctest"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/sink"
	"github.com/kappa/kappa/topology"
)

const sinkName = "copy"

// spec describes a sink. ID names its topic too.
type spec struct {
	Kind, ID, Dir string
	Brokers       []string
}

func TestMain(m *testing.M) { proctest.Main(m, runChild) }

func runChild(ctx context.Context, s spec) error {
	to, err := kinds[s.Kind].open(s)
	if err != nil {
		return err
	}
	topic := topology.NewTopic(s.ID, serde.String(), serde.JSON[flight]()).WithEventTime(func(f flight) time.Time { return f.Scheduled })
	copier, err := sink.New(topic, to, kappa.Config{ID: s.ID, Brokers: s.Brokers, SessionTimeout: time.Second, Logger: proctest.Logger()},
		sink.Options{Name: sinkName, BatchBytes: 8 << 10, BatchWait: 30 * time.Millisecond, Timeout: 2 * time.Second})
	if err != nil {
		return err
	}
	return copier.Run(ctx)
}
