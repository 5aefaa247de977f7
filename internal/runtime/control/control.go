// Package control reads and writes an application's control topic: one compacted partition,
// in which its instances and the tools that work on it keep what they have agreed on.
package control

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// Suffix ends the name of every control topic.
const Suffix = "-control"

// Topic returns the name of an application's control topic.
func Topic(app string) string { return app + Suffix }

// The keys. Those of bounded runs begin with "run/" and "done/", and those of the lock with
// "lock/" and "beat/".
const (
	// ManifestKey has the [manifest.Manifest] of the instance that started last.
	ManifestKey = "topology"
	// ReadPrefix begins the keys of [MarkRead] and of each [Start].
	ReadPrefix = "read/"
	// IntentKey has an [Intent], and ImportedKey an [Imported].
	IntentKey   = "intent"
	ImportedKey = "imported"
)

// Record is a key and its value. A nil value deletes the key.
type Record struct {
	Key   string
	Value []byte
}

// Log is each key's last record, in the order in which those were written. It has no deletes.
type Log []Record

// Read returns all that was written before the call.
func Read(ctx context.Context, client *kafka.Client, app string) (Log, error) {
	log, _, err := new(Follower).Read(ctx, client, app)
	return log, err
}

// Follower reads a control topic again and again, and fetches only what is new. The zero value has read nothing.
type Follower struct {
	next int64
	log  Log
}

// Read is the function [Read], and also reports whether anything was new. The log must not be altered.
func (f *Follower) Read(ctx context.Context, client *kafka.Client, app string) (_ Log, news bool, _ error) {
	part := wire.Partition{Topic: Topic(app)}
	ends, err := client.HighWatermarks(ctx, []wire.Partition{part})
	if err != nil || ends[part] == f.next {
		return f.log, false, err
	}
	if ends[part] < f.next {
		*f = Follower{}
	}
	log, at := slices.Clone(f.log), map[string]int{}
	for i, r := range log {
		at[r.Key] = i
	}
	err = client.Read(ctx, part, f.next, ends[part], func(c kafka.Chunk) error {
		for _, rec := range c.Records {
			key := string(rec.Key)
			if i, ok := at[key]; ok {
				log[i].Value = nil
			}
			at[key], log = len(log), append(log, Record{key, slices.Clone(rec.Value)})
		}
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	f.next, f.log = ends[part], slices.DeleteFunc(log, func(r Record) bool { return r.Value == nil })
	return f.log, true, nil
}

// ReadIfAny is [Read] for an application that may have no control topic, whose log is empty.
func ReadIfAny(ctx context.Context, client *kafka.Client, app string) (Log, error) {
	if parts, err := client.Partitions(ctx, Topic(app)); len(parts) == 0 {
		return nil, err
	}
	return Read(ctx, client, app)
}

// Get returns a key's value, or nil.
func (l Log) Get(key string) []byte {
	if i := slices.IndexFunc(l, func(r Record) bool { return r.Key == key }); i >= 0 {
		return l[i].Value
	}
	return nil
}

// Deletes returns the records that delete the keys with any of the prefixes.
func (l Log) Deletes(prefixes ...string) (deletes []Record) {
	for _, r := range l {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(r.Key, prefix) }) {
			deletes = append(deletes, Record{Key: r.Key})
		}
	}
	return deletes
}

// Write appends records, in order.
func Write(ctx context.Context, client *kafka.Client, app string, records ...Record) error {
	now := time.Now().UnixMilli()
	batch := wire.Batch{Partition: wire.Partition{Topic: Topic(app)}}
	for _, r := range records {
		batch.Records = append(batch.Records, wire.Record{Key: []byte(r.Key), Value: r.Value, Time: now})
	}
	w, err := client.NewWriter(ctx)
	if err != nil {
		return err
	}
	defer w.Close()
	_, err = w.Write(ctx, []wire.Batch{batch})
	return err
}
