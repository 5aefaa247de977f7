package sink

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/runtime/consume"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/tool/sinkformat"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/topology"
)

// Sink is one instance of a sink. Those with the same kappa.Config.ID and [Options.Name] share the
// topic's partitions. It runs once; to start again, make another.
type Sink struct {
	instance *instance
	started  atomic.Bool
}

// New returns a sink that writes the topic's committed records to the target, each once and in its
// partition's order. Of cfg it uses ID, Version, Brokers, Security, SessionTimeout and Logger. It
// reports all faults of its arguments together, and opens nothing.
func New[K, V any](topic topology.Topic[K, V], target Target[K, V], cfg kappa.Config, o Options) (*Sink, error) {
	var errs []error
	if target == nil {
		errs = append(errs, errors.New("sink.New was given no target"))
	}
	if o.IdempotentByKey {
		errs = append(errs, errors.New("a target has no idempotency keys; leave out Options.IdempotentByKey, or use sink.NewDelivery"))
	}
	return newSink(topic, transactional[K, V]{target}, cfg, o, errors.Join(errs...))
}

func newSink[K, V any](topic topology.Topic[K, V], to destination[K, V], cfg kappa.Config, o Options, faults error) (*Sink, error) {
	described := plan.TopicOf[K, V](hidden.Get(topic))
	s, err := newSettings(&described, cfg, o)
	if err := errors.Join(faults, err); err != nil {
		return nil, err
	}
	work := func(ctx context.Context, c *claim) error {
		return (&pump[K, V]{claim: c, to: to, reader: reader[K, V]{claim: c, decoder: consume.NewDecoder(described, s.topic), identify: to.identify}}).run(ctx)
	}
	return &Sink{instance: &instance{settings: s, work: work, shares: make(chan share, 1), board: newBoard()}}, nil
}

// Run copies records until ctx ends, and then returns nil. It rides out failures of the brokers and
// of the target. A sink that is [Off] logs that and waits for ctx.
//
// A record that cannot be decoded, or that the target refuses, gives a *processor.RecordError,
// unless [Options.OnBadRecord] skips it. Other errors may wrap kappa.ErrUnreachable,
// kappa.ErrMissingTopic, kappa.ErrInputLost or kappa.ErrTopicRemade.
func (s *Sink) Run(ctx context.Context) error {
	in := s.instance
	if s.started.Swap(true) {
		return fmt.Errorf("sink %s has been run before; make another", in.name)
	}
	defer in.board.enter(Stopped)
	if in.version != "" && !in.EnableForVersion {
		in.log.Info("the sink is off in a side-by-side run; set Options.EnableForVersion to turn it on", "version", in.version)
	} else if err := in.serve(ctx); errors.Is(err, errReplaced) {
		in.log.Warn("the sink is off from now on", "reason", err)
	} else if ctx.Err() == nil {
		return fmt.Errorf("sink %s: %w", in.name, err)
	}
	in.board.enter(Off)
	<-ctx.Done()
	return nil
}

// serve connects, and then runs the instance.
func (in *instance) serve(ctx context.Context) (err error) {
	in.board.enter(Running)
	if in.client, err = kafka.Connect(ctx, in.kafka); err != nil {
		return err
	}
	defer in.client.Close()
	if err := (&claim{instance: in}).retry(ctx, func() error { return in.findTopic(ctx) }); err != nil {
		return err
	}
	if in.backupTopic.Name != "" {
		if in.backup, err = openBackup(ctx, in.client, in.backupTopic); err != nil {
			return err
		}
		defer in.backup.writer.Close()
	}
	return in.run(ctx)
}

func (in *instance) findTopic(ctx context.Context) error {
	// The catalog waits for news of a topic that has just been made.
	_, err := topics.NewCatalog(in.client).Describe(ctx, in.topic)
	if errors.Is(err, topics.ErrMissing) && in.version != "" {
		return fmt.Errorf("%w: there is no topic %s yet. Version %s makes it at its first start, if %s is one of its outputs; "+
			"to copy any other topic, give the sink a Config without Version", serde.ErrTryAgain, in.topic, in.version, in.declared)
	}
	if err != nil {
		return err
	}
	infos, err := in.client.DescribeTopics(ctx, []string{in.topic})
	in.tombstoneLife, in.topicID = consume.TombstoneLife(infos[in.topic]), sinkformat.TopicID(infos[in.topic].ID)
	return err
}
