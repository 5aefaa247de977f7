package local

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/state/backend"
	"github.com/kappa/kappa/internal/state/global"
)

const globalVersion = 3

// globalCheckpoint says what the local copy of a global table holds. It is stored as JSON.
type globalCheckpoint struct {
	Version int `json:"version"`
	// Topic is a checksum of the topic's id, or 0 if the brokers give none.
	Topic uint32 `json:"topic"`
	// Next has each partition's position.
	Next []int64 `json:"next"`
	// First has a checksum of each partition's first record, or 0. A topic that was made anew has others,
	// and so has one whose keys are now written in another way.
	First []uint32 `json:"first"`
	// Time is no later than when any record that the copy has not seen was written, in milliseconds.
	Time int64 `json:"time"`
	// Deletes counts those that have been read since the copy last forgot any.
	Deletes int `json:"deletes,omitempty"`
	// Doubted says that a load from nothing has outlasted tombstones, and has yet to be checked.
	Doubted bool `json:"doubted,omitempty"`
}

// GlobalConfig says which topic a [Global] copies, and where to.
type GlobalConfig struct {
	Client   *kafka.Client
	Database backend.Database
	Logger   *slog.Logger

	Topic      string
	Partitions int32
	// Fingerprint is as in the checkpoint, and Tombstones the topic's delete.retention.ms.
	Fingerprint uint32
	Tombstones  time.Duration

	// Keys, if set, gives a key the bytes by which it is looked up.
	Keys func(*wire.Record) error

	FetchBytes, CacheBytes int
	// Dropped is told of records that have no key.
	Dropped func(topic string, records int)
}

// maxLoads is how often a global table is read at one start. Only the first builds on local state.
const maxLoads = 3

// LoadGlobal brings a topic's local copy to the topic's end.
func LoadGlobal(ctx context.Context, cfg GlobalConfig) (*Global, error) {
	for load, began := 1, time.Now(); ; load++ {
		g := &Global{cfg: cfg}
		err := g.open(ctx, load == 1)
		if err == nil {
			err = g.follow(ctx, true, func() {})
		}
		if err == nil && g.at.Doubted {
			err = g.recount(ctx)
		}
		if err == nil {
			cfg.Logger.Info("loaded a global table", "topic", cfg.Topic, "records", g.read, "took", time.Since(began).Round(time.Millisecond))
		}
		if g.origin = nil; !errors.Is(err, ErrGlobalOutrun) {
			return g, err
		}
		if load == maxLoads {
			// The cause is not wrapped, since starting again would not help.
			return nil, fmt.Errorf("%s; raise the topic's delete.retention.ms and retention.ms above the time that it takes to read it", err.Error())
		}
	}
}

// recount checks a load that has outlasted tombstones. Compaction removes a row's record before
// its tombstone, so none was missed if the topic still has every record that was read.
func (g *Global) recount(ctx context.Context) error {
	left := 0
	for i, p := range g.parts {
		err := g.cfg.Client.Read(ctx, p, g.origin[i], g.at.Next[i], func(c kafka.Chunk) error {
			left += len(c.Records)
			c.Recycle()
			return nil
		})
		if err != nil {
			return err
		}
	}
	if left != g.read {
		return ErrGlobalOutrun
	}
	g.at.Doubted = false
	return g.write(g.parts[0], nil)
}

func globalShard(topic string) string { return topic + "/global" }

func (g *Global) open(ctx context.Context, reuse bool) error {
	db, name := g.cfg.Database, globalShard(g.cfg.Topic)
	g.parts = wire.Partitions(g.cfg.Topic, g.cfg.Partitions)
	var err error
	if g.goal, err = g.measure(ctx); err != nil {
		return err
	}
	g.trimmed = g.goal.starts
	fresh := globalCheckpoint{Version: globalVersion, Topic: g.cfg.Fingerprint, Next: slices.Clone(g.goal.starts), Time: g.goal.time}
	fresh.First = make([]uint32, len(g.parts))
	for i, p := range g.parts {
		var rewriteErr error
		err := g.cfg.Client.VisitFirst(ctx, p, g.goal.starts[i], g.goal.ends[i], func(r *wire.Record) {
			first := []wire.Record{*r}
			rewriteErr = g.rewrite(ctx, first)
			fresh.First[i] = checksum(&first[0])
		})
		if err = cmp.Or(err, rewriteErr); err != nil {
			return err
		}
	}
	var shard backend.Shard
	var stored []byte
	if shard, err = db.Shard(name); err == nil {
		stored, err = shard.Checkpoint()
	}
	if err == nil && (!reuse || json.Unmarshal(stored, &g.at) != nil || !g.trusts(fresh)) {
		if g.at, g.origin, err = fresh, g.goal.starts, db.Drop(name); err == nil {
			shard, err = db.Shard(name)
		}
	}
	g.Table, g.at.First = global.New(shard, g.cfg.Partitions, g.cfg.CacheBytes), fresh.First
	return err
}

func checksum(r *wire.Record) uint32 {
	return max(crc32.ChecksumIEEE(fmt.Appendf(nil, "%d %d %q %s", r.Offset, r.Time, r.Key, r.Value)), 1)
}

// trusts reports whether the stored copy is at a point in this topic, and has no row that retention
// has removed since. If compaction has removed a partition's first record, a sound copy is rebuilt too.
func (g *Global) trusts(fresh globalCheckpoint) bool {
	at := g.at
	if at.Version != globalVersion || at.Doubted || at.Topic != fresh.Topic || len(at.Next) != len(g.parts) || len(at.First) != len(g.parts) {
		return false
	}
	for i := range g.parts {
		if at.Next[i] < fresh.Next[i] || at.Next[i] > g.goal.ends[i] || at.First[i] != 0 && at.First[i] != fresh.First[i] {
			return false
		}
	}
	return true
}
