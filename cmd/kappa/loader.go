package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/outbox"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/tool/jsonl"
	"github.com/kappa/kappa/partitioner"
)

const (
	// sendBytes is how much is held before it is sent.
	sendBytes = 2 << 20
	// assumedLimit stands for the max.message.bytes of a topic that is yet to be made.
	assumedLimit = 1 << 20
)

// loaded is what produce has done.
type loaded struct {
	Topic      string `json:"topic"`
	Created    bool   `json:"created"`
	Partitions int32  `json:"partitions"`
	Records    int64  `json:"records"`
	NullKeys   int64  `json:"nullKeys"`
	// Partitioner is empty without --key.
	Partitioner string `json:"partitioner,omitempty"`
}

// loader writes lines to a topic.
type loader struct {
	loaded
	client *kafka.Client
	writer *kafka.Writer
	// info is what lines are checked against.
	info   outbox.Info
	exists bool
	hash   partitioner.Partitioner

	box     *outbox.Outbox
	pending int64
	// addedLine and sentLine are the numbers of the last line taken, and of the last acknowledged.
	addedLine, sentLine int
	// failure is that of a write, after which nothing more is sent.
	failure error
}

// newLoader changes nothing yet. partitions is 0 if any number will do.
func newLoader(ctx context.Context, client *kafka.Client, topic string, partitions int32) (*loader, error) {
	l := &loader{client: client}
	l.Topic, l.info = topic, outbox.Info{Partitions: cmp.Or(partitions, defaultPartitions), MaxBatch: assumedLimit}
	if err := l.describe(ctx); err != nil {
		return nil, err
	}
	if partitions != 0 && partitions != l.Partitions {
		return nil, usagef("%s exists with %s; leave out --partitions, or name a new topic", topic, count(l.Partitions, "partition"))
	}
	return l, nil
}

func (l *loader) describe(ctx context.Context) error {
	infos, err := l.client.DescribeTopics(ctx, []string{l.Topic})
	if info, ok := infos[l.Topic]; ok {
		l.info, l.exists = topics.ForWriter(info), true
	}
	l.Partitions = l.info.Partitions
	return err
}

// chooseHash takes the named partitioner, or else the one that has placed the topic's records. Any other
// would split a key between partitions.
func (l *loader) chooseHash(ctx context.Context, name string) error {
	switch hash, ok := flow.HashNamed(name); {
	case ok:
		l.hash = hash
	case name != "":
		return usagef("--partitioner is %q; give %s", name, flow.HashNames())
	case l.exists && l.Partitions > 1:
		sample, err := topics.SampleKeys(ctx, l.client, l.Topic, l.Partitions)
		if err != nil {
			return fmt.Errorf("%w. That is to see how the keys of %s are placed; --partitioner does without", err, l.Topic)
		}
		var found bool
		if l.hash, found = sample.Hash(); !found {
			return usagef("no one hash has placed the keys of %s (%s), so these records could miss their keys' partitions; to write them anyway, give --partitioner", l.Topic, sample)
		}
	}
	l.Partitioner = l.hash.Name()
	return nil
}

func recordOf(line jsonl.Line, now time.Time) wire.Record {
	r := wire.Record{Value: []byte(strings.TrimSpace(line.Text)), Time: cmp.Or(line.At, now).UnixMilli()}
	if line.Key.Valid {
		r.Key = []byte(line.Key.Value)
	}
	return r
}

// check refuses a line that the broker would.
func (l *loader) check(line jsonl.Line) error {
	if !line.Key.Valid && l.info.Compacted {
		return fmt.Errorf("line %d has no key, which the compacted topic %s demands; give --key a field that every line has", line.Number, l.Topic)
	}
	if err := l.info.Check(l.Topic, recordOf(line, time.Now())); err != nil {
		return fmt.Errorf("line %d: %w", line.Number, err)
	}
	return nil
}

// open creates the topic if need be. It has no retention, which would eat the history that a
// replay reads.
func (l *loader) open(ctx context.Context) (err error) {
	if !l.exists {
		configs := map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
		if err := l.client.CreateTopics(ctx, []kafka.TopicSpec{{Name: l.Topic, Partitions: l.Partitions, Configs: configs}}); err != nil {
			return err
		}
		// Somebody else may have made it meanwhile, with another number of partitions.
		if err := l.describe(ctx); err != nil {
			return err
		}
		l.Created = true
	}
	catalog := topics.NewCatalog(l.client)
	l.box = outbox.New(func(name string) (outbox.Info, error) { return catalog.Describe(ctx, name) })
	l.writer, err = l.client.NewWriter(ctx)
	return err
}

func (l *loader) close() {
	if l.writer != nil {
		l.writer.Close()
	}
}

func (l *loader) add(ctx context.Context, line jsonl.Line) error {
	topic, err := l.box.Topic(l.Topic)
	if err != nil {
		return err
	}
	l.Partitions = topic.Partitions
	now := time.Now()
	r := recordOf(line, now)
	partition := int32(l.NullKeys % int64(l.Partitions))
	if r.Key != nil {
		partition = l.hash.Partition(r.Key, l.Partitions)
	} else {
		l.NullKeys++
	}
	topic.Stamp(&r, now.UnixMilli())
	if err := topic.Add(partition, &r); err != nil {
		return fmt.Errorf("line %d: %w", line.Number, err)
	}
	if l.pending, l.addedLine = l.pending+1, line.Number; l.box.Bytes() < sendBytes {
		return nil
	}
	return l.send(ctx)
}

func (l *loader) send(ctx context.Context) error {
	if l.pending == 0 || l.failure != nil {
		return l.failure
	}
	parcel := l.box.Take()
	if _, l.failure = l.writer.Write(ctx, parcel.Batches); l.failure == nil {
		parcel.Recycle()
		l.Records, l.sentLine, l.pending = l.Records+l.pending, l.addedLine, 0
	}
	return l.failure
}

// outcome says what a load that failed has left in the topic.
func (l *loader) outcome() string {
	text := "Nothing was written"
	if l.Records > 0 {
		text = fmt.Sprintf("Written to %s: %s, up to and including line %d", l.Topic, count(l.Records, "record"), l.sentLine)
	}
	if l.failure != nil {
		text += fmt.Sprintf(", apart from any of lines %d to %d, which were on their way", l.sentLine+1, l.addedLine)
	}
	return text + "."
}
