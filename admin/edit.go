package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/request"
	"github.com/kappa/kappa/internal/task/rows"
	"github.com/kappa/kappa/serde"
)

// EditOptions says how to change a key's rows.
type EditOptions struct {
	Store string
	Key   Text
	// At picks one of the key's rows: the window that starts then, or the timer that is due then. Without it, a delete
	// takes all of them, and a put needs there to be no choice. The command's flag is --at.
	At time.Time
	// Value is the new one. nil deletes.
	Value *Text
}

// EditPlan is what [Client.Edit] will do. It is for showing: changing it has no effect.
type EditPlan struct {
	ID    string
	Store string
	// Before has the rows that are replaced or deleted, as they are now. After is the row that a put leaves.
	Before []Row
	After  *Row
	// Resumes says that the same edit was interrupted, and is only finished.
	Resumes  bool
	Warnings []string

	s       stored
	orders  []order
	digest  string
	durable string
}

// PlanEdit works out a put or a delete, and changes nothing.
//
// The application's own task makes the change, between two records and in a transaction. A table, or a window that is
// still open, passes it on as it would any other, so the steps behind it and the outputs follow.
func (c *Client) PlanEdit(ctx context.Context, id string, opts EditOptions) (*EditPlan, error) {
	s, err := c.load(ctx, id)
	if err == nil {
		err = s.takesRequests()
	}
	if err != nil {
		return nil, err
	}
	k, err := c.lookUp(ctx, s, opts.Store, opts.Key)
	if err != nil {
		return nil, err
	}
	if k.Derived() || k.Layout == rowkey.EveryTask || storespec.Auxiliary(k.Store.Store, k.Layout) || k.Store.Store == storespec.ExpiryKind {
		return nil, fmt.Errorf("store %q only mirrors another (it has %s); change the key in the table that it comes from", k.Name, k.Store.Store)
	}
	if k.Paired() {
		return nil, fmt.Errorf("the rows of store %q hold together with those of another; to remove a key from both, erase it", k.Name)
	}
	if k.Summarized() && opts.Value != nil {
		return nil, fmt.Errorf("a row of store %q has more than the value that it shows, so it can only be deleted", k.Name)
	}
	p := &EditPlan{ID: id, Store: k.Name, Warnings: []string{}, s: s, durable: s.Durable(k.Internal)}
	p.digest = digestOf("edit", opts.Store, opts.Key, opts.At.UnixMilli(), opts.Value != nil, *cmp.Or(opts.Value, &Text{}))
	p.Resumes = s.interrupted(p.digest) != nil
	if !opts.At.IsZero() {
		k.found = slices.DeleteFunc(k.found, func(f foundEntry) bool {
			return f.Start != serde.Some(opts.At.UnixMilli()) && (f.Kind != rows.Timer || f.Time != opts.At.UnixMilli())
		})
	}
	p.Before = k.shown()
	_, board, err := (&waiter{Client: c, stored: s}).board(ctx)
	switch {
	case err != nil:
	case opts.Value != nil:
		err = p.put(k, opts, board)
	case opts.At.IsZero():
		p.orders = s.deletes(k, board)
	default:
		err = p.deleteRow(k, board)
	}
	if err != nil && !p.Resumes {
		return nil, err
	}
	running, err := c.running(ctx, id)
	if !running {
		p.Warnings = append(p.Warnings, "the application has stopped, and makes the change when it next starts, before it reads a record")
	}
	if k.Layout == rowkey.Windows || k.Layout == rowkey.Rewindow {
		p.Warnings = append(p.Warnings, "a window that has closed changes for queries only, and its result is not emitted again")
	}
	p.Warnings = append(p.Warnings, "a replay will not have this change, since it is not in the input")
	return p, err
}

// timeIn returns the event time of a task of a store: the highest of its watermarks.
func (s stored) timeIn(t *rows.Store, task int32, board progress.Board) (millis int64) {
	sub := s.Subs[s.Nodes[t.Node].Sub]
	for _, in := range sub.Inputs {
		for _, p := range wire.Partitions(in.Topic, in.Partitions) {
			if at := board.Mark(p).Watermark; sub.Task(p.Index) == task && at <= eventtime.Max {
				millis = max(millis, at)
			}
		}
	}
	return millis
}

// deletes returns the orders that take all of a key's rows out of a store.
func (s stored) deletes(k *keyRows, board progress.Board) (orders []order) {
	for _, task := range k.tasks() {
		q := request.Request{Kind: request.Delete, Suffix: k.Keys.Suffix(), Time: s.timeIn(k.Store, task, board)}
		orders = append(orders, s.orderFor(k.Store, task, q, k.key, nil))
	}
	return orders
}

func (p *EditPlan) deleteRow(k *keyRows, board progress.Board) error {
	if kind := k.Store.Store; strings.HasPrefix(kind, "sessions") || strings.HasPrefix(kind, "sliding") || k.Layout == rowkey.Rewindow {
		return fmt.Errorf("the windows of store %q depend on other rows of their key, so one cannot be deleted alone; put another value, or delete the whole key", k.Name)
	}
	for _, f := range k.found {
		q := request.Request{Kind: request.Put, Time: max(f.Time, p.s.timeIn(k.Store, f.partition, board))}
		p.orders = append(p.orders, p.s.orderFor(k.Store, f.partition, q, []byte(f.rowKey), nil))
	}
	return nil
}

func (p *EditPlan) put(k *keyRows, opts EditOptions, board progress.Board) error {
	value, err := rows.Encode(opts.Value.Text, opts.Value.Format, k.Values())
	var sealed []byte
	if err == nil {
		sealed, err = k.Seal(value)
	}
	if err != nil {
		return fmt.Errorf("the value for store %q: %w", k.Name, err)
	}
	var target foundEntry
	q := request.Request{Kind: request.Put, Replaces: k.Layout != rowkey.Plain}
	replaceable := slices.DeleteFunc(slices.Clone(k.found), func(f foundEntry) bool { return !f.Whole || f.Kind == rows.Part })
	switch task, known := k.Task(k.key); {
	case len(replaceable) == 1:
		target = replaceable[0]
	case len(replaceable) > 1:
		return fmt.Errorf("the key has %d rows in store %q; give the start of one window with --at (EditOptions.At)", len(replaceable), k.Name)
	case k.Layout != rowkey.Plain || k.Keys.Suffix() > 0 || !opts.At.IsZero():
		return fmt.Errorf("store %q has no such value to replace. Only a key-value store can be given a new key, and the records and timers that a step holds can only be deleted", k.Name)
	case !known && k.Hash == "":
		return fmt.Errorf("store %q is not kept by key, so it is not known which task should have a new one", k.Name)
	default:
		if hash, usual := flow.HashNamed(k.Hash); !known && (!usual || k.OtherSerde) {
			return fmt.Errorf("the keys of store %q are placed by the application's own code, so it is not known which task should have a new one", k.Name)
		} else if !known {
			task = hash.Partition(k.key, k.Partitions)
			p.Warnings = append(p.Warnings, "the row goes to the task that gets the records of this key")
		}
		if k.Keys.Loose() {
			p.Warnings = append(p.Warnings, "the key is new, and is found only if it is written as the application writes it, with its fields in the same order")
		}
		target = foundEntry{rows.Entry{Kind: rows.Value, Key: k.key, Time: p.s.timeIn(k.Store, task, board)}, rowID{task, string(k.key)}}
	}
	q.Time, target.Value, target.Serde = target.Time, value, k.Values().Serde
	p.After, p.orders = new(rowOf(k.Store, target.partition, target.Entry)), []order{p.s.orderFor(k.Store, target.partition, q, []byte(target.rowKey), sealed)}
	// A row that expires has to be in its store's index.
	for _, index := range rows.Of(p.s.Manifest) {
		if index.Indexes(k.Store) {
			entry := append(state.AppendTime([]byte(storespec.TagExpiry), q.Time), k.key...)
			p.orders = append(p.orders, p.s.orderFor(index, target.partition, request.Request{Kind: request.Put, Time: q.Time}, entry, []byte{}))
		}
	}
	return nil
}

// Edit carries out a plan from [Client.PlanEdit], and returns once the change has been committed. If the application
// has stopped, it returns false, and the change is made at the next start. progress may be nil.
//
// It returns an [ErrRefused] if the store's serde cannot read the value. If it is interrupted and repeated, the change is made once.
func (c *Client) Edit(ctx context.Context, plan *EditPlan, progress func(Progress)) (done bool, err error) {
	report := reporter(progress)
	var b *control.Batch
	err = c.steer(ctx, plan.s, report, func(ctx context.Context, s stored) (err error) {
		if len(plan.orders) > 0 || s.interrupted(plan.digest) != nil {
			b, err = c.submit(ctx, s, &control.Batch{Digest: plan.digest}, plan.orders, report, control.Altered(plan.durable))
		}
		return err
	})
	if err != nil || b == nil {
		return err == nil, err
	}
	return c.finish(ctx, plan.s, b, report)
}
