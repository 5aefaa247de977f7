// Package pulsarsource is a source.Origin for a topic of Apache Pulsar. Start with [New]. It is a module
// of its own, so that only its users depend on Pulsar's client.
package pulsarsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/source"
)

// Config says which topic is read.
type Config struct {
	// Topic is a persistent one, with partitions or without.
	Topic string
	// Subscription is created for the source alone. Pulsar deletes a message once every subscription has passed
	// it, so the source keeps this one at what it has committed. Delete it when you retire the source.
	Subscription string
}

// New returns the origin of a topic's messages, from the oldest that it has. It makes no request.
//
// Each partition is a split. A record has the message's key, if that is not empty, its properties as headers, and its
// event time or else the time of its publishing. A null value is a tombstone.
func New(client pulsar.Client, cfg Config) (source.Origin[string, []byte], error) {
	if client == nil || cfg.Topic == "" || cfg.Subscription == "" || strings.HasPrefix(cfg.Topic, "non-persistent:") {
		return nil, errors.New("pulsarsource: give a client, a persistent Config.Topic, and Config.Subscription")
	}
	return &origin{client, cfg}, nil
}

type origin struct {
	client pulsar.Client
	Config
}

// await returns what a call of the client does, or the error of ctx, since the client takes none. What comes too late is
// given to discard, which may be nil. Every failure is tried again.
func await[T any](ctx context.Context, call func() (T, error), discard func(T)) (none T, _ error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result)
	go func() {
		value, err := call()
		select {
		case done <- result{value, err}:
		case <-ctx.Done():
			if err == nil && discard != nil {
				discard(value)
			}
		}
	}()
	select {
	case r := <-done:
		return r.value, outage(r.err)
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func outage(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", serde.ErrTryAgain, err)
}

func (o *origin) Splits(ctx context.Context) (splits []source.Split, _ error) {
	names, err := await(ctx, func() ([]string, error) { return o.client.TopicPartitions(o.Topic) }, nil)
	for _, name := range names {
		splits = append(splits, source.Split{Name: name})
	}
	return splits, err
}

// position is a message's ledger, its entry, and its index in a batch or -1. Those of a partition rise.
type position [3]int64

// beginning stands before all messages.
var beginning = position{-1, -1, -1}

func positionOf(id pulsar.MessageID) position {
	return position{id.LedgerID(), id.EntryID(), int64(id.BatchIdx())}
}

func parsePosition(text string) (p position, _ error) {
	if _, err := fmt.Sscanf(cmp.Or(text, beginning.String()), "%d:%d:%d", &p[0], &p[1], &p[2]); err != nil {
		return p, fmt.Errorf("%q is no position in Pulsar; give this source an Options.Name of its own", text)
	}
	return p, nil
}

func (p position) String() string { return fmt.Sprintf("%d:%d:%d", p[0], p[1], p[2]) }

// entry returns the id of the message's whole batch.
func (p position) entry() pulsar.MessageID {
	if p == beginning {
		return pulsar.EarliestMessageID()
	}
	return pulsar.NewMessageID(p[0], p[1], -1, 0)
}

// hold creates the subscription if need be, and moves it to a message, which it then keeps.
func (o *origin) hold(ctx context.Context, partition string, at position) error {
	_, err := await(ctx, func() (none struct{}, _ error) {
		// It is shared, so that an instance which is frozen keeps no other out.
		consumer, err := o.client.Subscribe(pulsar.ConsumerOptions{
			Topic: partition, SubscriptionName: o.Subscription, Type: pulsar.Shared,
			SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest, ReceiverQueueSize: 1,
		})
		if err != nil {
			return none, err
		}
		defer consumer.Close()
		if at == beginning {
			return none, nil
		}
		return none, consumer.Seek(at.entry())
	}, nil)
	return err
}

// Acknowledge implements [source.Acknowledger].
func (o *origin) Acknowledge(ctx context.Context, partition, stored string) error {
	at, err := parsePosition(stored)
	if err != nil {
		return err
	}
	return o.hold(ctx, partition, at)
}
