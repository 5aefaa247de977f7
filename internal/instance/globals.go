package instance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/kappa/kappa/internal/global"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/wire"
	"github.com/kappa/kappa/internal/worker"
	"github.com/kappa/kappa/store"
)

const globalVersion = 1

// globalCheckpoint says what the local copy of a global table holds. It is stored as JSON.
type globalCheckpoint struct {
	Version int `json:"version"`
	// Next has each partition's position.
	Next []int64 `json:"next"`
	// First has a checksum of each partition's first record, or 0. A topic that was made anew has others.
	First []uint32 `json:"first"`
	// Time is when the copy was last at the topic's end, in milliseconds.
	Time int64 `json:"time"`
}

// follower keeps one global table up to date.
type follower struct {
	env   *worker.Env
	topic string
	parts []wire.Partition
	table *global.Table
	at    globalCheckpoint
	// ends has the offsets that the table is loaded at.
	ends map[wire.Partition]int64
	// read is how many records have been applied.
	read int
}

// loadGlobals brings every global table to its topic's end, and gives them to env.
func loadGlobals(ctx context.Context, env *worker.Env, cacheBytes int) ([]*follower, error) {
	names := env.Plan.GlobalTopics()
	env.Globals = map[string]*global.Table{}
	var followers []*follower
	for _, topic := range names {
		began := time.Now()
		f := &follower{env: env, topic: topic}
		err := f.open(ctx, cacheBytes/len(names))
		if err == nil {
			err = f.follow(ctx, true, func() {})
		}
		if err != nil {
			return nil, fmt.Errorf("loading global table %s: %w", topic, err)
		}
		env.Logger.Info("loaded a global table", "topic", topic, "records", f.read, "took", time.Since(began).Round(time.Millisecond))
		env.Globals[topic], followers = f.table, append(followers, f)
	}
	return followers, nil
}

func globalShard(topic string) string { return topic + "/global" }

func (f *follower) open(ctx context.Context, cacheBytes int) error {
	client, db, name := f.env.Client, f.env.Restorer.Database, globalShard(f.topic)
	for i := range f.env.Plan.Partitions[f.topic] {
		f.parts = append(f.parts, wire.Partition{Topic: f.topic, Index: i})
	}
	starts, err := client.StartOffsets(ctx, f.parts)
	if err != nil {
		return err
	}
	if f.ends, err = client.HighWatermarks(ctx, f.parts); err != nil {
		return err
	}
	fresh := globalCheckpoint{Version: globalVersion, Time: time.Now().UnixMilli()}
	for _, p := range f.parts {
		first, err := f.firstRecord(ctx, p, starts[p])
		if err != nil {
			return err
		}
		fresh.Next, fresh.First = append(fresh.Next, starts[p]), append(fresh.First, first)
	}
	var shard store.Shard
	var stored []byte
	if shard, err = db.Shard(name); err == nil {
		stored, err = shard.Checkpoint()
	}
	if err == nil && (json.Unmarshal(stored, &f.at) != nil || !f.trusts(fresh)) {
		if f.at, err = fresh, db.Drop(name); err == nil {
			shard, err = db.Shard(name)
		}
	}
	f.table, f.at.First = global.New(shard, cacheBytes), fresh.First
	return err
}

var errEnough = errors.New("enough has been read")

func (f *follower) firstRecord(ctx context.Context, p wire.Partition, start int64) (sum uint32, err error) {
	err = f.env.Client.Read(ctx, p, start, f.ends[p], func(c kafka.Chunk) error {
		if len(c.Records) == 0 {
			return nil
		}
		sum = checksum(&c.Records[0])
		return errEnough
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return sum, err
}

func checksum(r *wire.Record) uint32 {
	return max(crc32.ChecksumIEEE(fmt.Appendf(nil, "%d %d %q %s", r.Offset, r.Time, r.Key, r.Value)), 1)
}

// trusts reports whether the stored copy and the rest of the topic make the whole table. If
// compaction has removed a partition's first record, a sound copy is rebuilt too.
func (f *follower) trusts(fresh globalCheckpoint) bool {
	at := f.at
	if at.Version != globalVersion || len(at.Next) != len(f.parts) || len(at.First) != len(f.parts) {
		return false
	}
	old := time.Since(time.UnixMilli(at.Time)) >= f.env.Topics.TombstoneRetention(f.topic)
	for i, p := range f.parts {
		if at.Next[i] < fresh.Next[i] || at.Next[i] > f.ends[p] || at.First[i] != 0 && at.First[i] != fresh.First[i] || old && at.Next[i] < f.ends[p] {
			return false
		}
	}
	return true
}

// follow applies the topic's records until ctx ends or, while loading, until the ends are reached.
func (f *follower) follow(ctx context.Context, loading bool, changed func()) error {
	fetcher := f.env.Client.NewFetcher(kafka.FetcherConfig{MaxBytes: f.env.FetchBytes})
	defer fetcher.Close()
	for i, p := range f.parts {
		fetcher.Add(p, f.at.Next[i])
	}
	for {
		loaded := true
		for i, p := range f.parts {
			if c, ok := fetcher.Take(p); ok {
				if err := f.apply(p, c, loading); err != nil {
					return err
				}
				changed()
			}
			loaded = loaded && f.at.Next[i] >= f.ends[p]
		}
		if loading && loaded {
			return nil
		}
		select {
		case <-fetcher.Ready():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (f *follower) apply(p wire.Partition, c kafka.Chunk, loading bool) error {
	if c.Err != nil {
		return fmt.Errorf("reading global table %s at offset %d; if the topic was made anew, restart the instance: %w", p, f.at.Next[p.Index], c.Err)
	}
	if c.Next == f.at.Next[p.Index] {
		return nil
	}
	if f.at.Next[p.Index] = c.Next; !loading {
		f.at.Time = time.Now().UnixMilli()
	}
	if f.at.First[p.Index] == 0 && len(c.Records) > 0 {
		f.at.First[p.Index] = checksum(&c.Records[0])
	}
	checkpoint, err := json.Marshal(f.at)
	if err != nil {
		return err
	}
	nullKeys, err := f.table.Apply(p, c.Records, checkpoint)
	f.read += len(c.Records)
	f.env.Dropped(f.topic, nullKeys)
	return err
}
