package admin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/runtime/topics"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/internal/task/request"
	"github.com/kappa/kappa/internal/task/rows"
)

// This file has a running application's own tasks change their state: see package request.

// ErrNotNow means that an application has to be started, or to finish something, first. Nothing has been changed.
var ErrNotNow = errors.New("not possible now")

// ErrRefused means that the application could not use a request. Its other requests have had their effects.
var ErrRefused = errors.New("the application has refused a change")

// order is a request for the task of an input partition.
type order struct {
	input  wire.Partition
	record wire.Record
}

// orderFor returns one for a task of a store.
func (s stored) orderFor(t *rows.Store, task int32, q request.Request, key, value []byte) order {
	q.Store = t.Name
	// The application's own topics come first, since a source that is a pattern may lose one of the user's.
	var input string
	for _, in := range s.Subs[s.Nodes[t.Node].Sub].Inputs {
		if in.Partitions > task && (input == "" || in.Repartition) {
			input = in.Topic
		}
	}
	return order{wire.Partition{Topic: input, Index: task}, q.Record(key, value, nil, time.Now().UnixMilli())}
}

func (c *Client) running(ctx context.Context, id string) (bool, error) {
	err := reset.Stopped(ctx, c.kafka, id)
	if errors.Is(err, ErrRunning) {
		return true, nil
	}
	return false, err
}

// requireDetailed refuses an application whose instances would not heed what is asked of them.
func (s stored) requireDetailed() error {
	switch {
	case s.intent != nil:
		return reset.Unfinished(s.App, s.intent)
	case !s.Detailed:
		return fmt.Errorf("%w: application %q has yet to start with this release of kappa; upgrade it first", ErrNotNow, s.App)
	}
	return nil
}

// takesRequests also refuses one of whose state a backfill is making a second copy.
func (s stored) takesRequests() error {
	if err := s.requireDetailed(); err != nil || s.Backfill == nil {
		return err
	}
	return fmt.Errorf("%w: application %q is filling %s from its history; try again once `kappa wait %[2]s` has returned", ErrNotNow, s.App, strings.Join(s.Backfill.Names(), ", "))
}

// steer runs work under the application's lock, provided that its topology is still the planned one.
func (c *Client) steer(ctx context.Context, planned stored, report reset.Report, work func(context.Context, stored) error) error {
	if planned.Manifest == nil {
		return noPlan("the method of the same name with Plan before it")
	}
	if _, err := c.load(ctx, planned.App); err != nil {
		return err
	}
	report("waiting for other operations to end", 0, 0)
	return control.Locked(ctx, c.kafka, planned.App, func(ctx context.Context, log control.Log) error {
		s, err := storedOf(log, planned.App)
		switch {
		case err != nil:
			return err
		case s.intent != nil:
			return reset.Unfinished(s.App, s.intent)
		case s.Signature != planned.Signature || !reflect.DeepEqual(s.Subs, planned.Subs):
			return fmt.Errorf("application %q has changed since the plan was made; plan again", s.App)
		}
		return work(ctx, s)
	})
}

// digestOf is equal for equal words.
func digestOf(words ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", words))
	return hex.EncodeToString(sum[:16])
}

// interrupted returns the last batch, if it is of the same command. One that was left to the instances and has
// been carried out does not count.
func (s stored) interrupted(digest string) *control.Batch {
	if batches, _ := s.log.Batches(); len(batches) > 0 && batches[len(batches)-1].Digest == digest {
		return batches[len(batches)-1]
	}
	return nil
}

// submit writes orders, and then the batch that makes them count. It is called under the lock. If the last batch has
// the same digest, that is returned instead.
func (c *Client) submit(ctx context.Context, s stored, b *control.Batch, orders []order, report reset.Report, first ...control.Record) (*control.Batch, error) {
	if err := s.takesRequests(); err != nil {
		return nil, err
	}
	if earlier := s.interrupted(b.Digest); earlier != nil {
		return earlier, nil
	}
	report("writing the requests", 0, 0)
	_, board, err := (&waiter{Client: c, stored: s}).board(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.retireDone(ctx, s, board); err != nil {
		return nil, err
	}
	aside, _, err := c.positions(ctx, []string{s.SetAside}, nil)
	if err != nil {
		return nil, err
	}
	for i := range aside {
		aside[i].To = aside[i].End
	}
	if b.Ranges, err = c.writeOrders(ctx, s, board, orders); err != nil {
		return nil, err
	}
	report("handing them to the application", 0, 0)
	b.SetAside = targetsOf(aside)
	return b, control.Write(ctx, c.kafka, s.App, append(first, b.Record())...)
}

// retireDone clears up after commands that were interrupted. An erase has more to do, and waits for its own.
func (c *Client) retireDone(ctx context.Context, s stored, board progress.Board) error {
	batches, err := s.log.Batches()
	for _, b := range batches {
		if err == nil && b.Erase == nil && b.Done(board) {
			err = control.Retire(ctx, c.kafka, s.App, b)
		}
	}
	return err
}

func (c *Client) writeOrders(ctx context.Context, s stored, board progress.Board, orders []order) (ranges []request.Range, _ error) {
	part := wire.Partition{Topic: request.Topic(s.App)}
	if err := c.createRequestTopic(ctx, s); err != nil {
		return nil, err
	}
	ends, err := c.kafka.HighWatermarks(ctx, []wire.Partition{part})
	if err != nil {
		return nil, err
	}
	// If the topic has been deleted meanwhile, tasks would take the first requests for old ones.
	var records []wire.Record
	next := ends[part]
	for _, mark := range board {
		for ; next < mark.Requests; next++ {
			records = append(records, wire.Record{Time: time.Now().UnixMilli()})
		}
	}
	slices.SortStableFunc(orders, func(a, b order) int { return a.input.Compare(b.input) })
	for _, o := range orders {
		if len(ranges) == 0 || ranges[len(ranges)-1].Input() != o.input {
			ranges = append(ranges, request.Range{Topic: o.input.Topic, Partition: o.input.Index, From: next})
		}
		next++
		ranges[len(ranges)-1].To, records = next, append(records, o.record)
	}
	w, err := c.newWriter(ctx)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if err := w.write(ctx, part, records); err != nil {
		return nil, err
	}
	if ends, err = c.kafka.HighWatermarks(ctx, []wire.Partition{part}); err == nil && ends[part] != next {
		err = fmt.Errorf("somebody else has written to %s meanwhile; repeat the command", part.Topic)
	}
	return ranges, err
}

// createRequestTopic gives it the replication and the limit of the records that are set aside, which may come back through it.
func (c *Client) createRequestTopic(ctx context.Context, s stored) error {
	name := request.Topic(s.App)
	known, err := c.kafka.TopicSpecs(ctx, []string{name, s.SetAside, control.Topic(s.App)})
	if _, exists := known[name]; exists || err != nil {
		return err
	}
	limits := maps.Clone(known[s.SetAside].Configs)
	maps.DeleteFunc(limits, func(key, _ string) bool { return key != "max.message.bytes" && key != "min.insync.replicas" })
	return c.kafka.CreateTopics(ctx, []kafka.TopicSpec{topics.Settings{Replication: known[control.Topic(s.App)].Replication, Configs: limits}.Repartition(name, 1)})
}

var errCancelled = errors.New("the requests have been taken back, by `kappa state cancel` or a reset")

// await returns once a batch has been carried out. With leave, it returns false for a stopped application, whose
// instances then see to the rest.
func (c *Client) await(ctx context.Context, s stored, b *control.Batch, leave bool, report reset.Report) (done bool, err error) {
	report("waiting for the application", 0, 0)
	err = polling.Until(ctx, func() (bool, error) {
		log, err := control.Read(ctx, c.kafka, s.App)
		if err != nil {
			return false, err
		}
		_, board, err := (&waiter{Client: c, stored: s}).board(ctx)
		if done = b.Done(board); done || err != nil {
			return true, err
		}
		if log.Get(b.Key()) == nil {
			return false, errCancelled
		}
		if running, err := c.running(ctx, s.App); running || !leave || err != nil {
			return false, err
		}
		b.Left = true
		return true, control.Write(ctx, c.kafka, s.App, b.Record())
	})
	return done, err
}

// refusals returns the causes of those of a batch's requests that the application has set aside.
func (c *Client) refusals(ctx context.Context, s stored, b *control.Batch) error {
	spans, _, err := c.positions(ctx, []string{s.SetAside}, nil)
	if err != nil {
		return err
	}
	for i, span := range spans {
		spans[i].Start = min(max(span.Start, b.SetAside[span.Topic][span.Partition]), span.End)
	}
	var refused error
	err = c.scan(ctx, spans, "", reporter(nil), func(_ wire.Partition, records []wire.Record, _ bool) error {
		for _, r := range records {
			if l, _ := request.CutLetter(r.Headers); refused == nil && l != nil && l.Topic == request.Topic(s.App) && l.Offset >= b.Ranges[0].From && l.Offset < b.End() {
				refused = fmt.Errorf("%w at node %q: %s", ErrRefused, l.Node, l.Error)
			}
		}
		return nil
	})
	return cmp.Or(err, refused)
}

// finish waits for a batch and retires it. It returns false if it has been left for the application's next start.
func (c *Client) finish(ctx context.Context, s stored, b *control.Batch, report reset.Report) (done bool, _ error) {
	if done, err := c.await(ctx, s, b, true, report); !done || err != nil {
		return false, err
	}
	refused := c.refusals(ctx, s, b)
	if refused != nil && !errors.Is(refused, ErrRefused) {
		return false, refused
	}
	report("deleting the requests", 0, 0)
	return true, cmp.Or(control.Retire(ctx, c.kafka, s.App, b), refused)
}

// CancelPlan is what [Client.Cancel] will do. It is for showing: changing it has no effect.
type CancelPlan struct {
	ID string `json:"id"`
	// Requests counts the puts, deletes and letters that have yet to have their effects.
	Requests int64 `json:"requests"`

	s stored
}

// PlanCancel finds the changes of state that an application has yet to carry out, and changes nothing.
func (c *Client) PlanCancel(ctx context.Context, id string) (*CancelPlan, error) {
	s, err := c.load(ctx, id)
	if err != nil {
		return nil, err
	}
	p := &CancelPlan{ID: id, s: s}
	p.Requests, err = c.pendingRequests(ctx, s)
	return p, err
}

func (c *Client) pendingRequests(ctx context.Context, s stored) (n int64, _ error) {
	batches, err := s.log.Batches()
	if len(batches) == 0 {
		return 0, err
	}
	_, board, err := (&waiter{Client: c, stored: s}).board(ctx)
	for _, b := range batches {
		for _, r := range b.Ranges {
			n += max(r.To-max(r.From, board.Mark(r.Input()).Requests), 0)
		}
	}
	return n, err
}

// Cancel takes back the puts, deletes, erases and redrives that have yet to have their effects, such as one at which
// the application stops. The letters of a redrive stay in their topic, and are not put back again. progress may be nil.
func (c *Client) Cancel(ctx context.Context, plan *CancelPlan, progress func(Progress)) error {
	report := reporter(progress)
	return c.steer(ctx, plan.s, report, func(ctx context.Context, s stored) error {
		batches, err := s.log.Batches()
		for _, b := range batches {
			if report("deleting the requests", 0, 0); err == nil {
				err = control.Retire(ctx, c.kafka, s.App, b)
			}
		}
		return err
	})
}
