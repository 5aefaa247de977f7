package instance

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kappa/kappa/internal/assign"
	"github.com/kappa/kappa/internal/changelog"
	"github.com/kappa/kappa/internal/group"
	"github.com/kappa/kappa/internal/plan"
	"github.com/kappa/kappa/internal/txn"
	"github.com/kappa/kappa/internal/wire"
	"github.com/kappa/kappa/internal/worker"
)

// rosterHolders is how many members learn of all the others, and so can abort a
// dead one's transactions. If none of them survives, the timeout does it.
const rosterHolders = 5

// membership implements group.Handler: it speaks for the workers in the group, and
// shares the instance's tasks among them.
type membership struct {
	env     *worker.Env
	workers []*worker.Worker
	member  *group.Member
	// departures is signalled when departed grows.
	departures chan struct{}

	mu    sync.Mutex
	lease *group.Lease
	// claimed is what the leader last heard that this instance holds.
	claimed []plan.TaskID
	// owner is the worker of each assigned task.
	owner  map[plan.TaskID]int
	roster map[string]int
	// departed is the transactional ids still to be fenced.
	departed []string
}

func newMembership(env *worker.Env, workers []*worker.Worker) *membership {
	return &membership{env: env, workers: workers, departures: make(chan struct{}, 1)}
}

func (m *membership) claims() []plan.TaskID {
	if m.lease == nil {
		return nil
	}
	var claims []plan.TaskID
	for _, w := range m.workers {
		claims = append(claims, w.Claims(m.lease)...)
	}
	slices.SortFunc(claims, plan.TaskID.Compare)
	return slices.Compact(claims)
}

func (m *membership) Subscribe() []byte {
	stored := m.stored()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.claimed = m.claims()
	return assign.Encode(assign.Subscription{Workers: len(m.workers), Claims: assign.Group(m.claimed), Stored: assign.Group(stored)})
}

// stored returns the tasks that this instance has local state of. It is only a hint.
func (m *membership) stored() []plan.TaskID {
	p := m.env.Plan
	if !slices.ContainsFunc(p.Subs, func(sub *plan.Sub) bool { return len(sub.Stores) > 0 }) {
		return nil
	}
	names, err := m.env.Restorer.Database.Names()
	if err != nil {
		m.env.Logger.Warn("cannot list local state", "cause", err)
	}
	slices.Sort(names)
	var stored []plan.TaskID
	for sub, id := range p.Tasks() {
		if slices.ContainsFunc(p.Changelogs(sub, id.Partition), func(part wire.Partition) bool {
			_, found := slices.BinarySearch(names, changelog.ShardName(part))
			return found
		}) {
			stored = append(stored, id)
		}
	}
	return stored
}

func (m *membership) sizes() map[string]int32 {
	sizes := map[string]int32{}
	for _, sub := range m.env.Plan.Subs {
		sizes[sub.ID] = sub.Tasks
	}
	return sizes
}

func (m *membership) Assign(_ context.Context, _ int32, subscriptions []group.Subscription) (map[string]group.Assignment, error) {
	slices.SortFunc(subscriptions, func(a, b group.Subscription) int { return cmp.Compare(a.InstanceID, b.InstanceID) })
	members := make([]assign.Member, len(subscriptions))
	roster := map[string]int{}
	for i, s := range subscriptions {
		body, err := assign.Decode[assign.Subscription](s.Data)
		if err != nil {
			return nil, fmt.Errorf("member %s: %w", s.MemberID, err)
		}
		members[i] = assign.Member{ID: s.InstanceID, Workers: max(body.Workers, 1), Stored: body.Stored.List()}
		if !s.Stale {
			members[i].Claims = body.Claims.List()
		}
		roster[s.InstanceID] = body.Workers
	}
	p := m.env.Plan
	var all []plan.TaskID
	for _, id := range p.Tasks() {
		all = append(all, id)
	}
	assignments := map[string]group.Assignment{}
	for i, tasks := range assign.Assign(all, members) {
		body := assign.Assignment{Tasks: assign.Group(tasks), Sizes: m.sizes()}
		if i < rosterHolders {
			body.Roster = roster
		}
		a := group.Assignment{Data: assign.Encode(body)}
		for _, id := range tasks {
			for _, part := range p.Inputs(p.Sub(id.Sub), id.Partition) {
				a.Partitions = append(a.Partitions, part)
			}
		}
		assignments[subscriptions[i].MemberID] = a
	}
	return assignments, nil
}

func (m *membership) Assigned(generation int32, data []byte, lease *group.Lease) error {
	var a assign.Assignment
	if len(data) > 0 {
		var err error
		if a, err = assign.Decode[assign.Assignment](data); err != nil {
			return err
		}
	}
	tasks := a.Tasks.List()
	// During a deployment the leader may run another topology. Tasks that mean
	// something else here are left alone; they wait for a leader that agrees.
	if ours := m.sizes(); len(data) > 0 && !maps.Equal(a.Sizes, ours) {
		m.env.Logger.Warn("the group's leader has another topology or other partition counts; some tasks stay unowned until every instance agrees",
			"ours", ours, "leader", a.Sizes)
		tasks = slices.DeleteFunc(tasks, func(id plan.TaskID) bool { return a.Sizes[id.Sub] != ours[id.Sub] })
	}
	m.env.Logger.Info("assigned tasks", "generation", generation, "tasks", len(tasks))

	m.mu.Lock()
	defer m.mu.Unlock()
	m.lease = lease
	for i, mine := range m.share(tasks) {
		m.workers[i].Assign(lease, mine)
	}
	m.noteRoster(a.Roster)
	m.rejoinIfReleased()
	return nil
}

// share returns each worker's tasks. A task keeps its worker unless that leaves the
// workers uneven, as a move empties its cache.
func (m *membership) share(tasks []plan.TaskID) [][]plan.TaskID {
	members := make([]assign.Member, len(m.workers))
	for i := range members {
		members[i] = assign.Member{ID: fmt.Sprintf("%06d", i), Workers: 1}
	}
	for _, id := range tasks {
		if i, ok := m.owner[id]; ok {
			members[i].Claims = append(members[i].Claims, id)
		}
	}
	// The second round places what the first took away. The gate orders the handover.
	for i, kept := range assign.Assign(tasks, members) {
		members[i].Claims = kept
	}
	shares := assign.Assign(tasks, members)
	m.owner = map[plan.TaskID]int{}
	for i, share := range shares {
		for _, id := range share {
			m.owner[id] = i
		}
	}
	return shares
}

func (m *membership) Lost() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lease, m.claimed = nil, nil
}

// released is called when a worker has let go of tasks.
func (m *membership) released() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rejoinIfReleased()
}

// rejoinIfReleased asks for the second round of a handover, once every task that
// was taken from this instance has been committed and closed.
func (m *membership) rejoinIfReleased() {
	taken := slices.ContainsFunc(m.claimed, func(id plan.TaskID) bool {
		_, kept := m.owner[id]
		return !kept
	})
	if taken && len(m.claims()) == len(m.owner) {
		m.claimed = nil
		m.member.Rejoin()
	}
}

func (m *membership) noteRoster(roster map[string]int) {
	if roster != nil {
		for instance, workers := range m.roster {
			for i := roster[instance]; i < workers; i++ {
				m.departed = append(m.departed, transactionalID(m.env.Plan.App, instance, i))
			}
		}
	}
	m.roster = roster
	select {
	case m.departures <- struct{}{}:
	default:
	}
}

// fenceDeparted aborts the open transactions of members that have left. Each blocks
// every reader of its partitions, the restore of its own tasks among them.
func (m *membership) fenceDeparted(ctx context.Context) error {
	for {
		select {
		case <-m.departures:
		case <-ctx.Done():
			return nil
		}
		m.mu.Lock()
		ids := m.departed
		m.departed = nil
		m.mu.Unlock()
		for _, id := range ids {
			if err := txn.Fence(ctx, m.env.Client, id); err != nil && ctx.Err() == nil {
				m.env.Logger.Warn("cannot abort a departed worker's transaction, which will time out instead", "id", id, "cause", err)
			}
		}
	}
}
