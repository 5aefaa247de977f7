package windowing

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/base/usercode"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/state"
)

// A record is in about as many sliding windows as its key has records within their size, so adding a run of
// records one by one takes the square of that. Beyond the first few, a run's records go only into their
// panes, and one pass over those then gives every window that has changed.

const (
	// manyWindows is how many a record must be in for its key to count as busy.
	manyWindows = 16
	// addedSingly is how many of a busy key's records in a run cost about as much as the pass.
	addedSingly = 4
)

type busyKey struct {
	added int
	// times are those of the records that have been put off.
	times []int64
}

// lookedUp returns the task's one flag for whether a step looks up the rows of a section.
func lookedUp[A any](n *flow.Node, rows *state.Section[A]) *bool {
	flag, _ := flow.Shared(n, rows, func() (*bool, error) { return new(bool), nil }) // this cannot fail
	return flag
}

func (o *sliding[K, V, A]) noteBusy(key []byte) {
	if len(o.starts) >= manyWindows && o.busy[string(key)] == nil && !*o.lookedUp {
		o.busy[string(key)] = &busyKey{}
	}
}

// putOff reports whether the windows of a record are left to catchUp. A careful task has to know which record fails.
func (o *sliding[K, V, A]) putOff(key []byte, t int64) bool {
	b := o.busy[string(key)]
	if b == nil || o.out.Node.Task.Careful() {
		return false
	}
	if b.added++; b.added >= addedSingly {
		b.times = append(b.times, t)
	}
	return len(b.times) > 0
}

func (o *sliding[K, V, A]) catchUp() error {
	if len(o.busy) == 0 {
		return nil
	}
	defer clear(o.busy)
	for _, key := range slices.Sorted(maps.Keys(o.busy)) {
		if times := o.busy[key].times; len(times) > 0 {
			slices.Sort(times)
			m := flow.At(times[0])
			if err := o.out.Check(&m, o.recompute([]byte(key), times)); err != nil {
				return err
			}
		}
	}
	return nil
}

// recompute sets the windows that contain any of some times, and makes those that begin just after one.
func (o *sliding[K, V, A]) recompute(key []byte, times []int64) (err error) {
	defer usercode.Recover(&err)
	if err := o.gather(key, times[0], times[len(times)-1]); err != nil {
		return err
	}
	size := o.out.spec.Size
	o.starts = o.starts[:0]
	for i, p := range o.near {
		if o.starts = append(o.starts, max(0, p.time-size)); i+1 < len(o.near) && o.near[i+1].time <= p.time+1+size {
			o.starts = append(o.starts, p.time+1)
		}
	}
	slices.Sort(o.starts)
	sums := paneSums[A]{panes: o.near, rows: o.panes, values: o.out.values, merge: o.fold.Merge}
	for _, start := range slices.Compact(o.starts) {
		s := o.out.spec.From(start)
		if i, _ := slices.BinarySearch(times, start); i == len(times) || times[i] > s.Last {
			if i == 0 || times[i-1] != start-1 {
				continue
			}
			if row, err := o.out.rows.Find(o.out.key(key, s)); err != nil {
				return err
			} else if row != nil {
				continue
			}
		}
		value := sums.of(s)
		row, err := o.out.edit(key, s)
		if err = cmp.Or(sums.err, err); err != nil {
			return err
		}
		row.Value = value
		o.out.rows.Create(row)
	}
	return nil
}

// paneSums gives the aggregates of windows that move forwards over some panes, for a few merges each. A window's panes
// are those from first to end. For each before middle, tails has the aggregate from there to middle, and rest has that of the others.
type paneSums[A any] struct {
	panes  []pane[A]
	rows   *state.Section[A]
	values *flow.Codec[A]
	merge  func(A, A) A

	first, middle, end int
	tails              []A
	rest               A
	err                error
}

// of returns a value of the caller's own. The window must have a pane.
func (p *paneSums[A]) of(s span.Span) A {
	for p.panes[p.first].time < s.First {
		p.first++
	}
	if p.first >= p.middle {
		for p.end = p.first; p.end < len(p.panes) && p.panes[p.end].time <= s.Last; {
			p.end++
		}
		p.middle, p.tails = p.end, append(p.tails[:0], p.pane(p.end-1))
		for i := p.end - 2; i >= p.first; i-- {
			p.tails = append(p.tails, p.join(p.pane(i), p.copy(p.tails[len(p.tails)-1])))
		}
	}
	for ; p.end < len(p.panes) && p.panes[p.end].time <= s.Last; p.end++ {
		if p.end == p.middle {
			p.rest = p.pane(p.end)
		} else {
			p.rest = p.join(p.rest, p.pane(p.end))
		}
	}
	sum := p.copy(p.tails[p.middle-1-p.first])
	if p.end == p.middle {
		return sum
	}
	return p.join(sum, p.copy(p.rest))
}

func (p *paneSums[A]) pane(i int) A {
	v, err := flow.Export(p.values, p.rows, p.panes[i].row)
	p.err = cmp.Or(p.err, err)
	return v
}

func (p *paneSums[A]) copy(v A) A {
	v, err := p.values.Copy(v)
	if err != nil && p.err == nil {
		p.err = flow.UpdateError{Err: err}
	}
	return v
}

// join shows the user's function nothing that an error has left in doubt.
func (p *paneSums[A]) join(a, b A) A {
	if p.err != nil {
		return a
	}
	return p.merge(a, b)
}
