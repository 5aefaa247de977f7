package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/group"
	engine "github.com/kappa/kappa/internal/kafka/txn"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/txn"
)

// instance is one member of a source's group.
type instance struct {
	settings
	list         func(context.Context) ([]Split, error)
	read         reader
	acknowledger Acknowledger
	division     string

	client    *kafka.Client
	catalog   *topics.Catalog
	positions *positions
	// producer is nil until a round needs one.
	producer *txn.Producer
	// shares holds the latest share that has not been taken up.
	shares   chan share
	caughtUp chan struct{}
	board    board
}

// run returns when it fails or ctx ends.
func (in *instance) run(ctx context.Context) (err error) {
	if in.client, err = kafka.Connect(ctx, in.kafka); err != nil {
		return err
	}
	defer in.client.Close()
	in.catalog = topics.NewCatalog(in.client)
	if _, err := in.catalog.Describe(ctx, in.topic); err != nil {
		return err
	}
	if err := topics.EnsureCompacted(ctx, in.client, in.positionsTopic); err != nil {
		return fmt.Errorf("it %w", err)
	}
	in.positions = newPositions(in.client, in.positionsTopic.Name, in.topic, in.catalog.Fingerprint(in.topic))
	defer in.closeProducer()

	member := group.New(in.client, group.Config{
		Group: in.group, InstanceID: in.txn.ID, Topics: []string{in.positionsTopic.Name}, SessionTimeout: in.session, Logger: in.log,
	}, in)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// The member outlasts the last transaction, which is committed in its name.
	membership, leave := context.WithCancel(context.WithoutCancel(ctx))
	var joined sync.WaitGroup
	defer joined.Wait()
	defer leave()
	joined.Go(func() { fail(member.Run(membership)) })
	for current := (share{}); ctx.Err() == nil; {
		held, release := context.WithCancel(ctx)
		var working sync.WaitGroup
		if s := current; s.Members > 0 {
			working.Go(func() {
				// Whoever has the splits next meets what stands in the way of a share that has ended.
				if err := in.hold(held, s); held.Err() == nil {
					fail(err)
				}
			})
		}
		select {
		case current = <-in.shares:
		case <-ctx.Done():
		}
		release()
		working.Wait()
	}
	return context.Cause(ctx)
}

var whileHeldUp = retry.Policy{Least: 20 * time.Millisecond, Most: 5 * time.Second}

// passing are the failures of a producer that beginning again cures.
var passing = []error{engine.ErrInterrupted, txn.ErrFenced, txn.ErrUnknown, kafka.ErrUnreachable}

// hold works on a share, and begins again from what is committed whenever a transaction is interrupted.
func (in *instance) hold(ctx context.Context, s share) error {
	for since := time.Now(); ; {
		written := in.board.written.Load()
		err := in.readyProducer(ctx)
		if err == nil {
			err = newRound(in, s).run(ctx)
		}
		if ctx.Err() != nil || !slices.ContainsFunc(passing, func(kind error) bool { return errors.Is(err, kind) }) {
			return err
		}
		if in.board.written.Load() > written {
			since = time.Now()
		}
		in.log.Info("a transaction was interrupted; reading on from the last commit", "cause", err)
		if err := whileHeldUp.Wait(ctx, since); err != nil {
			return err
		}
	}
}

// readyProducer sees the last transaction to its end.
func (in *instance) readyProducer(ctx context.Context) (err error) {
	if in.producer != nil && errors.Is(in.producer.Settle(ctx), txn.ErrFenced) {
		in.closeProducer()
	}
	if in.producer == nil {
		in.producer, err = txn.Open(ctx, in.txn)
	}
	return cmp.Or(err, ctx.Err())
}

func (in *instance) closeProducer() {
	if in.producer != nil {
		in.producer.Close()
		in.producer = nil
	}
}
