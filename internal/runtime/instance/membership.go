package instance

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kappa/kappa/internal/base/wake"
	"github.com/kappa/kappa/internal/graph/plan"
	"github.com/kappa/kappa/internal/kafka/group"
	"github.com/kappa/kappa/internal/runtime/assign"
	"github.com/kappa/kappa/internal/runtime/standby"
	"github.com/kappa/kappa/internal/runtime/worker"
	"github.com/kappa/kappa/internal/state/local"
)

// membership implements group.Handler: it speaks for the workers and the keeper of
// standbys in the group, and passes on what the leader has decided.
type membership struct {
	cfg     *Config
	plan    *plan.Plan
	log     *slog.Logger
	state   *local.Owner
	workers []*worker.Worker
	keeper  *standby.Keeper
	fencer  *fencer
	member  *group.Member
	// admit is called before any task runs under a new lease. admitted is the last such lease.
	admit    func() error
	admitted *group.Lease
	shapes   map[string]uint32
	// changed is raised after each assignment and release.
	changed wake.Signal

	mu    sync.Mutex
	lease *group.Lease
	// claimed is what the leader last heard that this instance holds.
	claimed []plan.TaskID
	// stragglers asks for another round, if one has been put off since then.
	stragglers *time.Timer
	// owner is the worker of each assigned task.
	owner   map[plan.TaskID]int
	leaving bool
	// told says that the last subscription said so.
	told bool
	view groupView
}

// groupView is how the instance stands in its group.
type groupView struct {
	// members is the group's size, and othersStay says that somebody else can take tasks.
	members    int
	othersStay bool
	// outside is since when the instance has had no lease, and joining since when it has
	// waited for an assignment. differs is since when the leader has had another topology.
	// Each is zero if that is not so.
	outside, joining, differs time.Time
}

func (m *membership) standing() groupView {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.view
}

// owns reports whether some tasks are all assigned to this instance.
func (m *membership) owns(tasks []plan.TaskID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !slices.ContainsFunc(tasks, func(id plan.TaskID) bool { _, ok := m.owner[id]; return !ok })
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
	var following, caughtUp []plan.TaskID
	for _, s := range m.keeper.Status() {
		if following = append(following, s.ID); s.CaughtUp {
			caughtUp = append(caughtUp, s.ID)
		}
	}
	// It is only a hint.
	stored, err := m.state.Stored()
	if err != nil {
		m.log.Warn("cannot list local state", "cause", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.view.joining.IsZero() {
		m.view.joining = time.Now()
	}
	m.claimed, m.told = m.claims(), m.leaving
	if m.stragglers != nil {
		m.stragglers.Stop()
		m.stragglers = nil
	}
	return assign.Encode(assign.Subscription{
		Workers: len(m.workers), Leaving: m.leaving, Address: m.cfg.Address, Zone: m.cfg.Kafka.Rack, Shapes: m.shapes, Claims: assign.Group(m.claimed),
		Stored: assign.Group(stored), Following: assign.Group(following), CaughtUp: assign.Group(caughtUp),
	})
}

func (m *membership) Assigned(generation int32, data []byte, lease *group.Lease) error {
	if lease != m.admitted {
		if err := m.admit(); err != nil {
			return err
		}
		m.admitted = lease
	}
	a := assign.Assignment{Shapes: m.shapes}
	if len(data) > 0 {
		var err error
		if a, err = assign.Decode[assign.Assignment](data); err != nil {
			return err
		}
	}
	ours := func(tasks assign.Tasks) []plan.TaskID {
		return slices.DeleteFunc(tasks.List(), func(id plan.TaskID) bool {
			shape, ok := m.shapes[id.Sub]
			return !ok || shape != a.Shapes[id.Sub]
		})
	}
	run, follow, awaited := ours(a.Run), ours(a.Follow), ours(a.Awaited)
	m.log.Info("assigned tasks", "generation", generation, "tasks", len(run), "standbys", len(follow)-len(awaited), "warming_up", len(awaited))

	m.mu.Lock()
	defer m.mu.Unlock()
	m.lease = lease
	m.keeper.Assign(follow, awaited)
	shares := assign.Spread(run, m.owner, len(m.workers))
	m.owner = map[plan.TaskID]int{}
	for i, share := range shares {
		m.workers[i].Assign(lease, share)
		for _, id := range share {
			m.owner[id] = i
		}
	}
	m.fencer.note(a.Roster)

	differs := m.view.differs
	if maps.Equal(a.Shapes, m.shapes) {
		differs = time.Time{}
	} else if differs.IsZero() {
		differs = time.Now()
		m.log.Warn(differsMessage)
	}
	m.view = groupView{members: a.Members, othersStay: !m.told || a.Staying > 0, differs: differs}
	m.rejoinIfReleased()
	return nil
}

const differsMessage = "the group's leader has another topology or other partition counts; this instance runs only what the two share until every instance agrees"

func (m *membership) Lost() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lease, m.claimed, m.view.outside = nil, nil, time.Now()
	m.changed.Raise()
}

// released is called when a worker has let go of tasks.
func (m *membership) released() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rejoinIfReleased()
}

// rejoinIfReleased asks for the second round of a handover, once every task that
// was taken from this instance has been committed and closed. If only some have, it waits
// no longer than stragglerWait for the rest.
func (m *membership) rejoinIfReleased() {
	m.changed.Raise()
	claims := m.claims()
	freed := slices.ContainsFunc(m.claimed, func(id plan.TaskID) bool {
		_, held := slices.BinarySearchFunc(claims, id, plan.TaskID.Compare)
		return !held
	})
	if freed && len(claims) == len(m.owner) {
		m.claimed = nil
		m.member.Rejoin()
	} else if freed && m.stragglers == nil {
		m.stragglers = time.AfterFunc(stragglerWait, m.member.Rejoin)
	}
}

// stragglerWait is long enough for workers that are not blocked to let go in one round.
const stragglerWait = time.Second

// drain asks the others to take this instance's tasks. It returns true once they have, or
// if there is nobody to, and false if ctx ends first.
func (m *membership) drain(ctx context.Context) bool {
	m.mu.Lock()
	m.leaving = true
	m.mu.Unlock()
	m.member.Rejoin()
	for {
		m.mu.Lock()
		done := len(m.claims()) == 0 || !m.view.othersStay
		m.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-m.changed:
		case <-ctx.Done():
			return false
		}
	}
}
