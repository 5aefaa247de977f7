package assign

import "slices"

// placeStandbys gives each stateful task n copies besides its target's, as far as there
// are members for them. Copies stay where they are unless that is uneven.
func placeStandbys(pools []*pool, n int) {
	if n == 0 {
		return
	}
	pools = slices.DeleteFunc(slices.Clone(pools), func(p *pool) bool { return !p.Stateful || len(p.places) == 0 })
	for _, p := range pools {
		workers := p.workers()
		for _, at := range p.places {
			at.fairCopies += float64(len(p.jobs)*min(n, len(p.places)-1)*at.Workers) / float64(workers)
		}
	}
	for _, step := range []func(*pool, *job, int){keepStandbys, addStandbys, spreadStandbys} {
		for _, p := range pools {
			for i := range p.jobs {
				step(p, &p.jobs[i], n)
			}
		}
	}
}

// keepStandbys chooses the warmest of those who hold the task's state.
func keepStandbys(p *pool, j *job, n int) {
	holders := j.holders
	if j.owner != nil {
		// If it is letting go, it has everything.
		holders = append(slices.Clip(holders), holder{j.owner, caughtUp})
	}
	for w := caughtUp; w > cold; w-- {
		for _, h := range holders {
			if h.warmth == w && len(j.standbys) < n && p.placeOf[h.seat] != nil && j.freeFor(h.seat) {
				j.addStandby(h.seat)
			}
		}
	}
}

func addStandbys(p *pool, j *job, n int) {
	if j.runner != j.target && p.placeOf[j.runner] != nil {
		// It will be one as soon as the task has moved.
		n--
	}
	for len(j.standbys) < n {
		s := p.freest(j)
		if s == nil {
			return
		}
		j.addStandby(s)
	}
}

// spreadStandbys moves copies from members with more than their share to members that
// have room for a whole one.
func spreadStandbys(p *pool, j *job, _ int) {
	for i, from := range j.standbys {
		if float64(from.copies) <= from.fairCopies+epsilon {
			continue
		}
		if to := p.freest(j); to != nil && to.room() >= 1-epsilon {
			j.standbys[i] = to
			from.copies--
			to.copies++
		}
	}
}

// freest returns the member with the most room for a copy of j, or nil. Equals take
// turns, so that the tasks of a member that fails go to many.
func (p *pool) freest(j *job) (best *seat) {
	turn := int(j.id.Partition) % len(p.places)
	for _, places := range [][]place{p.places[turn:], p.places[:turn]} {
		for i := range places {
			if s := places[i].seat; (best == nil || s.room() > best.room()) && j.freeFor(s) {
				best = s
			}
		}
	}
	return best
}

func (s *seat) room() float64 { return s.fairCopies - float64(s.copies) }

func (j *job) addStandby(s *seat) {
	j.standbys = append(j.standbys, s)
	s.copies++
}

func (j *job) freeFor(s *seat) bool {
	return s != j.runner && s != j.target && !slices.Contains(j.standbys, s)
}
