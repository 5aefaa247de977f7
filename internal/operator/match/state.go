package match

// State is what one key has under way. The zero value has nothing.
type State[V any] struct {
	// attempts are in the order of their first records.
	attempts []attempt[V]
	// records numbers them as they come.
	records int
	// Timer is the time of the key's timer, or 0.
	Timer int64
}

type attempt[V any] struct {
	first    *record[V]
	partials []partial[V]
	// complete has the matches that wait for earlier attempts to end.
	complete []*link[V]
	matched  bool
}

type partial[V any] struct {
	last  *link[V]
	waits set
}

// link is a record as a step has taken it. Partial matches share the links that they have in common.
type link[V any] struct {
	before *link[V]
	record *record[V]
	step   int
	// taken counts the step's records up to this one, and length all.
	taken, length int
	// index is its place in the row that is being encoded, plus one.
	index int
	// shown, if set, begins with the events up to this one. A link shares it with the first that has followed it.
	shown *[]Event[V]
}

type record[V any] struct {
	value  V
	time   int64
	number int
	// encoded has the value's bytes, once they have been needed.
	encoded []byte
	index   int
}

func (l *link[V]) then(step int, r *record[V]) *link[V] {
	next := &link[V]{before: l, record: r, step: step, taken: 1, length: 1}
	if l != nil {
		if next.length += l.length; l.step == step {
			next.taken += l.taken
		}
	}
	return next
}

// Empty reports that nothing is under way.
func (s *State[V]) Empty() bool { return len(s.attempts) == 0 }

// Began returns the time of the first record of the oldest attempt. There must be one.
func (s *State[V]) Began() int64 { return s.attempts[0].first.time }
