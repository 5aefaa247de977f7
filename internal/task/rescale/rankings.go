package rescale

import (
	"encoding/binary"
	"slices"

	"github.com/kappa/kappa/internal/graph/manifest"
	"github.com/kappa/kappa/internal/state"
	"github.com/kappa/kappa/internal/task/progress"
)

// A top-K ranks each task's keys first, and then those rankings. Where an old task had closed a window, its
// ranking is final, and stays under an ID that no new task has. Its other rankings are dropped, and the new
// tasks make theirs from the keys' own values, and send them again.

// closedTimes returns the time before which each old task of a store had closed its windows.
func (r *Rescale) closedTimes(t manifest.Internal) map[int32]int64 {
	closed := map[int32]int64{}
	for task, m := range r.OldMarks(t.Sub) {
		if time, ok := m.Time(progress.ClosedID(t.Topic, 0)); ok {
			closed[task] = time
		}
	}
	return closed
}

func hadClosed(closed map[int32]int64, task int32, last int64) bool {
	time, ok := closed[task]
	return ok && last < time
}

// rankingID returns the new ID of an old task's ranking of the window with the given last instant, if that is kept.
func (r *Rescale) rankingID(id []byte, last int64, closed map[int32]int64) (_ []byte, keep bool) {
	const window, task = 8, 4
	if len(id) != window+task {
		return id, true
	}
	return binary.BigEndian.AppendUint64(slices.Clip(id), r.lineage), hadClosed(closed, int32(binary.BigEndian.Uint32(id[window:])), last)
}

// partAt is where the ID starts in the key of a ranking's part.
const partAt = 11

// rankingPart returns what moves a part of the ranking of all tasks. One that is dropped leaves an empty
// part, since a ranking with none is taken to be final.
func (m *mover) rankingPart() func(Row) error {
	local, _ := m.partner(m.Internal)
	if !m.rewritten[local.Sub] {
		return m.move
	}
	closed := m.closedTimes(local)
	return func(row Row) error {
		if len(row.Key) < partAt {
			return m.damaged(row.Key)
		}
		id, keep := m.rankingID(row.Key[partAt:], state.TimeAt(string(row.Key), 1), closed)
		if row.Key = append(row.Key[:partAt:partAt], id...); !keep {
			row.Value = []byte{}
		}
		return m.move(row)
	}
}

// taskRankings moves the first stage. A window's parts sort before its rows.
type taskRankings struct {
	*mover
	closed map[int32]int64
	// tasks has the new ones that have parts of each window, by its last instant, and parts the old.
	tasks map[int64][]int32
	parts map[taskWindow]bool
}

type taskWindow struct {
	task int32
	last int64
}

func (t *taskRankings) part(row Row) error {
	if len(row.Key) <= partAt {
		return unsettled("%s has a ranking without its keys' values", t.Internal)
	}
	last := state.TimeAt(string(row.Key), 1)
	if hadClosed(t.closed, row.Partition, last) {
		return nil
	}
	p, err := t.ofRow(row.Key)
	if err != nil {
		return err
	}
	if t.parts[taskWindow{row.Partition, last}] = true; !slices.Contains(t.tasks[last], p) {
		t.tasks[last] = append(t.tasks[last], p)
	}
	return t.put(p, row.Key, row.Value, row.Time)
}

// window gives an empty ranking to each task that has parts, which makes it afresh before it sends it.
func (t *taskRankings) window(alike []Row) error {
	row := alike[0]
	if len(row.Key) < 17 {
		return t.damaged(row.Key)
	}
	last := state.TimeAt(string(row.Key), 1)
	for _, old := range alike {
		if len(old.Value) > 0 && !t.parts[taskWindow{old.Partition, last}] && !hadClosed(t.closed, old.Partition, last) {
			return unsettled("%s has a ranking without its keys' values", t.Internal)
		}
	}
	for _, p := range t.tasks[last] {
		if err := t.put(p, row.Key, []byte{}, row.Time); err != nil {
			return err
		}
	}
	return nil
}
