// Package rescale works out what a stopped application would have stored had it run with another number of
// tasks: its changelogs' rows, the unread records of its repartition and forward topics, and its marks. It needs
// only the topology's description, and does no I/O of its own. Start with [New].
//
// The old tasks need not have come equally far. Each new one takes the lowest of their times, which is
// true of all its keys, and what some had done beyond that is noted with the rows concerned.
package rescale

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/graph/storespec"
	"github.com/kappa/kappa/internal/task/progress"
	"github.com/kappa/kappa/partitioner"
)

var (
	// ErrUnplaced says that some rows cannot be given a task unless the user says how.
	ErrUnplaced = errors.New("cannot place a store's rows")
	// ErrUnsettled says that the application stopped in the midst of something that cannot be moved.
	ErrUnsettled = errors.New("the application stopped at a point where it cannot be rescaled")
)

func unsettled(format string, args ...any) error {
	return fmt.Errorf("%w: %s; start it, run `kappa wait`, and stop it again", ErrUnsettled, fmt.Sprintf(format, args...))
}

// Options says what to make of an application.
type Options struct {
	Tasks int32
	// Recorded has the hash that is known to place each store's rows, and Hashes the new one of any placement that changes it.
	Recorded, Hashes map[string]string
	// Partitioners has the user's own.
	Partitioners []partitioner.Partitioner
	// ByKey and Drop name processors' stores whose rows are to go to their keys' tasks, and to be left behind.
	ByKey, Drop []string
	// KeepNewest keeps, of a key's rows in several tasks, the one with the latest time.
	KeepNewest bool
}

// Rescale is one change of an application's tasks.
type Rescale struct {
	// To describes the application afterwards.
	From, To *manifest.Manifest
	// Topics are those of To that have to be written anew, in the order in which [Rescale.Copy] does that.
	Topics []manifest.Internal

	opts  Options
	board progress.Board
	// rewritten has the sub-topologies whose topics those are.
	rewritten map[string]bool
	// lineage begins those of the new tasks.
	lineage uint64
}

// New plans a rescale from the committed marks. lineage is a random number.
func New(from *manifest.Manifest, board progress.Board, opts Options, lineage uint64) (*Rescale, error) {
	to, err := manifest.Decode(from.Encode())
	if err != nil {
		return nil, err
	}
	r := &Rescale{From: from, To: to, opts: opts, board: board, rewritten: map[string]bool{}, lineage: lineage}
	for _, name := range slices.Concat(opts.ByKey, opts.Drop) {
		if t, ok := storeOf(from, name); !ok || !t.OwnKeys {
			return nil, fmt.Errorf("the application has no store %q whose keys are a processor's own; the plan lists those that it has", name)
		}
	}
	for i := range to.Subs {
		r.resize(&to.Subs[i])
	}
	r.findRewritten()
	for _, t := range to.Internal {
		if !t.Retired && r.rewritten[t.Sub] {
			r.Topics = append(r.Topics, t)
		}
	}
	// A table's rows come before the entries that may replace those which they imply.
	slices.SortStableFunc(r.Topics, func(a, b manifest.Internal) int { return cmp.Compare(rank(a), rank(b)) })
	return r, r.check()
}

func rank(t manifest.Internal) int {
	if t.Store == storespec.PartitionsKind {
		return 1
	}
	return 0
}

// resize gives a sub-topology and its topics their new counts and hashes.
func (r *Rescale) resize(sub *manifest.Sub) {
	stateful := slices.ContainsFunc(r.To.Internal, func(t manifest.Internal) bool { return t.Sub == sub.ID && t.Store != "" && !t.Retired })
	if sub.Fixed == "" {
		sub.Tasks = 0
		for i := range sub.Inputs {
			in := &sub.Inputs[i]
			if in.Repartition && !in.Stated {
				in.Partitions = r.opts.Tasks
			}
			sub.Tasks = max(sub.Tasks, in.Partitions)
		}
		if stateful {
			sub.Tasks = r.opts.Tasks
		}
	}
	for i := range r.To.Internal {
		t := &r.To.Internal[i]
		if t.Sub != sub.ID || t.Retired {
			continue
		}
		t.Partitions, t.Hash = sub.Tasks, cmp.Or(r.opts.Hashes[t.Placement], t.Hash)
		if at := slices.IndexFunc(sub.Inputs, func(in manifest.Input) bool { return in.Topic == t.Topic }); at >= 0 {
			t.Partitions = sub.Inputs[at].Partitions
		}
	}
}

// findRewritten notes the sub-topologies whose keys move, and those whose rows name tasks of such a one.
func (r *Rescale) findRewritten() {
	for i, t := range r.To.Internal {
		if was := r.From.Internal[i]; !t.Retired && (t.Partitions != was.Partitions || t.Hash != was.Hash || !r.placed(was)) {
			r.rewritten[t.Sub] = true
		}
	}
	for again := true; again; {
		again = false
		for _, t := range r.To.Internal {
			if other, ok := r.partner(t); ok && !t.Retired && r.rewritten[other.Sub] && !r.rewritten[t.Sub] {
				r.rewritten[t.Sub], again = true, true
			}
		}
	}
}

// placed reports that a topic's keys are known to be where its hash puts them.
func (r *Rescale) placed(t manifest.Internal) bool {
	return t.Store == "" || t.Hash == "" || r.opts.Recorded[t.Name] == t.Hash
}

func storeOf(m *manifest.Manifest, name string) (manifest.Internal, bool) {
	if i := slices.IndexFunc(m.Internal, func(t manifest.Internal) bool { return t.Name == name && t.Store != "" && !t.Retired }); i >= 0 {
		return m.Internal[i], true
	}
	return manifest.Internal{}, false
}

// partner returns the store whose tasks a topic's records name: a foreign-key join's left rows, or a top-K's first stage.
func (r *Rescale) partner(t manifest.Internal) (manifest.Internal, bool) {
	find := func(suffix, other string, layout rowkey.Layout) (manifest.Internal, bool) {
		name, cut := strings.CutSuffix(t.Name, suffix)
		s, ok := storeOf(r.To, name+other)
		return s, cut && ok && s.Layout == layout
	}
	switch carrier := t.Store == "" && !t.Forward; {
	case t.Layout == rowkey.Referred:
		return find("-right", "-left", rowkey.Referrers)
	case carrier && t.Hash == plan.ToTask.Name():
		return find("-answers", "-left", rowkey.Referrers)
	case carrier && strings.HasSuffix(t.Name, "-requests"):
		return find("-requests", "-left", rowkey.Referrers)
	case carrier || t.Layout == rowkey.Ranking:
		return find("", "-local", rowkey.TaskRanking)
	}
	return manifest.Internal{}, false
}

// check refuses what the description and the marks alone show to be impossible.
func (r *Rescale) check() error {
	for _, t := range r.Topics {
		if _, known := r.hash(t); !known && t.Hash != "" {
			return fmt.Errorf("%w: the keys of %s are placed by the topology's own partitioner %q; call admin.Client.PlanRescale with it in RescaleOptions.Partitioners", ErrUnplaced, t, t.Hash)
		}
		if t.Store != "" && t.Layout == "" {
			return fmt.Errorf("the description of %s is that of an earlier kappa; start the application once with this one", t)
		}
	}
	return r.checkMarks()
}

func (r *Rescale) hash(t manifest.Internal) (partitioner.Partitioner, bool) {
	return flow.HashNamed(t.Hash, append(slices.Clip(r.opts.Partitioners), plan.ToTask)...)
}

// router gives the keys of one of the new topics their partitions.
type router struct {
	manifest.Internal
	placement flow.Placement
}

func (r *Rescale) router(t manifest.Internal) router {
	hash, _ := r.hash(t) // check has found it
	return router{t, flow.NewPlacement(hash, nil)}
}

// ofRow takes the key of a row or of a record.
func (r *router) ofRow(key []byte) (int32, error) {
	hashed, ok := r.HashedKey(key)
	if !ok {
		return 0, r.damaged(key)
	}
	return r.placement.Partition(hashed, r.Partitions)
}

// ofKey takes the user's key.
func (r *router) ofKey(key []byte) (int32, error) {
	if len(key) < r.Suffix {
		return 0, r.damaged(key)
	}
	return r.placement.Partition(key[:len(key)-r.Suffix], r.Partitions)
}

func (r *router) damaged(key []byte) error {
	return fmt.Errorf("%s has a record that it does not write, with the key %.64q; only the application may write to %s", r.Internal, key, r.Topic)
}

// Placement returns the hash of each store that is rewritten.
func (r *Rescale) Placement() map[string]string {
	hashes := map[string]string{}
	for _, t := range r.Topics {
		if t.Store != "" && t.Hash != "" {
			hashes[t.Name] = t.Hash
		}
	}
	return hashes
}
