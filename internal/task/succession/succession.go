// Package succession decides whether a topology may go on from what an earlier one has committed. It may if its stores
// and output tables end as a fresh run would leave them, perhaps after a backfill, or if the user has accepted that
// they do not. Start with [Decide]. The package is pure.
package succession

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/task/progress"
)

// ErrIncompatible says that the topology would misread or abandon what an earlier one stored.
var ErrIncompatible = errors.New("the topology does not fit the application's state")

// Cluster is what has to be known besides the two topologies.
type Cluster interface {
	// Undrained reports whether a repartition or forward topic has unread records, or may yet get some.
	Undrained(manifest.Internal) (bool, error)
	// Alone reports that no other instance was running when the board was read. One that was may have read on since.
	Alone() bool
	// Empty reports that a changelog has no records.
	Empty(topic string) (bool, error)
	// Lost names a partition of one of the user's topics that no longer has all its history, or returns "".
	Lost(topic string) (string, error)
	// WasAltered reports that a store, by its durable name, is not what its history alone would make it.
	WasAltered(store string) bool
}

// Verdict is what a deployment has to do.
type Verdict struct {
	// Backfill is nil if nothing is missing. It lacks its ID, unless the earlier topology began it.
	Backfill *manifest.Backfill
	// Held says that steps which have run wait for it too, so that it has to end where they are.
	Held bool
	// Altered has the stores that will not be what their history would make them.
	Altered []string
	// Dropped has the stores that the topology no longer has.
	Dropped []string
}

type decision struct {
	Verdict
	Cluster
	plan         *plan.Plan
	now, earlier *manifest.Manifest
	board        progress.Board
	refusals     []string
}

// Decide takes a plan that has been sized and its description. earlier.Backfill is nil if that is over. The board has
// the inputs of both. It leaves the plan muted as the verdict needs, and its errors wrap [ErrIncompatible] or are the cluster's.
func Decide(p *plan.Plan, now, earlier *manifest.Manifest, board progress.Board, c Cluster) (Verdict, error) {
	d := &decision{Cluster: c, plan: p, now: now, earlier: earlier, board: board}
	p.Mute(nil, nil)
	same := now.Signature == earlier.Signature && earlier.Detailed
	if len(board) == 0 && (c.Alone() || same && earlier.Backfill == nil) {
		// As after a reset, anything goes.
		return d.Verdict, nil
	}
	steps := []func() error{d.checkTopics}
	switch {
	case same:
		steps = append(steps, d.goOn)
	case !d.neverRan():
		steps = append(steps, d.checkUnfinished, d.checkStores, d.checkResults, d.planBackfill)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return Verdict{}, err
		}
		if len(d.refusals) > 0 {
			return Verdict{}, fmt.Errorf("%w: %s", ErrIncompatible, strings.Join(slices.Compact(d.refusals), ". Also, "))
		}
	}
	return d.Verdict, nil
}

func (d *decision) refuse(format string, args ...any) {
	d.refusals = append(d.refusals, fmt.Sprintf(format, args...))
}

// recompute is the way on that is always there.
func (d *decision) recompute() string {
	return fmt.Sprintf("undo the change; or recompute all state, beside this application with Config.Version or in place after `kappa reset %s --to earliest`", d.now.App)
}

// neverRan reports that this topology made every commit, so that the earlier one was only deployed.
func (d *decision) neverRan() bool {
	for _, m := range d.board {
		if m.Topology != d.now.Signature || m.Topology == 0 {
			return false
		}
	}
	return len(d.board) > 0
}

// goOn takes over the earlier topology's backfill.
func (d *decision) goOn() error {
	if b := d.earlier.Backfill; b != nil {
		d.Backfill = new(*b)
		d.Backfill.Partial = b.Partial || slices.ContainsFunc(b.Names(), d.accepts)
		d.plan.Mute(b.Stores, b.Outputs)
	}
	return nil
}

// checkUnfinished lets a backfill be given up, but not changed.
func (d *decision) checkUnfinished() error {
	b := d.earlier.Backfill
	if b == nil {
		return nil
	}
	if slices.ContainsFunc(d.plan.Graph.Nodes, func(n *plan.Node) bool {
		return slices.Contains(b.Outputs, n.Sink) || slices.ContainsFunc(n.Stores, func(s *storespec.Spec) bool { return slices.Contains(b.Stores, s.Name) })
	}) {
		d.refuse("the backfill of %q has not ended. Wait for it with `kappa wait %s`; or give it up, by deploying a topology without those or with new names for them", b.Names(), d.now.App)
	}
	return nil
}

// accepts reports whether the topology has a reason for a change of a store or an output that no deployment has used.
func (d *decision) accepts(name string) bool {
	reason, _, given := plan.Lookup(d.now.Accepted, name)
	used, _, ok := plan.Lookup(d.earlier.Accepted, name)
	return given && (!ok || used != reason)
}

// accept returns the call that would make [decision.accepts] true.
func (d *decision) accept(name string) string {
	if _, _, used := plan.Lookup(d.now.Accepted, name); used {
		return fmt.Sprintf("give Topology.Accept(%q, ...) a new reason, since an earlier deployment has used this one", name)
	}
	return fmt.Sprintf("call Topology.Accept(%q, reason)", name)
}
