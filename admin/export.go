package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/state/changelog"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/rows"
	"github.com/kappa/kappa/internal/tool/keysort"
)

// ExportOptions says what [Client.Export] returns.
type ExportOptions struct {
	// Stores names those to export. Default: all, but for one that is being filled. The command's flag is --store.
	Stores []string
	// Indexes adds the rows that steps keep for themselves. The flag is --indexes.
	Indexes bool
	// Memory and TempDir are as in [DiffOptions].
	Memory  int64
	TempDir string
	// Progress may be nil.
	Progress func(Progress)
}

// Cut is the moment that an export shows.
type Cut struct {
	// Offsets has, by topic and partition, the first record of each source that has had no effect.
	Offsets map[string]map[int32]int64 `json:"offsets"`
	// InTransit counts the offsets of repartitions that are unread. It is 0 unless the application has stopped.
	InTransit int64 `json:"inTransit"`
	Rows      int64 `json:"rows"`
}

// Export calls visit with each row of an application's stores, store by store. visit may keep what it is given.
//
// The rows are those of one moment, over all stores and tasks. For that, a running application's sources are
// paused until the changelogs have been read, which is before the first call of visit. If the export dies, they go
// on after ten seconds.
func (c *Client) Export(ctx context.Context, id string, opts ExportOptions, visit func(Row) error) (cut Cut, err error) {
	if opts.Memory < 0 {
		return cut, fmt.Errorf("ExportOptions.Memory is %d; give a number of bytes, or 0 for the default", opts.Memory)
	}
	s, err := c.load(ctx, id)
	if err != nil {
		return cut, err
	}
	stores, err := s.stores(opts.Stores...)
	if err != nil {
		return cut, err
	}
	sorter := keysort.New(cmp.Or(opts.Memory, defaultSortMemory), opts.TempDir)
	defer func() { err = errors.Join(err, sorter.Close()) }()
	w := &waiter{c, s, reporter(opts.Progress)}
	err = w.whileStill(ctx, func() (err error) {
		cut, err = w.readCut(ctx, stores, sorter)
		return err
	})
	if err != nil {
		return cut, err
	}
	for row, err := range sorter.Sorted(ctx) {
		if err != nil {
			return cut, err
		}
		if row.Value == nil {
			continue
		}
		t := stores[row.Side]
		for _, e := range t.Entries([]byte(row.Key[storeIndexSize:]), row.Value, row.Time) {
			if e.Kind == rows.Index && !opts.Indexes {
				continue
			}
			if err := visit(rowOf(t, row.Partition, e)); err != nil {
				return cut, err
			}
			cut.Rows++
		}
	}
	return cut, nil
}

// storeIndexSize is the bytes before each sorted key that keep its store's rows together.
const storeIndexSize = 4

// whileStill calls read while the application takes no input, and has nothing on its way between its steps.
func (w *waiter) whileStill(ctx context.Context, read func() error) error {
	running, err := w.running(ctx, w.App)
	if err != nil {
		return err
	}
	if !running {
		return read()
	}
	if err := w.requireDetailed(); err != nil {
		return err
	}
	token := rand.Text()
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), control.ExportLease)
		defer cancel()
		_ = control.Write(ctx, w.kafka, w.App, control.Record{Key: control.Export(token, 0).Key}) // the instances do so otherwise
	}()
	if err := control.Write(ctx, w.kafka, w.App, control.Export(token, 0)); err != nil {
		return err
	}
	beating, stop := context.WithCancel(ctx)
	var beats sync.WaitGroup
	defer beats.Wait()
	defer stop()
	beats.Go(func() {
		for beat := 1; retry.Sleep(beating, control.ExportLease/10) == nil; beat++ {
			_ = control.Write(beating, w.kafka, w.App, control.Export(token, beat)) // a pause that has lapsed is noticed
		}
	})
	w.report("pausing the sources", 0, 0)
	if err := w.awaitPauses(ctx, func(manifest.Input) bool { return true }, func(p progress.Pause) bool { return p != progress.Running }); err != nil {
		return err
	}
	if running, err = w.running(ctx, w.App); running {
		err = w.readRepartitions(ctx)
	}
	if errors.Is(err, errRedeployed) {
		return fmt.Errorf("%w during the export; repeat it", err)
	} else if err != nil {
		return err
	}
	return read()
}

// readCut has to end before the application goes on, since compaction would then remove rows that it has yet to read.
func (w *waiter) readCut(ctx context.Context, stores []*rows.Store, sorter *keysort.Sorter) (cut Cut, _ error) {
	before, err := w.kafka.GroupOffsets(ctx, w.App, true)
	if err != nil {
		return cut, err
	}
	index := map[string]int32{}
	for i, t := range stores {
		index[t.Topic] = int32(i)
	}
	spans, _, err := w.positions(ctx, slices.Collect(maps.Keys(index)), nil)
	if err != nil {
		return cut, err
	}
	err = w.scan(ctx, spans, "reading the changelogs", w.report, func(p wire.Partition, records []wire.Record, _ bool) (err error) {
		side := index[p.Topic]
		prefix := string(binary.BigEndian.AppendUint32(nil, uint32(side)))
		for i := 0; i < len(records) && err == nil; i++ {
			r := &records[i]
			slot := keysort.Slot{Key: prefix + string(r.Key), Side: side, Partition: p.Index}
			err = sorter.Add(ctx, keysort.Row{Slot: slot, Update: keysort.Update{Offset: r.Offset, Time: changelog.RowTime(r), Value: r.Value}})
		}
		return err
	})
	if err != nil {
		return cut, err
	}
	inputs, err := w.inputs(ctx, w.Manifest)
	offsets := map[wire.Partition]int64{}
	for _, in := range inputs {
		p := wire.Partition{Topic: in.Topic, Index: in.Partition}
		switch was, had := before[p]; {
		case in.Repartition:
			cut.InTransit += in.Lag
		case had && was.Next != in.Committed || !had && in.Committed >= 0:
			return cut, fmt.Errorf("%w: application %q went on while its stores were read; repeat the export", ErrNotNow, w.App)
		default:
			offsets[p] = max(in.Committed, 0)
		}
	}
	cut.Offsets = control.Nest(offsets)
	return cut, err
}
