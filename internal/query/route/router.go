// Package route answers a query from wherever its partitions are. Start with [Router.Read].
//
// The instance that gets a query reads the partitions that it runs, and asks the others' owners for
// theirs. That request, for parts, is answered from local state alone, so a query cannot go round in a
// loop however wrong the rosters are. Each answer says which partitions it covers. The rest are asked
// for again, with a fresh roster, until the caller's patience ends.
package route

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/query/entries"
	"github.com/kappa/kappa/internal/runtime/instance"
	"github.com/kappa/kappa/internal/runtime/roster"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/state/global"
	"github.com/kappa/kappa/internal/state/local"
)

// Router is one instance's way to all its application's state. It is safe for concurrent use.
type Router struct {
	instance *instance.Instance
	app      string
	stores   []*Store
	caller   *Caller
	roster   roster.Cache
}

// New returns the router of an instance, which need not have started.
func New(in *instance.Instance, caller *Caller) *Router {
	r := &Router{instance: in, app: in.Plan().App, stores: catalog(in.Plan()), caller: caller}
	r.roster.Read = func(ctx context.Context) (roster.Roster, error) {
		live, err := r.live()
		if err != nil {
			return roster.Roster{}, err
		}
		return roster.Read(ctx, live.Client, r.app)
	}
	return r
}

func (r *Router) live() (instance.Live, error) {
	live, ok := r.instance.Live()
	switch {
	case r.instance.Phase() == instance.Ended:
		return live, hopeless{fmt.Errorf("%w: this instance has stopped", ErrNotReady)}
	case !ok:
		return live, fmt.Errorf("%w: this instance has not started its workers", ErrNotReady)
	}
	return live, nil
}

// liveFor is [Router.live] for a store, which is not ready while it is being filled.
func (r *Router) liveFor(s *Store) (instance.Live, error) {
	live, err := r.live()
	if err == nil && live.Manifest.Backfill != nil && slices.Contains(live.Manifest.Backfill.Stores, s.stored) {
		err = fmt.Errorf("%w: %q is being filled from its history", ErrNotReady, s.stored)
	}
	return live, err
}

// globalRows is a global table as a replica.
type globalRows struct{ *global.Table }

func (g globalRows) View(read func(state.Source) error) error { return read(g.Table) }

func changelogOf(live instance.Live, s *Store) manifest.Internal {
	t, _ := live.Manifest.Find(s.Changelog)
	return t
}

// Answer is a page of a whole store.
type Answer struct {
	Rows []entries.Row
	// Next is the cursor of the next page, or empty.
	Next  string
	Stale bool
}

// Read answers a request, or starts its last attempt once patience has passed.
func (r *Router) Read(ctx context.Context, request Request, patience time.Duration) (Answer, error) {
	s, err := r.Store(request.Store)
	if err != nil {
		return Answer{}, err
	}
	q, err := request.query(s)
	if err != nil {
		return Answer{}, err
	}
	g := &gathering{Router: r, request: request, store: s, query: q}
	if err := Retry(ctx, patience, func() error {
		err := g.round(ctx)
		if err == nil && g.guessedWrong() {
			g.request.Everywhere, g.count = true, 0
			err = g.round(ctx)
		}
		return err
	}); err != nil {
		return Answer{}, err
	}
	return Answer{Rows: g.got.Rows, Next: request.cursor(s, g.got.Reached), Stale: g.got.Stale}, nil
}

// Parts is what some partitions have for a query.
type Parts struct {
	entries.Page
	// Partitions are those that it covers.
	Partitions []int32 `json:"partitions"`
	Stale      bool    `json:"stale"`
	// Trouble says why a partition that is here could not be read.
	Trouble string `json:"trouble,omitempty"`
}

func (p *Parts) add(q *entries.Query, more Parts) {
	p.Page, p.Partitions, p.Stale = q.Merge(p.Page, more.Page), append(p.Partitions, more.Partitions...), p.Stale || more.Stale
}

// readHere reads those of the partitions that are here.
func readHere(live instance.Live, s *Store, q *entries.Query, partitions []int32, stale bool) (got Parts) {
	for _, p := range partitions {
		live.State.Read(plan.TaskID{Sub: s.sub, Partition: p}, func(t *local.Copy) {
			if !stale && !t.Fresh() {
				return
			}
			page, err := q.Read(s.Entries, t.Replicas[s.index], p)
			// A lease that holds after the read held throughout it.
			switch fresh := t.Fresh(); {
			case err != nil:
				got.Trouble = err.Error()
			case fresh || stale:
				got.add(q, Parts{Page: page, Partitions: []int32{p}, Stale: !fresh})
			}
		})
	}
	return got
}

// partsParams returns the request that [Router.Parts] answers.
func (r *Router) partsParams(s *Store, request Request, partitions []int32, count int32) url.Values {
	params := request.Params()
	if order := request.order(s); order != "" {
		params.Set("order", order)
	}
	if versions := versionsOf(s); versions != "" {
		params.Set("versions", versions)
	}
	params.Set("app", r.app)
	params.Set("of", strconv.Itoa(int(count)))
	for _, p := range partitions {
		params.Add("partition", strconv.Itoa(int(p)))
	}
	return params
}

// versionsOf is empty unless the values' type has been migrated.
func versionsOf(s *Store) string {
	if s.Entries.Versions < 2 {
		return ""
	}
	return strconv.Itoa(s.Entries.Versions)
}

// Parts answers another instance from local state. It takes params over.
func (r *Router) Parts(s *Store, params url.Values) (Parts, error) {
	if s.Global {
		return Parts{}, Bad("a global table has no parts")
	}
	live, err := r.liveFor(s)
	if err != nil {
		return Parts{}, err
	}
	count := changelogOf(live, s).Partitions
	// An address can pass to another application.
	if params.Get("app") != r.app || params.Get("of") != strconv.Itoa(int(count)) {
		return Parts{}, fmt.Errorf("%w: this instance is of application %s, and its store has %d partitions", ErrNotReady, r.app, count)
	}
	var partitions []int32
	for _, text := range params["partition"] {
		p, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return Parts{}, Bad("a partition is not a number")
		}
		partitions = append(partitions, int32(p))
	}
	slices.Sort(partitions)
	if params.Get("versions") != versionsOf(s) {
		return Parts{}, fmt.Errorf("%w: the instances have different types for the values of %q; finish their upgrade", ErrNotReady, s.Name)
	}
	order := params.Get("order")
	for _, name := range []string{"app", "of", "partition", "order", "versions"} {
		params.Del(name)
	}
	request, err := Parse(s.Name, params, Base64)
	if err != nil {
		return Parts{}, err
	}
	if order != request.order(s) {
		return Parts{}, fmt.Errorf("%w: the instances put the keys of %q in different orders; finish their upgrade", ErrNotReady, s.Name)
	}
	q, err := request.query(s)
	if err != nil {
		return Parts{}, err
	}
	return readHere(live, s, q, slices.Compact(partitions), request.Stale), nil
}
