// Package assign decides which instance runs which task, and is the format in
// which members and their leader say so. It is pure.
package assign

import (
	"cmp"
	"slices"

	"github.com/kappa/kappa/internal/plan"
)

// Member is an instance as the leader sees it.
type Member struct {
	ID      string
	Workers int
	// Claims are the tasks that it may still commit for.
	Claims []plan.TaskID
	// Stored are the tasks that it has local state of.
	Stored []plan.TaskID
}

type seat struct {
	*Member
	quota  int
	tasks  []plan.TaskID
	perSub map[string]int
	// stored is the number of unclaimed tasks that it has local state of.
	stored int
}

// Assign returns each member's tasks, in the order of members.
//
// Members get tasks in proportion to their workers, and keep what they have as far
// as that allows. A task that has to move goes to nobody while its owner still
// claims it: the owner commits, lets go, and asks for another round.
func Assign(tasks []plan.TaskID, members []Member) [][]plan.TaskID {
	seats := make([]*seat, len(members))
	for i := range members {
		seats[i] = &seat{Member: &members[i], perSub: map[string]int{}}
	}
	byID := slices.SortedFunc(slices.Values(seats), func(a, b *seat) int { return cmp.Compare(a.ID, b.ID) })

	known := make(map[plan.TaskID]bool, len(tasks))
	for _, t := range tasks {
		known[t] = true
	}
	claims := map[plan.TaskID]int{}
	holders := map[plan.TaskID][]*seat{}
	for _, s := range byID {
		for _, t := range s.Claims {
			claims[t]++
		}
		for _, t := range s.Stored {
			holders[t] = append(holders[t], s)
		}
	}
	for _, s := range byID {
		for _, t := range s.Claims {
			// A task that two members claim is taken from both.
			if known[t] && claims[t] == 1 {
				s.take(t)
			}
		}
		for _, t := range s.Stored {
			if known[t] && claims[t] == 0 {
				s.stored++
			}
		}
	}
	setQuotas(byID, len(tasks))
	for _, s := range byID {
		s.shed()
	}

	var homeless []plan.TaskID
	for _, t := range tasks {
		if claims[t] == 0 && !place(t, holders[t]) {
			homeless = append(homeless, t)
		}
	}
	for _, t := range homeless {
		place(t, byID)
	}

	result := make([][]plan.TaskID, len(seats))
	for i, s := range seats {
		result[i] = slices.SortedFunc(slices.Values(s.tasks), plan.TaskID.Compare)
	}
	return result
}

// setQuotas shares n tasks by workers. What does not divide evenly goes to those
// whose share was rounded down, first to any that would otherwise lose a task, and
// then to any that would otherwise leave local state unused.
func setQuotas(seats []*seat, n int) {
	workers := 0
	for _, s := range seats {
		workers += s.Workers
	}
	left := n
	var short []*seat
	for _, s := range seats {
		s.quota = n * s.Workers / workers
		left -= s.quota
		if n*s.Workers%workers != 0 {
			short = append(short, s)
		}
	}
	slices.SortStableFunc(short, func(a, b *seat) int {
		return cmp.Or(
			cmp.Compare(b.need(), a.need()),
			cmp.Compare(n*b.Workers%workers, n*a.Workers%workers))
	})
	for _, s := range short[:min(left, len(short))] {
		s.quota++
	}
}

// need ranks what the seat would gain from one more task than its quota.
func (s *seat) need() int {
	switch {
	case len(s.tasks) > s.quota:
		return 2
	case len(s.tasks)+s.stored > s.quota:
		return 1
	}
	return 0
}

func (s *seat) take(t plan.TaskID) {
	s.tasks = append(s.tasks, t)
	s.perSub[t.Sub]++
}

// shed gives up what is over the quota, evenly across the sub-topologies.
func (s *seat) shed() {
	if len(s.tasks) <= s.quota {
		return
	}
	slices.SortFunc(s.tasks, plan.TaskID.Compare)
	rank := make(map[plan.TaskID]int, len(s.tasks))
	seen := map[string]int{}
	for _, t := range s.tasks {
		rank[t] = seen[t.Sub]
		seen[t.Sub]++
	}
	slices.SortStableFunc(s.tasks, func(a, b plan.TaskID) int { return cmp.Compare(rank[a], rank[b]) })
	for _, t := range s.tasks[s.quota:] {
		s.perSub[t.Sub]--
	}
	s.tasks = s.tasks[:s.quota]
}

// place gives t to whichever candidate has room and the fewest tasks like it.
func place(t plan.TaskID, candidates []*seat) bool {
	var best *seat
	var bestLike int
	for _, s := range candidates {
		if len(s.tasks) >= s.quota {
			continue
		}
		like := s.perSub[t.Sub]
		if best == nil || cmp.Or(
			cmp.Compare(like*best.Workers, bestLike*s.Workers),
			cmp.Compare(len(s.tasks)*best.Workers, len(best.tasks)*s.Workers)) < 0 {
			best, bestLike = s, like
		}
	}
	if best != nil {
		best.take(t)
	}
	return best != nil
}
