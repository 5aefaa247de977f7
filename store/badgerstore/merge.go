package badgerstore

import (
	"errors"
	"log/slog"
	"slices"

	"github.com/kappa/kappa/internal/state/packed"
)

const (
	// A shard counts as being read after so many reads.
	manyReads = 1000
	// Merges of more bytes than this take turns among themselves, so that the others do not wait for them.
	smallMerge = 64 << 20
	// At manyRuns, each write waits until merges have copied twice its size, and at maxRuns until the shard's are over. That
	// alone would stop a restore for as long as all the merges ahead of them take.
	manyRuns, maxRuns = 64, 128
	// mergeStep is how many bytes a merge copies between two reports of that.
	mergeStep = 256 << 10
)

// mergeSoon never waits: whoever has the lock plans, or has just planned.
func (s *shard) mergeSoon() {
	if s.mu.TryLock() {
		defer s.mu.Unlock()
		s.planMerge()
	}
}

// planMerge starts a merge if one is due. It is called with the lock held.
func (s *shard) planMerge() {
	state := s.acquire()
	if state == nil {
		return
	}
	e, busy := state.engine, 0
	for _, newest := range s.merging {
		i := slices.Index(state.runs, newest)
		if i < 0 { // That merge has committed, and plans when it ends.
			state.release()
			return
		}
		busy = max(busy, i+1)
	}
	use := packed.Unread
	if s.scans.Load() >= manyReads {
		use = packed.Scanned
	} else if s.lookups.Load() >= manyReads {
		use = packed.LookedUp
	}
	from, ok := packed.Plan(state.runs, busy, use)
	if !ok || e.err() != nil || e.backgroundCtx.Err() != nil {
		state.release()
		return
	}
	newest := state.runs[len(state.runs)-1]
	s.merging = append(s.merging, newest)
	s.scans.Store(0)
	s.lookups.Store(0)
	e.background.Go(func() {
		err := s.merge(state, from)
		state.release()
		if err != nil && !errors.Is(err, errDropped) && e.err() == nil && e.backgroundCtx.Err() == nil {
			e.logger.Warn("could not merge local state; will try again at the next write", slog.String("shard", s.name), slog.Any("error", err))
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.merging = slices.DeleteFunc(s.merging, func(r *packed.Run) bool { return r == newest })
		if err == nil {
			s.planMerge()
		}
		s.merged.Raise()
	})
}

// merge replaces state.runs[from:] by one run. Meanwhile writes add runs above those, and other
// merges replace some above or below, none of which changes what the ones below amount to.
func (s *shard) merge(state *shardState, from int) error {
	e, inputs := state.engine, state.runs[from:]
	var size int64
	for _, r := range inputs {
		size += r.Size
	}
	turn := e.smallMerges
	if size > smallMerge {
		turn = e.largeMerges
	}
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-e.backgroundCtx.Done():
		return e.backgroundCtx.Err()
	}
	copied := 0
	return s.addRun(e,
		func(out packed.Output) (*packed.Run, error) {
			return e.runs.Merge(packed.Output{ID: out.ID, Put: func(page []byte) error {
				if err := e.backgroundCtx.Err(); err != nil {
					return err
				}
				for copied += len(page); copied >= mergeStep; copied -= mergeStep {
					select {
					case e.mergeSteps <- struct{}{}:
					default:
					}
				}
				return out.Put(page)
			}}, state.runs, from)
		},
		func(now *shardState, made []*packed.Run) ([]*packed.Run, []byte) {
			i := slices.Index(now.runs, inputs[0])
			return slices.Concat(now.runs[:i], made, now.runs[i+len(inputs):]), now.checkpoint
		})
}

// awaitMerges comes before a write of so many bytes.
func (s *shard) awaitMerges(size int) {
	for owed := 2 * size; ; {
		s.mu.Lock()
		state, merging := s.state.Load(), len(s.merging) > 0
		s.mu.Unlock()
		if !merging || state == nil || len(state.runs) < manyRuns || len(state.runs) < maxRuns && owed <= 0 {
			return
		}
		select {
		case <-state.engine.mergeSteps:
			owed -= mergeStep
		case <-s.merged:
		}
	}
}
