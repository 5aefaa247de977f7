package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kappa/kappa"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/outbox"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/runtime/startup"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/state/changelog"
	"github.com/kappa/kappa/internal/task/rescale"
	"github.com/kappa/kappa/internal/tool/keysort"
)

// committedState implements rescale.Source.
type committedState struct {
	*Client
	ctx     context.Context //nolint:containedctx // the package that reads it does no I/O of its own
	offsets map[wire.Partition]wire.Offset
	opts    RescaleOptions
	// step begins the names of those that are reported.
	step   string
	report reset.Report
}

// checkWhole refuses what the application's own start would: state without offsets, or offsets without state. New marks would hide that.
func (s *committedState) checkWhole(r *rescale.Rescale) error {
	m := r.From
	switch rewind, err := reset.Rewound(s.ctx, s.kafka, m, s.offsets); {
	case err != nil:
		return err
	case rewind != nil:
		return mismatch(m.App, "the offset of %s was set by another tool", rewind.Input)
	}
	spans, _, err := s.positions(s.ctx, topicNames(r.Topics), nil)
	if err != nil {
		return err
	}
	ends := map[wire.Partition]int64{}
	for _, span := range spans {
		ends[span.partition()] = span.End
	}
	var unmarked []wire.Partition
	for _, sub := range m.Subs {
		stores := slices.DeleteFunc(slices.Clone(r.Topics), func(t manifest.Internal) bool { return t.Sub != sub.ID || t.Store == "" })
		marks := r.OldMarks(sub.ID)
		for task := range sub.Tasks {
			mark, marked := marks[task]
			for _, t := range stores {
				p := wire.Partition{Topic: t.Topic, Index: task}
				if mark.Changelog -= ends[p]; !marked && ends[p] > 0 {
					unmarked = append(unmarked, p)
				}
			}
			if len(stores) > 0 && mark.Changelog > 0 && mark.Stores == startup.StoresChecksum(storeNames(stores)) {
				return mismatch(m.App, "the changelogs of task %s/%d have lost records", sub.ID, task)
			}
		}
	}
	used, err := reset.FirstWritten(s.ctx, s.kafka, m.App, unmarked)
	if used != nil {
		return mismatch(m.App, "%s holds state, but its task has no offsets", used)
	}
	return err
}

func storeNames(stores []manifest.Internal) (names []string) {
	for _, t := range stores {
		names = append(names, t.Name)
	}
	return names
}

func mismatch(app, format string, args ...any) error {
	return fmt.Errorf("%w: %s; compute the state again after `%s`", kappa.ErrStateMismatch, fmt.Sprintf(format, args...), reset.Command(app, reset.Earliest))
}

// read visits a topic's records, from the committed offsets on if unread.
func (s *committedState) read(topic string, unread bool, visit func(partition int32, r *wire.Record) error) error {
	spans, _, err := s.positions(s.ctx, []string{topic}, s.offsets)
	if err != nil {
		return err
	}
	for i := 0; i < len(spans) && unread; i++ {
		span := &spans[i]
		if span.To < span.Start && span.From >= 0 {
			return fmt.Errorf("%w: offsets %d to %d of %s were removed before they were read; start over under a new Config.ID", kappa.ErrInputLost, span.To, span.Start-1, span.partition())
		}
		span.Start = min(span.To, span.End)
	}
	return s.scan(s.ctx, spans, s.step+" "+topic, s.report, func(p wire.Partition, records []wire.Record, _ bool) (err error) {
		for i := 0; i < len(records) && err == nil; i++ {
			err = visit(p.Index, &records[i])
		}
		return err
	})
}

func (s *committedState) Unread(topic string, visit func(partition int32, r *wire.Record) error) error {
	return s.read(topic, true, visit)
}

func (s *committedState) Log(topic string, visit func(rescale.Row) error) error {
	return s.read(topic, false, func(partition int32, r *wire.Record) error {
		return visit(rescale.Row{Partition: partition, Key: r.Key, Value: r.Value, Time: changelog.RowTime(r)})
	})
}

func (s *committedState) Rows(topic string, visit func(rescale.Row) error) (err error) {
	sorter := keysort.New(cmp.Or(s.opts.Memory, defaultSortMemory), s.opts.TempDir)
	defer func() { err = errors.Join(err, sorter.Close()) }()
	var read, sorted int64
	err = s.read(topic, false, func(partition int32, r *wire.Record) error {
		read++
		update := keysort.Update{Offset: r.Offset, Time: changelog.RowTime(r), Value: r.Value}
		return sorter.Add(s.ctx, keysort.Row{Slot: keysort.Slot{Key: string(r.Key), Partition: partition}, Update: update})
	})
	if err != nil {
		return err
	}
	for row, err := range sorter.Sorted(s.ctx) {
		if err == nil && row.Value != nil {
			err = visit(rescale.Row{Partition: row.Partition, Key: []byte(row.Key), Value: row.Value, Time: row.Time})
		}
		if err != nil {
			return err
		}
		if sorted++; sorted%reportEvery == 0 {
			s.report("placing the rows of "+topic, sorted, read)
		}
	}
	return nil
}

const (
	reportEvery = 1 << 14
	// copyBytes is how much a copier gathers for one write.
	copyBytes = 4 << 20
)

// copier writes records as they are. It gathers the next while the last are on their way.
type copier struct {
	ctx    context.Context //nolint:containedctx // as in committedState
	writer *kafka.Writer
	box    *outbox.Outbox
	// counts has how many records each partition has been given.
	counts map[wire.Partition]int64
	// sent gets the outcome of the write under way, and is nil if there is none.
	sent chan error
}

// newCopier takes the function that names the topic to which each one's records go.
func (c *Client) newCopier(ctx context.Context, to func(topic string) string) (*copier, error) {
	writer, err := c.kafka.NewWriter(ctx)
	catalog, described := topics.NewCatalog(c.kafka), map[string]outbox.Info{}
	return &copier{ctx: ctx, writer: writer, counts: map[wire.Partition]int64{}, box: outbox.New(func(name string) (info outbox.Info, err error) {
		info, ok := described[name]
		if !ok {
			info, err = catalog.Describe(ctx, to(name))
			info.Alias = to(name)
			described[name] = info
		}
		return info, err
	})}, err
}

func (c *copier) add(p wire.Partition, r *wire.Record) error {
	topic, err := c.box.Topic(p.Topic)
	if err == nil {
		err = topic.Add(p.Index, r)
	}
	if c.counts[p]++; err != nil || c.box.Bytes() < copyBytes {
		return err
	}
	return c.send()
}

func (c *copier) send() error {
	if err := c.wait(); err != nil {
		return err
	}
	parcel, sent := c.box.Take(), make(chan error, 1)
	c.sent = sent
	go func() {
		_, err := c.writer.Write(c.ctx, parcel.Batches)
		parcel.Recycle()
		sent <- err
	}()
	return nil
}

func (c *copier) wait() (err error) {
	if c.sent != nil {
		err, c.sent = <-c.sent, nil
	}
	return err
}

func (c *copier) flush() error {
	if err := c.send(); err != nil {
		return err
	}
	return c.wait()
}

func (c *copier) close() {
	_ = c.wait() // whoever needs its outcome has called flush
	c.writer.Close()
}
