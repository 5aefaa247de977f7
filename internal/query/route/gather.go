package route

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/query/entries"
	"github.com/kappa/kappa/internal/runtime/instance"
	"github.com/kappa/kappa/internal/runtime/roster"
)

const (
	// rosterAge is how old a roster may be while its owners keep answering.
	rosterAge = 30 * time.Second
	// askTimeout is how long an instance has to answer, and hastyTimeout how long an owner has if
	// there is a standby to turn to.
	askTimeout   = 5 * time.Second
	hastyTimeout = time.Second
)

// gathering collects one page from the partitions that it needs.
type gathering struct {
	*Router
	request Request
	store   *Store
	query   *entries.Query

	// count is the store's partitions, and 0 before the first round.
	count   int32
	missing []int32
	got     Parts

	// The rest is for one round.
	here instance.Live
	// asked has the attempts made, and causes what became of the last for each partition.
	asked  map[attempt]bool
	causes map[int32]error
}

type attempt struct {
	instance  string
	partition int32
	stale     bool
}

// round tries each place once that may have a missing partition: here, the owners by the roster in
// hand, those by a new roster, and then the standbys.
func (g *gathering) round(ctx context.Context) (err error) {
	if g.here, err = g.liveFor(g.store); err != nil {
		return err
	}
	if g.store.Global {
		g.got.Page, err = g.query.Read(g.store.Entries, globalRows{g.here.Globals[g.store.Changelog]}, 0)
		return err
	}
	if t := changelogOf(g.here, g.store); t.Partitions != g.count {
		if g.missing, err = g.store.partitions(&g.request, t); err != nil {
			return err
		}
		g.count, g.got = t.Partitions, Parts{}
	}
	g.asked, g.causes = map[attempt]bool{}, map[int32]error{}
	g.readHere(false)
	var members roster.Roster
	var rosterErr error
	for _, age := range []time.Duration{rosterAge, 0} {
		if len(g.missing) > 0 {
			members, rosterErr = g.roster.Get(ctx, age)
			g.ask(ctx, members, false)
		}
	}
	if g.request.Stale {
		g.readHere(true)
		g.ask(ctx, members, true)
	}
	if len(g.missing) == 0 {
		return nil
	}
	return g.failure(members, rosterErr)
}

// guessedWrong reports that a key was not in the one partition asked, and may be in another.
func (g *gathering) guessedWrong() bool {
	t := changelogOf(g.here, g.store)
	return t.OwnKeys && !t.OtherSerde && g.request.Key != nil && !g.request.Everywhere && len(g.got.Rows) == 0
}

func (g *gathering) readHere(stale bool) {
	g.take(g.missing, readHere(g.here, g.store, g.query, g.missing, stale), nil)
}

// take notes the outcome of asking for some partitions.
func (g *gathering) take(asked []int32, got Parts, err error) {
	if err == nil && got.Trouble != "" {
		err = errors.New(got.Trouble)
	}
	if err != nil {
		for _, p := range asked {
			g.causes[p] = err
		}
	}
	g.got.add(g.query, got)
	g.missing = slices.DeleteFunc(g.missing, func(p int32) bool { return slices.Contains(got.Partitions, p) })
}

func (g *gathering) task(partition int32) plan.TaskID {
	return plan.TaskID{Sub: g.store.sub, Partition: partition}
}

// holders returns the other instances that run a partition's task or, with standby, follow it.
func (g *gathering) holders(members roster.Roster, partition int32, standby bool) (found []*roster.Member) {
	for i := range members.Members {
		m := &members.Members[i]
		tasks := m.Run
		if standby {
			tasks = m.Follow
		}
		if m.Instance != g.here.ID && slices.Contains(tasks, g.task(partition)) {
			found = append(found, m)
		}
	}
	return found
}

// next returns whom to ask for a partition, or nil.
func (g *gathering) next(members roster.Roster, partition int32, stale bool) *roster.Member {
	candidates := g.holders(members, partition, stale)
	if !stale && !members.Stable() {
		// The roster is from before the rebalance, and a task moves to one that followed it.
		candidates = append(candidates, g.holders(members, partition, true)...)
	}
	for _, m := range candidates {
		if a := (attempt{m.Instance, partition, stale}); m.Address != "" && !g.asked[a] {
			g.asked[a] = true
			return m
		}
	}
	return nil
}

// ask sends each instance one request for all its partitions, and goes on to the next for those it lacks.
func (g *gathering) ask(ctx context.Context, members roster.Roster, stale bool) {
	for ctx.Err() == nil {
		shares := map[*roster.Member][]int32{}
		for _, p := range g.missing {
			if m := g.next(members, p, stale); m != nil {
				shares[m] = append(shares[m], p)
			}
		}
		if len(shares) == 0 {
			return
		}
		var asking sync.WaitGroup
		var mu sync.Mutex
		for m, partitions := range shares {
			timeout := askTimeout
			if g.request.Stale && !stale && g.followed(members, partitions) {
				timeout = hastyTimeout
			}
			asking.Go(func() {
				got, err := g.askOne(ctx, m, partitions, stale, timeout)
				mu.Lock()
				defer mu.Unlock()
				g.take(partitions, got, err)
			})
		}
		asking.Wait()
	}
}

// followed reports whether each of the partitions has a standby.
func (g *gathering) followed(members roster.Roster, partitions []int32) bool {
	return !slices.ContainsFunc(partitions, func(p int32) bool {
		return !slices.ContainsFunc(members.Members, func(m roster.Member) bool { return slices.Contains(m.Follow, g.task(p)) })
	})
}

func (g *gathering) askOne(ctx context.Context, m *roster.Member, partitions []int32, stale bool, timeout time.Duration) (Parts, error) {
	address, err := ParseAddress(m.Address)
	if err != nil {
		return Parts{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request := g.request
	request.Stale = stale
	var got Parts
	if err := g.caller.Get(ctx, address, []string{g.store.Name, "parts"}, g.partsParams(g.store, request, partitions, g.count), &got); err != nil {
		return Parts{}, err
	}
	return got, nil
}

// failure says why a round has left partitions missing.
func (g *gathering) failure(members roster.Roster, rosterErr error) error {
	for _, p := range g.missing {
		if errors.Is(g.causes[p], errRefused) {
			return g.causes[p]
		}
	}
	p := g.missing[0]
	// Another instance's error goes in as text, since its kind is not this query's.
	notReady := func(why any) error {
		return fmt.Errorf("%w: partition %d of %q: %s", ErrNotReady, p, g.store.Name, trimKind(fmt.Sprint(why)))
	}
	switch owners := g.holders(members, p, false); {
	case members.Stable() && len(owners) > 0 && owners[0].Address == "":
		return hopeless{notReady("instance " + owners[0].Instance + " has it, and no address; set Config.Address on every instance, and mount query.Handler there")}
	case members.Stable() && len(owners) > 0 && slices.ContainsFunc(members.Members, func(m roster.Member) bool {
		return m.Instance != owners[0].Instance && m.Address == owners[0].Address
	}):
		return notReady("instance " + owners[0].Instance + " has it, and another has the same address; give each its own Config.Address")
	case g.causes[p] != nil:
		return notReady(g.causes[p])
	case rosterErr != nil:
		return notReady(rosterErr)
	case !members.Stable():
		return notReady("the instances are rebalancing, or their coordinator has not answered")
	default:
		return notReady("its task is being restored or handed over, or its owner is out of touch with the brokers")
	}
}
