package admin

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/base/retry"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/runtime/control"
	"github.com/kappa/kappa/internal/runtime/reset"
	"github.com/kappa/kappa/internal/task/progress"
)

// Polls begin quickly, for an application that is nearly there, and slow down.
var polling = retry.Policy{Least: 10 * time.Millisecond, Most: 500 * time.Millisecond}

var errRedeployed = errors.New("the topology has changed")

// Wait returns once all that the application's sources held at the call has taken effect: it has
// been committed, through every repartition, and the results can be read. Windows that this
// input closes have been emitted; those that only idleness will close are not waited for.
//
// It also waits for a backfill, and for puts, deletes and redrives. It does not wait for a source that is paused.
// A stopped application that is behind is waited for until ctx ends. progress may be nil.
func (c *Client) Wait(ctx context.Context, id string, progress func(Progress)) error {
	for {
		s, err := c.load(ctx, id)
		if err != nil {
			return err
		}
		if s.intent != nil {
			return reset.Unfinished(id, s.intent)
		}
		w := &waiter{c, s, reporter(progress)}
		if err := w.run(ctx); !errors.Is(err, errRedeployed) {
			return err
		}
	}
}

type waiter struct {
	*Client
	stored
	report reset.Report
}

func (w *waiter) run(ctx context.Context) error {
	if err := w.awaitChanges(ctx); err != nil {
		return err
	}
	if err := w.read(ctx, "reading the sources", w.Sources(), eventtime.Unknown); err != nil {
		return err
	}
	if err := w.readRepartitions(ctx); err != nil {
		return err
	}
	return w.readable(ctx)
}

// awaitChanges waits for the backfill and the requests that there are.
func (w *waiter) awaitChanges(ctx context.Context) error {
	return w.poll(ctx, func() (bool, error) {
		now, err := w.load(ctx, w.App)
		if err != nil {
			return false, err
		}
		if now.Backfill != nil {
			b, err := w.backfill(ctx, now)
			w.report("filling "+strings.Join(now.Backfill.Names(), ", "), b.Done, b.Total)
			return false, err
		}
		pending, err := w.pendingRequests(ctx, now)
		return pending == 0, err
	})
}

func (w *waiter) readRepartitions(ctx context.Context) error {
	// By the nodes and not the sub-topologies, which a foreign-key join links in a cycle.
	for _, n := range w.Nodes {
		sub := w.Subs[n.Sub]
		i := slices.IndexFunc(sub.Inputs, func(in manifest.Input) bool { return in.Repartition && in.Node() == n.Reads })
		if i < 0 {
			continue
		}
		in, watermark := sub.Inputs[i], eventtime.Unknown
		if in.Timed {
			_, board, err := w.board(ctx)
			if err != nil {
				return err
			}
			watermark = board.Written(w.Manifest, sub, in)
		}
		if err := w.read(ctx, "reading "+in.Topic, []string{in.Topic}, watermark); err != nil {
			return err
		}
	}
	return nil
}

func (w *waiter) board(ctx context.Context) (map[wire.Partition]wire.Offset, progress.Board, error) {
	offsets, err := w.kafka.GroupOffsets(ctx, w.App, false)
	if err != nil {
		return nil, nil, err
	}
	board, err := progress.NewBoard(offsets)
	return offsets, board, err
}

// read waits until each partition has been read to its present end, and its task has acted on
// the watermark.
func (w *waiter) read(ctx context.Context, step string, topics []string, watermark int64) error {
	left, _, err := w.positions(ctx, topics, nil)
	if err != nil {
		return err
	}
	var total int64
	// unread has an offset in each partition at which a record is known to be.
	unread := map[wire.Partition]int64{}
	return w.poll(ctx, func() (bool, error) {
		offsets, board, err := w.board(ctx)
		if err != nil {
			return false, err
		}
		var lag int64
		var still []Move
		for _, m := range left {
			p, mark := m.partition(), board.Mark(m.partition())
			next := max(offsets[p].Next, m.Start)
			// Markers and aborted records at the end need not be committed past.
			if at, known := unread[p]; (!known || at < next) && (m.End-next <= plainLag || !mark.Behind) {
				if unread[p], err = w.kafka.FirstRecord(ctx, p, next, m.End); err != nil {
					return false, err
				}
			}
			behind := m.End - max(next, unread[p])
			if mark.Pause == progress.Asked && w.pauses(p.Topic) {
				behind = 0
			}
			if lag += max(behind, 0); behind > 0 || mark.Busy || mark.Watermark < watermark {
				still = append(still, m)
			}
		}
		left, total = still, max(total, lag)
		w.report(step, total-lag, total)
		return len(left) == 0, nil
	})
}

// readable waits for the markers, which reach the outputs a moment after the offsets.
func (w *waiter) readable(ctx context.Context) error {
	w.report("waiting for the outputs", 0, 0)
	spans, parts, err := w.positions(ctx, w.OutputTopics(), nil)
	if err != nil {
		return err
	}
	return w.poll(ctx, func() (bool, error) {
		stable, err := w.kafka.StableOffsets(ctx, parts)
		return !slices.ContainsFunc(spans, func(s Move) bool { return stable[s.partition()] < s.End }), err
	})
}

// poll repeats done until it is true, or until what is waited for no longer holds.
func (w *waiter) poll(ctx context.Context, done func() (bool, error)) error {
	for began := time.Now(); ; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := polling.Wait(ctx, began); err != nil {
			return err
		}
		if time.Since(began) < 3*polling.Most {
			continue
		}
		log, err := control.ReadIfAny(ctx, w.kafka, w.App)
		if err != nil {
			return err
		}
		if log.Get(control.IntentKey) != nil || !bytes.Equal(log.Get(control.ManifestKey), w.stored.log.Get(control.ManifestKey)) {
			return errRedeployed
		}
	}
}
