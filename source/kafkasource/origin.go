// Package kafkasource is a source.Origin for a topic in another Kafka cluster, or in the same. Start with [New].
package kafkasource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/base/wake"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/consume"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/source"
	"github.com/kappa/kappa/topology"
)

// Config says how the cluster is reached.
type Config struct {
	// Brokers are host:port addresses of Kafka 2.5 or later. Read on the topic is the only right that is needed.
	Brokers []string
	// Security is TLS and SASL. Default: neither.
	Security kappa.Security
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// New returns the origin of a topic's committed records, from its beginning. It makes no request.
//
// Each partition is a split, and goes to the partition of the same number, with its timestamps, headers and
// tombstones. So a topology has the same results on the copy. With serde.Bytes, keys and values are copied exactly.
func New[K, V any](topic topology.Topic[K, V], cfg Config) (source.Origin[K, V], error) {
	described := plan.TopicOf[K, V](hidden.Get(topic))
	// AtLeastOnce, since reading needs no transactions, and some clusters have none.
	o := &origin[K, V]{topic: described.Name, config: kafka.Config{Brokers: cfg.Brokers, Logger: cmp.Or(cfg.Logger, slog.Default()), AtLeastOnce: true}}
	err := errors.Join(described.Check(), o.config.Secure(cfg.Security.TLS, hidden.Get(cfg.Security.SASL)))
	if len(cfg.Brokers) == 0 {
		err = errors.Join(err, errors.New("Config.Brokers is empty; give at least one host:port"))
	}
	if err != nil {
		return nil, fmt.Errorf("kafkasource: %w", err)
	}
	o.decoder = consume.NewDecoder(described, described.Name)
	return o, nil
}

type origin[K, V any] struct {
	topic   string
	config  kafka.Config
	decoder *consume.Decoder[K, V]

	mu sync.Mutex
	// link is nil until the first call.
	link *link
}

// link is a connection, and the fetcher that all partitions share.
type link struct {
	client  *kafka.Client
	fetcher *kafka.Fetcher
	info    kafka.TopicInfo
	closed  chan struct{}
	// readers has the wake.Signal of each partition that is being read.
	readers sync.Map
}

func (o *origin[K, V]) connect(ctx context.Context) (*link, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.link != nil {
		return o.link, nil
	}
	client, err := kafka.Connect(ctx, o.config)
	if errors.Is(err, kafka.ErrUnreachable) {
		err = fmt.Errorf("%w: %w", serde.ErrTryAgain, err)
	}
	if err != nil {
		return nil, err
	}
	var infos map[string]kafka.TopicInfo
	if _, err = topics.NewCatalog(client).Describe(ctx, o.topic); err == nil {
		infos, err = client.DescribeTopics(ctx, []string{o.topic})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("in the origin's cluster: %w", err), client.Close())
	}
	o.link = &link{client: client, fetcher: client.NewFetcher(kafka.FetcherConfig{}), info: infos[o.topic], closed: make(chan struct{})}
	go o.link.wakeReaders()
	return o.link, nil
}

func (l *link) wakeReaders() {
	for {
		select {
		case <-l.fetcher.Ready():
			for _, ready := range l.readers.Range {
				ready.(wake.Signal).Raise()
			}
		case <-l.closed:
			return
		}
	}
}

// Close ends the connections. A later call makes new ones.
func (o *origin[K, V]) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	l := o.link
	if o.link = nil; l == nil {
		return nil
	}
	close(l.closed)
	l.fetcher.Close()
	return l.client.Close()
}

func (o *origin[K, V]) Splits(ctx context.Context) (splits []source.Split, _ error) {
	l, err := o.connect(ctx)
	if err != nil {
		return nil, err
	}
	parts, err := l.client.Partitions(ctx, o.topic)
	if err == nil && len(parts) == 0 {
		err = fmt.Errorf("%w: %s was deleted in the origin's cluster", kappa.ErrMissingTopic, o.topic)
	}
	for _, p := range parts {
		splits = append(splits, source.Split{Name: strconv.Itoa(int(p.Index)), Partition: serde.Some(p.Index)})
	}
	return splits, err
}

func (o *origin[K, V]) Read(ctx context.Context, split, position string, emit func(source.Record[K, V]) error) error {
	l, err := o.connect(ctx)
	if err != nil {
		return err
	}
	index, err := strconv.ParseInt(split, 10, 32)
	if err != nil {
		return err
	}
	r := reader[K, V]{link: l, decoder: o.decoder, part: wire.Partition{Topic: o.topic, Index: int32(index)}, emit: emit}
	if err := r.resume(ctx, position); err != nil {
		return err
	}
	return r.follow(ctx)
}
