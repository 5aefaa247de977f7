package sink

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/core"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/topics"
	"github.com/kappa/kappa/topology"
)

// Run writes the topic's committed records to the target, each once and in its partition's
// order, until ctx ends. It then returns nil. Instances with the same cfg.ID and o.Name share
// the partitions. Of cfg it also uses Version, Brokers, Security, SessionTimeout and Logger.
//
// A record that cannot be decoded, or that the target refuses, gives a *processor.RecordError,
// unless [Options.OnBadRecord] skips it.
// Other errors may wrap kappa.ErrUnreachable, kappa.ErrMissingTopic, kappa.ErrInputLost
// or kappa.ErrTopicRemade. A sink that is off, because its version is not enabled or has been
// replaced, logs that and waits for ctx.
func Run[K, V any](ctx context.Context, topic topology.Topic[K, V], target Target[K, V], cfg kappa.Config, o Options) error {
	if target == nil {
		return errors.New("sink.Run was given no target")
	}
	if o.IdempotentByKey {
		return errors.New("sink.Run has no idempotency keys; leave out Options.IdempotentByKey, or use sink.Deliver")
	}
	return run(ctx, topic, transactional[K, V]{target}, cfg, o)
}

func run[K, V any](ctx context.Context, topic topology.Topic[K, V], to destination[K, V], cfg kappa.Config, o Options) error {
	described := core.Handle[plan.Topic[K, V]](topic).Get()
	s, err := newSettings(&described, cfg, o)
	if err != nil {
		return err
	}
	if s.version != "" && !s.Enabled {
		s.log.Info("the sink is off in a side-by-side run; set Options.Enabled to turn it on", "version", s.version)
		<-ctx.Done()
		return nil
	}
	err = serve(ctx, s, func(ctx context.Context, c *claim) error {
		return (&pump[K, V]{claim: c, to: to, reader: reader[K, V]{claim: c, described: &described, identify: to.identify}}).run(ctx)
	})
	if errors.Is(err, errReplaced) {
		s.log.Warn("the sink is off from now on", "reason", err)
		<-ctx.Done()
	}
	if ctx.Err() == nil {
		return fmt.Errorf("sink %s: %w", s.name, err)
	}
	return nil
}

// serve connects, and has work done on each partition that the instance is given.
func serve(ctx context.Context, s settings, work func(context.Context, *claim) error) error {
	client, err := kafka.Connect(ctx, s.kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	// The catalog waits for news of a topic that has just been made.
	if _, err := topics.NewCatalog(client).Describe(ctx, s.topic); err != nil {
		return err
	}
	infos, err := client.DescribeTopics(ctx, []string{s.topic})
	if err != nil {
		return err
	}
	in := &instance{settings: s, client: client, work: work, shares: make(chan share, 1)}
	if id := infos[s.topic].ID; id != [16]byte{} {
		in.topicID = base64.RawURLEncoding.EncodeToString(id[:])
	}
	return in.run(ctx)
}
