//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/integration/chaos/spec"
)

// Half of the events are of a few hot accounts, which keep windows and joins busy. The rest
// touch a row only every minute or so, which makes it outlive restarts and compactions.
const (
	hotAccounts = 32
	accounts    = 4000

	tick            = 50 * time.Millisecond
	ordersPerTick   = 8
	paymentsPerTick = 2
)

// eventTime follows the clock at a distance, which leaves room for a probe to jump ahead: output
// is stamped with its event time only if that is not in the future.
func eventTime() time.Time { return time.Now().Add(-time.Minute) }

// feed writes the input.
type feed struct {
	client *kgo.Client
	random *rand.Rand
	fail   func(error)
	sent   int
}

func newFeed(brokers []string, random *rand.Rand, fail func(error)) (*feed, error) {
	// The client is idempotent and places keys as Java does, by default.
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.MaxBufferedRecords(1<<20), kgo.UnknownTopicRetries(-1),
		kgo.MetadataMinAge(250*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 250 * time.Millisecond }))
	if err != nil {
		return nil, err
	}
	return &feed{client: client, random: random, fail: fail}, nil
}

// flow writes until ctx ends.
func (f *feed) flow(ctx context.Context) {
	for sleep(ctx, tick) == nil {
		for i := range ordersPerTick + paymentsPerTick {
			topic, account, at := spec.Orders, f.random.IntN(accounts), eventTime()
			if i >= ordersPerTick {
				topic = spec.Payments
			}
			if f.random.IntN(2) == 0 {
				account %= hotAccounts
			}
			if f.random.IntN(5) == 0 { // out of order, and often late
				at = at.Add(-between(f.random, 0, spec.Window))
			}
			f.send(topic, account, at, f.random.IntN(20) == 0)
		}
	}
}

// probe writes an order for every account, and enough payments to reach every partition, at a
// time that closes all earlier windows.
func (f *feed) probe(at time.Time) {
	for account := range accounts {
		f.send(spec.Orders, account, at, false)
	}
	for account := range hotAccounts {
		f.send(spec.Payments, account, at, false)
	}
}

func (f *feed) send(topic string, account int, at time.Time, last bool) {
	f.sent++
	e := spec.Event{
		ID: fmt.Sprintf("%c%d", topic[0], f.sent), Account: fmt.Sprintf("account-%d", account),
		Amount: 1 + f.random.Int64N(1_000_000), Millis: at.UnixMilli(), Last: last,
	}
	key := e.Account
	if topic == spec.Orders {
		key = fmt.Sprintf("card-%d", account)
	}
	value, err := json.Marshal(e)
	if err != nil {
		f.fail(err)
		return
	}
	f.client.Produce(context.Background(), &kgo.Record{Topic: topic, Key: []byte(key), Value: value}, func(_ *kgo.Record, err error) {
		if err != nil {
			f.fail(fmt.Errorf("writing input: %w", err))
		}
	})
}
