package match

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/kappa/kappa/internal/base/eventtime"
)

// Result is a match, or the longest partial match of an attempt that has run out of time.
type Result[V any] struct {
	Events   []Event[V]
	TimedOut bool
}

// Matcher runs a pattern for any number of keys, on one goroutine. What its methods return is valid until the
// next call, but the events are the caller's.
type Matcher[V any] struct {
	*Pattern[V]
	// value is that of the record being added, and current that record once a step has taken it.
	value   V
	time    int64
	current *record[V]
	// asked has the steps whose Is has seen it, and held those for which that was true.
	asked, held set

	partials []partial[V]
	before   []Event[V]
	results  []Result[V]
}

// Add takes the key's next record, and returns the matches that it brings. [Matcher.Expire] must have been called for its time.
func (m *Matcher[V]) Add(s *State[V], v V, time int64) ([]Result[V], error) {
	m.value, m.time, m.current, m.asked, m.held, m.results = v, time, nil, 0, 0, m.results[:0]
	s.records++
	size := 0
	for i := range s.attempts {
		a := &s.attempts[i]
		m.advance(s, a, a.partials)
		if size += len(a.partials) + len(a.complete); size > m.Limit && m.Skip.Kind == SkipNothing {
			break
		}
	}
	var fresh attempt[V]
	if m.advance(s, &fresh, []partial[V]{{waits: m.first}}); len(fresh.partials)+len(fresh.complete) > 0 {
		fresh.first = m.current
		s.attempts = append(s.attempts, fresh)
	}
	if size > m.Limit && m.Skip.Kind == SkipNothing || m.settle(s) > m.Limit {
		return nil, fmt.Errorf("its key has more than %d partial matches; shorten the pattern's Within, narrow its conditions, have it Skip, or raise its Limit", m.Limit)
	}
	return m.results, nil
}

// advance gives an attempt the partial matches that the record makes of those given.
func (m *Matcher[V]) advance(s *State[V], a *attempt[V], partials []partial[V]) {
	next, waiting := m.partials[:0], len(a.complete)
	for _, p := range partials {
		last, forbidden := p.last, false
		if last != nil && last.taken >= m.Steps[last.step].Least {
			if not := m.after[last.step].forbids; not > 0 && (m.Steps[not].Order != Strict || p.waits&awaitsNext != 0) {
				if forbidden = m.takes(not, last); forbidden && m.Steps[not].Order == Strict {
					continue
				}
			}
		}
		p.waits &^= awaitsNext
		for steps := p.waits &^ awaitsEnd; steps != 0; steps &= steps - 1 {
			i := bits.TrailingZeros64(uint64(steps))
			takes, order := m.takes(i, last), m.order(i, last)
			if order == Strict || order == Relaxed && takes {
				p.waits &^= 1 << i
			}
			if takes {
				next = m.take(s, a, next, last, i)
			}
		}
		if p.waits != 0 && !forbidden {
			next = append(next, p)
		}
	}
	m.partials, a.partials = next, append(a.partials[:0], next...)
	if len(a.complete) > waiting {
		a.matched = true
		longestFirst(a.complete[waiting:])
	}
}

func longestFirst[V any](matches []*link[V]) {
	slices.SortStableFunc(matches, func(a, b *link[V]) int { return b.length - a.length })
}

// order returns what may lie between last and step i's record.
func (m *Matcher[V]) order(i int, last *link[V]) Order {
	switch step := &m.Steps[i]; {
	case last == nil || last.step == i && step.Consecutive:
		return Strict
	case last.step == i:
		return Relaxed
	default:
		return step.Order
	}
}

// takes reports whether the record meets step i's conditions.
func (m *Matcher[V]) takes(i int, last *link[V]) bool {
	step, bit := &m.Steps[i], set(1)<<i
	if m.asked&bit == 0 {
		if m.asked |= bit; step.Is == nil || step.Is(m.value) {
			m.held |= bit
		}
	}
	if m.held&bit == 0 || step.If == nil {
		return m.held&bit != 0
	}
	if last != nil && last.length > shortMatch {
		return step.If(m.value, m.shown(last))
	}
	m.before = m.events(m.before, last)
	return step.If(m.value, m.before)
}

// shortMatch is the length up to which a partial match's events are listed afresh for each condition.
const shortMatch = 8

// shown returns the events up to last, which stay with it.
func (m *Matcher[V]) shown(last *link[V]) []Event[V] {
	switch earlier := last.before.shown; {
	case last.shown != nil:
	case earlier != nil && len(*earlier) == last.before.length:
		last.shown, *earlier = earlier, append(*earlier, m.event(last))
	default:
		last.shown = new(m.events(nil, last))
	}
	return (*last.shown)[:last.length:last.length]
}

func (m *Matcher[V]) event(l *link[V]) Event[V] {
	return Event[V]{m.Steps[l.step].Name, l.record.value, eventtime.Time(l.record.time)}
}

// take has step i take the record after last.
func (m *Matcher[V]) take(s *State[V], a *attempt[V], partials []partial[V], last *link[V], i int) []partial[V] {
	if m.current == nil {
		m.current = &record[V]{value: m.value, time: m.time, number: s.records}
	}
	p, step := partial[V]{last: last.then(i, m.current)}, &m.Steps[i]
	if p.last.taken < step.Most {
		p.waits = 1 << i
	}
	if p.last.taken >= step.Least {
		if p.waits |= m.after[i].waits; m.after[i].completes {
			a.complete = append(a.complete, p.last)
		}
	}
	if p.waits == 0 {
		return partials
	}
	return append(partials, p)
}

// events returns those up to last, in dst's memory if they fit.
func (m *Matcher[V]) events(dst []Event[V], last *link[V]) []Event[V] {
	if last == nil {
		return dst[:0]
	}
	dst = slices.Grow(dst[:0], last.length)[:last.length]
	for l := last; l != nil; l = l.before {
		dst[l.length-1] = m.event(l)
	}
	return dst
}

// Expire ends the attempts whose time is up at now, and returns what comes of them.
func (m *Matcher[V]) Expire(s *State[V], now int64) []Result[V] {
	m.results = m.results[:0]
	for m.Within > 0 && !s.Empty() && s.Began()+m.Within <= now {
		a := &s.attempts[0]
		waiting := len(a.complete)
		var longest *link[V]
		for _, p := range a.partials {
			if p.waits&awaitsEnd != 0 {
				a.complete, a.matched = append(a.complete, p.last), true
			}
			if longest == nil || p.last.length > longest.length {
				longest = p.last
			}
		}
		if longestFirst(a.complete[waiting:]); !a.matched {
			m.results = append(m.results, Result[V]{m.events(nil, longest), true})
		}
		a.partials = nil
		m.settle(s)
	}
	return m.results
}

// settle gives out the matches that need not wait, and removes the attempts that are over. It returns how many partial
// matches are left.
//
// Where a match skips others, it has to wait for every earlier attempt, whose own match might skip it.
func (m *Matcher[V]) settle(s *State[V]) (size int) {
	kept, skipTo := s.attempts[:0], 0
	for _, a := range s.attempts {
		for ; len(a.complete) > 0 && a.first.number >= skipTo && (m.Skip.Kind == SkipNothing || len(kept) == 0); a.complete = a.complete[1:] {
			m.results = append(m.results, Result[V]{Events: m.events(nil, a.complete[0])})
			skipTo = max(skipTo, m.skipTo(a.first, a.complete[0]))
		}
		if n := len(a.partials) + len(a.complete); n > 0 && a.first.number >= skipTo {
			kept, size = append(kept, a), size+n
		}
	}
	clear(s.attempts[len(kept):])
	s.attempts = kept
	return size
}

// skipTo returns the number of the first record with which an attempt may have begun, if it is to outlive a match.
func (m *Matcher[V]) skipTo(first *record[V], last *link[V]) (number int) {
	switch m.Skip.Kind {
	case SkipToNext:
		return first.number + 1
	case SkipPastLast:
		return last.record.number + 1
	case SkipToFirst, SkipToLast:
		for l := last; l != nil; l = l.before {
			if m.Steps[l.step].Name == m.Skip.Step && (number == 0 || m.Skip.Kind == SkipToFirst) {
				number = l.record.number
			}
		}
	case SkipNothing:
	}
	return number
}
