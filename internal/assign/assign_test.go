package assign_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/assign"
	"github.com/kappa/kappa/internal/plan"
)

// group is a random set of tasks and members.
type group struct {
	*rand.Rand
	tasks   []plan.TaskID
	members []assign.Member
	joined  int
}

func forRandomGroups(t *testing.T, check func(*group)) {
	t.Helper()
	var seed uint64
	defer func() {
		if t.Failed() {
			t.Logf("seed %d", seed)
		}
	}()
	for seed = range 500 {
		g := &group{Rand: rand.New(rand.NewPCG(seed, 0))}
		for sub := range 1 + g.IntN(3) {
			for p := range 1 + g.Int32N(12) {
				g.tasks = append(g.tasks, plan.TaskID{Sub: fmt.Sprint("sub-", sub), Partition: p})
			}
		}
		for range 1 + g.IntN(6) {
			g.join()
		}
		check(g)
	}
}

func (g *group) join() {
	g.joined++
	g.members = append(g.members, assign.Member{ID: fmt.Sprint(g.IntN(100), "-", g.joined), Workers: 1 + g.IntN(4)})
}

func (g *group) some(oneIn int) []plan.TaskID {
	return slices.DeleteFunc(slices.Clone(g.tasks), func(plan.TaskID) bool { return g.IntN(oneIn) > 0 })
}

// scramble gives members claims and state at random, conflicts and unknown tasks included.
func (g *group) scramble() {
	for i := range g.members {
		g.members[i].Claims = append(g.some(1+g.IntN(8)), plan.TaskID{Sub: "removed"})
		g.members[i].Stored = g.some(3)
	}
}

// round assigns, and has every member let go of what it did not get.
func (g *group) round() [][]plan.TaskID {
	shares := assign.Assign(g.tasks, g.members)
	for i := range g.members {
		g.members[i].Claims = shares[i]
	}
	return shares
}

func (g *group) requireCompleteAndBalanced(t *testing.T, shares [][]plan.TaskID) {
	t.Helper()
	require.Equal(t, g.tasks, slices.SortedFunc(slices.Values(slices.Concat(shares...)), plan.TaskID.Compare))
	workers := 0
	for _, m := range g.members {
		workers += m.Workers
	}
	for i, m := range g.members {
		require.InDelta(t, float64(len(g.tasks)*m.Workers)/float64(workers), len(shares[i]), 0.999)
	}
}

func TestNewGroupIsSettledInOneRound(t *testing.T) {
	forRandomGroups(t, func(g *group) { g.requireCompleteAndBalanced(t, g.round()) })
}

func TestAnyGroupIsSettledInTwoRoundsAndStaysSo(t *testing.T) {
	forRandomGroups(t, func(g *group) {
		g.scramble()
		first, second := g.round(), g.round()
		g.requireCompleteAndBalanced(t, second)
		for i := range first {
			require.Subset(t, second[i], first[i], "the second round takes nothing away")
		}
		require.Equal(t, second, g.round())
	})
}

func TestTaskIsNeverGivenWhileAnotherClaimsIt(t *testing.T) {
	forRandomGroups(t, func(g *group) {
		g.scramble()
		given := map[plan.TaskID]bool{}
		for i, share := range assign.Assign(g.tasks, g.members) {
			for _, task := range share {
				require.False(t, given[task])
				given[task] = true
				for j, other := range g.members {
					require.False(t, i != j && slices.Contains(other.Claims, task), "%s is claimed by %s", task, other.ID)
				}
			}
		}
	})
}

func TestEqualMembersGiveUpTasksOnlyToANewcomer(t *testing.T) {
	forRandomGroups(t, func(g *group) {
		g.join()
		for i := range g.members {
			g.members[i].Workers = 2
		}
		last := len(g.members) - 1
		newcomer := g.members[last]
		g.members = g.members[:last]
		before := g.round()

		g.members = append(g.members, newcomer)
		g.round()
		after := g.round()
		g.requireCompleteAndBalanced(t, after)
		for i := range before {
			require.Subset(t, before[i], after[i])
		}
	})
}

func TestSurvivorsKeepTheirTasks(t *testing.T) {
	forRandomGroups(t, func(g *group) {
		g.join()
		before := g.round()
		g.members = g.members[1:]
		after := g.round()
		g.requireCompleteAndBalanced(t, after)
		for i := range after {
			require.Subset(t, after[i], before[i+1])
		}
	})
}

func TestRestartedGroupReturnsToItsState(t *testing.T) {
	forRandomGroups(t, func(g *group) {
		g.scramble()
		g.round()
		before := g.round()
		for i := range g.members {
			g.members[i].Claims, g.members[i].Stored = nil, before[i]
		}
		require.Equal(t, before, g.round())
	})
}

func TestOrderOfMembersDoesNotMatter(t *testing.T) {
	forRandomGroups(t, func(g *group) {
		g.scramble()
		forward := assign.Assign(g.tasks, g.members)
		slices.Reverse(g.members)
		backward := assign.Assign(g.tasks, g.members)
		slices.Reverse(backward)
		require.Equal(t, forward, backward)
	})
}

func TestMessagesRoundTripAndForeignOnesAreRefused(t *testing.T) {
	tasks := []plan.TaskID{{Sub: "a", Partition: 1}, {Sub: "a", Partition: 2}, {Sub: "b"}}
	sent := assign.Subscription{Workers: 2, Claims: assign.Group(append(slices.Clone(tasks), tasks[0]))}
	got, err := assign.Decode[assign.Subscription](assign.Encode(sent))
	require.NoError(t, err)
	assert.Equal(t, 2, got.Workers)
	assert.Equal(t, tasks, got.Claims.List())

	_, err = assign.Decode[assign.Assignment]([]byte{0, 1})
	require.ErrorContains(t, err, "no other consumer")
	_, err = assign.Decode[assign.Assignment]([]byte(`{"version":2}`))
	require.ErrorContains(t, err, "upgrade kappa")
}
