//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kappa/kappa/integration/chaos/spec"
)

// Half of the events are of a few hot accounts, which keep windows and joins busy. The rest
// touch a row only every minute or so, which makes it outlive restarts and compactions.
const (
	hotAccounts = 32
	accounts    = 2000
	// customers leaves some accounts without one.
	customers = accounts * 9 / 10
	plans     = 200
	tariffs   = 50

	// beat is the time between two steps of the input.
	beat = 100 * time.Millisecond
	// silence is how many steps a device keeps its pings to itself, when its turn comes.
	silence = 40
	// visitPace is how much faster time passes for visits, so that the default grace runs out within seconds.
	visitPace = 20
)

// eventTime follows the clock at a distance, which leaves room for a probe to jump ahead: output
// is stamped with its event time only if that is not in the future.
func eventTime() time.Time { return time.Now().Add(-time.Minute) }

var launched = time.Now()

// visitTime returns the time of a visit for that of any other event. It begins within half of Kafka's default
// retention, so that output is stamped with it, and reaches the present after more than three hours.
func visitTime(t time.Time) time.Time {
	return launched.Add(-3*24*time.Hour + visitPace*t.Sub(launched))
}

// feed writes the input.
type feed struct {
	client *kgo.Client
	fail   func(error)

	// mu is held for each step.
	mu          sync.Mutex
	random      *rand.Rand
	sent, steps int
	// grown has the partitions of the topics that have gained some.
	grown map[string]int32
	// devices has a key for each partition, and unsent the times of the silent one's pings.
	devices [spec.Partitions]string
	unsent  [spec.Partitions][]time.Time
}

func newFeed(brokers []string, random *rand.Rand, fail func(error)) (*feed, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MaxBufferedRecords(1<<20), kgo.UnknownTopicRetries(-1),
		kgo.ProducerLinger(3*beat), // fewer batches are less work for the brokers
		kgo.MetadataMinAge(250*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 250 * time.Millisecond }))
	if err != nil {
		return nil, err
	}
	f := &feed{client: client, random: random, fail: fail, grown: map[string]int32{}}
	for i := range 100 {
		device := name("device", i)
		f.devices[javasPartition([]byte(device), spec.Partitions)] = device
	}
	return f, nil
}

func javasPartition(key []byte, partitions int32) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, int(partitions)))
}

func name(kind string, n int) string { return fmt.Sprintf("%s-%d", kind, n) }

// load gives the tables their first rows, which are older than any order from now on. No other key ever gets one.
func (f *feed) load(now time.Time) {
	at := now.Add(-2 * spec.Window)
	for i := range customers {
		f.send(spec.Customers, at, f.customer(i))
	}
	for i := range tariffs {
		f.send(spec.Tariffs, at, spec.Event{Account: name("tariff", i)})
	}
	f.renewPlans(at)
}

func (f *feed) renewPlans(at time.Time) {
	for i := range plans {
		f.send(spec.Plans, at, spec.Event{Account: name("plan", i)})
	}
}

// customer may name a plan that never exists.
func (f *feed) customer(n int) spec.Event {
	return spec.Event{Account: name("account", n), Ref: name("plan", f.random.IntN(plans+10))}
}

// flow writes until ctx ends.
func (f *feed) flow(ctx context.Context) {
	for sleep(ctx, beat) == nil {
		f.step(eventTime())
	}
}

func (f *feed) step(now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for range 8 {
		f.order(f.draw(accounts), f.disordered(now, spec.Window), spec.Event{Last: f.oneIn(20)})
	}
	for range 3 {
		f.send(spec.Payments, f.disordered(now, spec.Window), f.event())
	}
	for range 2 {
		f.change(spec.Rates, f.disordered(now, 3*spec.Grace), f.event())
	}
	for range 3 {
		visit := f.event()
		if visit.Sale = f.oneIn(3); f.oneIn(30) {
			visit.Account = ""
		}
		f.send(spec.Visits, f.disordered(visitTime(now), 2*spec.DefaultGrace), visit)
	}
	f.change(spec.Customers, now, f.customer(f.draw(customers)))
	if f.oneIn(4) {
		f.change(spec.Plans, now, spec.Event{Account: name("plan", f.random.IntN(plans))})
		f.change(spec.Tariffs, now, spec.Event{Account: name("tariff", f.random.IntN(tariffs/2))})
	}
	f.ping(now)
	f.steps++
}

// ping has the devices fall silent in turn, after a spell in which none is. One that comes back sends
// what it had kept, in order, so only idleness can make that late.
func (f *feed) ping(now time.Time) {
	silent, device := f.steps/silence%(spec.Partitions+1)-1, f.steps%spec.Partitions
	if f.unsent[device] = append(f.unsent[device], now); device == silent {
		return
	}
	for _, at := range f.unsent[device] {
		f.send(spec.Pings, at, spec.Event{Account: f.devices[device]})
	}
	f.unsent[device] = nil
}

// probe shows all state in the output. It writes an order for every account and a new row for every
// plan, and enough of the other streams to reach every partition, at a time that closes all earlier windows.
func (f *feed) probe(at time.Time) {
	for account := range hotAccounts {
		// These leave streaks that have not expired, and timers that have not fired.
		f.order(account, at.Add(-spec.Quiet), spec.Event{Settled: true})
	}
	for account := range accounts {
		f.order(account, at, spec.Event{Settled: true})
	}
	for account := range hotAccounts {
		e := spec.Event{Account: name("account", account)}
		f.send(spec.Payments, at, e)
		f.send(spec.Rates, at, e)
		f.send(spec.Visits, visitTime(at), e)
	}
	for _, topic := range []string{spec.Payments, spec.Visits} {
		for partition := range f.grown[topic] {
			f.produce(f.marker(topic, partition, at))
		}
	}
	f.renewPlans(at)
	// The first device stays silent, so the last windows close only if its partition turns idle.
	for _, device := range f.devices[1:] {
		f.send(spec.Pings, at, spec.Event{Account: device})
	}
}

func (f *feed) oneIn(n int) bool { return f.random.IntN(n) == 0 }

// draw returns one of the first n accounts.
func (f *feed) draw(n int) int { return f.random.IntN(pick(f.random, n, hotAccounts)) }

func (f *feed) event() spec.Event { return spec.Event{Account: name("account", f.draw(accounts))} }

// disordered puts a fifth of all times back, often so far that they are late.
func (f *feed) disordered(t time.Time, most time.Duration) time.Time {
	if f.oneIn(5) {
		return t.Add(-between(f.random, 0, most))
	}
	return t
}

// order may name a tariff that never exists.
func (f *feed) order(account int, at time.Time, e spec.Event) {
	e.Account, e.Ref = name("account", account), name("tariff", f.random.IntN(tariffs+2))
	f.write(&kgo.Record{Topic: spec.Orders, Key: []byte(name("card", account)), Value: f.value(spec.Orders, at, e)})
}

// change sets a table's row, or sometimes deletes it.
func (f *feed) change(topic string, at time.Time, row spec.Event) {
	if f.oneIn(8) {
		f.write(&kgo.Record{Topic: topic, Key: []byte(row.Account), Timestamp: at})
	} else {
		f.send(topic, at, row)
	}
}

func (f *feed) send(topic string, at time.Time, e spec.Event) {
	r := &kgo.Record{Topic: topic, Value: f.value(topic, at, e), Timestamp: at}
	if e.Account != "" {
		r.Key = []byte(e.Account)
	}
	f.write(r)
}

func (f *feed) value(topic string, at time.Time, e spec.Event) []byte {
	f.sent++
	e.ID, e.Amount, e.Millis = fmt.Sprintf("%c%d", topic[0], f.sent), 1+f.random.Int64N(1_000_000), at.UnixMilli()
	value, err := json.Marshal(e)
	if err != nil {
		f.fail(err)
	}
	return value
}

// marker returns a record that shows a partition's time, and has a key of its own.
func (f *feed) marker(topic string, partition int32, at time.Time) *kgo.Record {
	f.mu.Lock()
	defer f.mu.Unlock()
	if topic == spec.Visits {
		at = visitTime(at)
	}
	e := spec.Event{Account: name("marker", f.sent)}
	return &kgo.Record{Topic: topic, Partition: partition, Key: []byte(e.Account), Value: f.value(topic, at, e), Timestamp: at}
}

// write places a record as Java does. A third come from a producer that never learns of new partitions.
func (f *feed) write(r *kgo.Record) {
	partitions := int32(spec.Partitions)
	if grown := f.grown[r.Topic]; grown > 0 && !f.oneIn(3) {
		partitions = grown
	}
	r.Partition = f.random.Int32N(partitions)
	if r.Key != nil {
		r.Partition = javasPartition(r.Key, partitions)
	}
	f.produce(r)
}

func (f *feed) produce(r *kgo.Record) {
	f.client.Produce(context.Background(), r, func(_ *kgo.Record, err error) {
		if err != nil {
			f.fail(fmt.Errorf("writing input: %w", err))
		}
	})
}
