package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/base/hidden"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/batch"
	"github.com/kappa/kappa/internal/kafka/outbox"
	engine "github.com/kappa/kappa/internal/kafka/txn"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/topics"
)

// Each error of [Producer.Do] and [Producer.Settle] wraps exactly one of the first two.
var (
	// ErrNotCommitted means that none of the transaction has taken effect, or ever will.
	ErrNotCommitted = errors.New("the transaction was not committed")
	// ErrUnknown means that the commit was sent and no answer shows what became of it. Either all of
	// the transaction takes effect, or none.
	ErrUnknown = errors.New("the transaction may have been committed")
	// ErrFenced comes with either. Another producer has been opened with the same ID, or the brokers have
	// ended a transaction that stayed open too long. This producer can do no more. Open another only
	// if the ID is still this process's to use.
	ErrFenced = errors.New("the producer has been fenced")
)

// Config is a producer's settings. Only ID and Brokers are required.
type Config struct {
	// ID is the transactional id. Give each producer one of its own, and keep it across restarts, so that
	// a new process ends what the old one left open.
	ID string
	// Group is the consumer group whose offsets the transactions commit, if they commit any.
	Group string
	// Brokers are host:port addresses of Kafka 2.5 or later.
	Brokers []string
	// Security is TLS and SASL. Default: neither.
	Security kappa.Security
	// Compression applies to all that is written. Default: none.
	Compression kappa.Compression
	// Timeout is how long a transaction's writes may take. Default 10 s.
	Timeout time.Duration
	// StateDir is a directory for this producer alone, in which it notes a commit that has had no
	// answer. The next Open then finishes that commit. Default: none, and Open leaves it to the brokers.
	StateDir string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Producer runs one transaction at a time. It is safe for concurrent use, and calls take turns.
type Producer struct {
	client *kafka.Client
	topics *topics.Catalog
	group  string
	// keyless spreads records without keys over the partitions.
	keyless atomic.Uint32

	// turn is a lock that can be waited for with a context. It guards the rest.
	turn  chan struct{}
	inner *engine.Producer
	// last is the outcome of the last transaction that was tried.
	last error
}

// Open takes over cfg.ID. It fences any earlier producer with that ID, and returns once the transaction
// which that left open has been aborted.
func Open(ctx context.Context, cfg Config) (*Producer, error) {
	switch {
	case cfg.ID == "":
		return nil, errors.New("txn.Config.ID is empty; name the producer")
	case cfg.Compression < kappa.NoCompression || cfg.Compression > kappa.Zstd:
		return nil, fmt.Errorf("txn.Config.Compression is %d; use one of package kappa's constants", cfg.Compression)
	case cfg.Timeout != 0 && cfg.Timeout < 100*time.Millisecond:
		return nil, fmt.Errorf("txn.Config.Timeout is %v; it must be at least 100ms, or zero for the default", cfg.Timeout)
	}
	settings := kafka.Config{Brokers: cfg.Brokers, ClientID: cfg.ID, Compression: batch.Codec(cfg.Compression), Logger: cmp.Or(cfg.Logger, slog.Default())}
	if err := settings.Secure(cfg.Security.TLS, hidden.Get(cfg.Security.SASL)); err != nil {
		return nil, err
	}
	client, err := kafka.Connect(ctx, settings)
	if err != nil {
		return nil, err
	}
	p := &Producer{client: client, topics: topics.NewCatalog(client), group: cfg.Group, turn: make(chan struct{}, 1)}
	inner := engine.Config{ID: cfg.ID, Group: cfg.Group, Timeout: cfg.Timeout}
	if cfg.StateDir != "" {
		inner.Dir = filepath.Join(cfg.StateDir, "commits")
		err = engine.FinishCommits(ctx, client, inner.Dir)
	}
	if err == nil {
		p.inner, err = engine.Open(ctx, client, inner)
	}
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return p, nil
}

// Do calls fill, and commits all that it has put in the transaction. Nothing is sent before fill has returned,
// so a transaction has to fit in memory. If fill returns an error, or any of its calls has, nothing is sent at all.
//
// Failures of the network and moves of leaders are ridden out: the writes for up to Config.Timeout, and the commit
// until ctx ends. While a commit is unanswered, further transactions are refused: see [Producer.Settle].
func (p *Producer) Do(ctx context.Context, fill func(*Transaction) error) error {
	t := &Transaction{
		producer: p, offsets: map[wire.Partition]wire.Offset{}, member: member{identity: engine.Identity{Generation: -1}},
		box: outbox.New(func(name string) (outbox.Info, error) { return p.topics.Describe(ctx, name) }),
	}
	err := cmp.Or(fill(t), t.err)
	if t.err = errOver; err != nil {
		return notCommitted(err)
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return notCommitted(ctx.Err())
	}
	if p.inner.InDoubt() {
		return notCommitted(errors.New("the commit before it has had no answer; call Settle first"))
	}
	if errors.Is(p.last, ErrFenced) {
		return notCommitted(ErrFenced)
	}
	batches := t.box.Take().Batches
	if err = p.inner.Resume(ctx); err == nil && t.member.identity.MemberID != "" {
		err, batches = p.inner.Send(ctx, batches), nil
	}
	if err == nil {
		_, err = p.inner.Commit(ctx, batches, t.offsets, &t.member)
	}
	p.last = outcome(err)
	return p.last
}

// Settle returns the outcome of the last transaction that was sent. If its commit has had no answer, Settle
// sends that again until it has one or ctx ends. A producer that has been fenced meanwhile can never be told.
// Then look at what the transaction would have changed, such as the group's [Producer.Offsets].
func (p *Producer) Settle(ctx context.Context) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnknown, ctx.Err())
	}
	if p.inner.InDoubt() {
		p.last = outcome(p.inner.Settle(ctx))
	}
	return p.last
}

// Offsets returns where Config.Group goes on in each partition of a topic for which it has an offset. It waits
// for any transaction that is about to move one.
func (p *Producer) Offsets(ctx context.Context, topic string) (map[int32]int64, error) {
	if p.group == "" {
		return nil, errNoGroup
	}
	parts, err := p.client.Partitions(ctx, topic)
	if err == nil && len(parts) == 0 {
		err = topics.Missing(topic)
	}
	if err != nil {
		return nil, err
	}
	committed, err := p.client.CommittedOffsets(ctx, p.group, parts, true)
	if err != nil {
		return nil, err
	}
	offsets := make(map[int32]int64, len(committed))
	for part, offset := range committed {
		offsets[part.Index] = offset.Next
	}
	return offsets, nil
}

// Close ends the producer's connections, and with them any call under way. Closing twice is harmless.
func (p *Producer) Close() error { return p.client.Close() }

func outcome(err error) error {
	if kafka.Fenced(err) {
		err = fmt.Errorf("%w: %w", ErrFenced, err)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, engine.ErrUnknown):
		return fmt.Errorf("%w: %w", ErrUnknown, err)
	}
	return notCommitted(err)
}

func notCommitted(cause error) error {
	if errors.Is(cause, ErrUnknown) {
		// That is another transaction's outcome, which the user's function has passed on.
		return fmt.Errorf("%w: %s", ErrNotCommitted, cause.Error())
	}
	return fmt.Errorf("%w: %w", ErrNotCommitted, cause)
}
