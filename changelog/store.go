package changelog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/base/shape"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/operator/exact"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/serde"
)

// Config says how to reach the application's cluster. Only Brokers is required.
type Config struct {
	// Brokers are host:port addresses of Kafka 2.5 or later.
	Brokers []string
	// Security is TLS and SASL. The reader needs Read and DescribeConfigs on the changelog, and Read on the
	// application's control topic. Default: neither.
	Security kappa.Security
	// StateDir is a directory for one [View] alone. Its rows are then kept on disk, and a restart reads only what is
	// new. Default: they are kept in memory.
	StateDir string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

func (cfg *Config) logger() *slog.Logger { return cmp.Or(cfg.Logger, slog.Default()) }

// Store names a key-value store of an application, and says how to read its rows.
type Store[K, V any] struct {
	app, name string
	keys      serde.Serde[K]
	values    serde.Serde[V]
}

// KeyValue names the store of the application with the given Config.ID. The serdes must be of the formats that it
// writes, or serde.Bytes. A count is an Int64, and a Sum, Min or Max an Int64 or a Float64.
func KeyValue[K, V any](app, name string, keys serde.Serde[K], values serde.Serde[V]) Store[K, V] {
	return Store[K, V]{app, name, keys, values}
}

// source is a store's changelog on a cluster.
type source[K, V any] struct {
	Store[K, V]
	client *kafka.Client
	topic  manifest.Internal
	// inParts says that each value is a sum of floats, which is stored exactly.
	inParts bool
}

// connect checks the store against the description that its application keeps in Kafka.
func (s Store[K, V]) connect(ctx context.Context, cfg Config) (_ *source[K, V], err error) {
	if s.keys == nil || s.values == nil {
		return nil, errors.New("the store lacks a serde; pass one for keys and one for values to changelog.KeyValue")
	}
	if err := errors.Join(plan.CheckName("application", s.app), plan.CheckName("store", s.name)); err != nil {
		return nil, err
	}
	// AtLeastOnce, since reading needs no transactions, and some clusters have none.
	settings := kafka.Config{Brokers: cfg.Brokers, ClientID: "kappa-changelog", Logger: cfg.logger(), AtLeastOnce: true}
	if err := settings.Secure(cfg.Security.TLS, hidden.Get(cfg.Security.SASL)); err != nil {
		return nil, err
	}
	src := &source[K, V]{Store: s}
	if src.client, err = kafka.Connect(ctx, settings); err != nil {
		return nil, err
	}
	if err := src.find(ctx); err != nil {
		return nil, errors.Join(err, src.client.Close())
	}
	return src, nil
}

func (s *source[K, V]) find(ctx context.Context) error {
	log, err := control.ReadIfAny(ctx, s.client, s.app)
	if err != nil {
		return err
	}
	intent, intentErr := log.Intent()
	m, err := log.Manifest()
	switch err = cmp.Or(err, intentErr); {
	case err != nil:
		return err
	case intent != nil:
		return reset.Unfinished(s.app, intent)
	case m == nil:
		return fmt.Errorf("there is no application %q on this cluster; check its Config.ID, and that it has been started", s.app)
	}
	var names []string
	for _, t := range m.Internal {
		if t.Store != "" && !t.Retired {
			if names = append(names, t.Name); t.Name == s.name {
				s.topic = t
			}
		}
	}
	fits := func(i int, given storespec.Named) bool {
		return len(s.topic.Serdes) == 2 && (given.Name() == s.topic.Serdes[i] || given.Name() == serde.Bytes().Name())
	}
	switch {
	case s.topic.Name == "":
		return fmt.Errorf("application %q has no store %q; its stores are %q", s.app, s.name, names)
	case s.topic.Store != storespec.KeyValueKind:
		return fmt.Errorf("store %q holds %s, and is no key-value store; read it with package query, or have the application write it to a topic", s.name, s.topic.Store)
	case !fits(0, s.keys) || !fits(1, s.values):
		return fmt.Errorf("store %q is written by the serdes %q, and would be read by %q; pass serdes of the same formats", s.name, s.topic.Serdes, storespec.Names(s.keys, s.values))
	case len(s.topic.Shapes) == 2 && s.values.Name() != serde.Bytes().Name() && len(shape.Of(s.values)) != len(s.topic.Shapes[1]):
		return fmt.Errorf("the values of store %q have had %d types, and the serde knows %d; pass the application's own, with each serde.Migrated", s.name, len(s.topic.Shapes[1]), len(shape.Of(s.values)))
	}
	s.inParts = s.topic.Serdes[1] == serde.Float64().Name() &&
		slices.ContainsFunc(m.Nodes, func(n manifest.Node) bool { return n.Kind == "sum" && slices.Contains(n.Stores, s.name) })
	return nil
}

func (s *source[K, V]) context(isKey bool) *serde.Context {
	return &serde.Context{Topic: s.topic.Topic, Internal: true, IsKey: isKey}
}

// key and value copy the bytes, since a serde may keep them.
func (s *source[K, V]) key(b []byte) (K, error) {
	return s.keys.Decode(s.context(true), bytes.Clone(b))
}

func (s *source[K, V]) value(b []byte) (v V, err error) {
	if s.inParts {
		sum, err := exact.ParseFloat(b)
		if err != nil {
			return v, err
		}
		b = binary.BigEndian.AppendUint64(nil, math.Float64bits(sum.Over(1)))
	}
	return s.values.Decode(s.context(false), bytes.Clone(b))
}
