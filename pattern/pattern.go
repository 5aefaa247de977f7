package pattern

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/kappa/kappa/internal/base/span"
	"github.com/kappa/kappa/internal/operator/match"
	"github.com/kappa/kappa/serde"
)

// Pattern is a sequence of steps, each of which takes records with values of type V. Its methods return a
// new pattern, and leave the one that they are called on as it was.
//
// Each step has a name of its own, and a condition that says which records it can take. A nil condition takes any.
type Pattern[V any] struct {
	spec   match.Spec[V]
	grace  serde.Optional[int64]
	faults []error
}

// Begin returns a pattern of one step.
func Begin[V any](name string, is func(V) bool) Pattern[V] {
	return Pattern[V]{spec: match.Spec[V]{Limit: 1000}}.Next(name, is)
}

func (p Pattern[V]) then(name string, is func(V) bool, order match.Order, not bool) Pattern[V] {
	p.spec.Steps = append(slices.Clip(p.spec.Steps), match.Step[V]{Name: name, Is: is, Order: order, Not: not, Least: 1, Most: 1})
	return p
}

// Next adds a step that has to take the key's very next record.
func (p Pattern[V]) Next(name string, is func(V) bool) Pattern[V] {
	return p.then(name, is, match.Strict, false)
}

// FollowedBy adds a step that takes the first record which meets its condition, and passes over others.
func (p Pattern[V]) FollowedBy(name string, is func(V) bool) Pattern[V] {
	return p.then(name, is, match.Relaxed, false)
}

// FollowedByAny adds a step that takes any later record which meets its condition. Each gives a match of its own.
func (p Pattern[V]) FollowedByAny(name string, is func(V) bool) Pattern[V] {
	return p.then(name, is, match.Any, false)
}

// NotNext says that the key's very next record must not meet the condition. A step has to follow.
func (p Pattern[V]) NotNext(name string, is func(V) bool) Pattern[V] {
	return p.then(name, is, match.Strict, true)
}

// NotFollowedBy says that no record between the step before and the step after may meet the condition. At the end of
// a pattern it says that none may until the time is up, and the match comes then.
func (p Pattern[V]) NotFollowedBy(name string, is func(V) bool) Pattern[V] {
	return p.then(name, is, match.Relaxed, true)
}

func (p Pattern[V]) changeLast(change func(*match.Step[V])) Pattern[V] {
	if p.spec.Steps = slices.Clone(p.spec.Steps); len(p.spec.Steps) > 0 {
		change(&p.spec.Steps[len(p.spec.Steps)-1])
	}
	return p
}

// If gives the last step a further condition, which also sees the records taken so far. It must neither keep nor alter those.
func (p Pattern[V]) If(holds func(v V, before Match[V]) bool) Pattern[V] {
	if holds == nil {
		return p.with(errors.New("the condition given to If is nil"))
	}
	return p.changeLast(func(s *match.Step[V]) {
		earlier := s.If
		s.If = func(v V, before []Event[V]) bool { return (earlier == nil || earlier(v, before)) && holds(v, before) }
	})
}

// Unlimited is the most that can be given to [Pattern.Times].
const Unlimited = math.MaxInt

// Times has the last step take from least to most records. Between them it passes over those that it cannot take,
// unless it is [Pattern.Consecutive]. Each number of records in that range gives a match of its own.
func (p Pattern[V]) Times(least, most int) Pattern[V] {
	return p.changeLast(func(s *match.Step[V]) { s.Least, s.Most = least, most })
}

// Consecutive says that no other record may lie between those of the last step.
func (p Pattern[V]) Consecutive() Pattern[V] {
	return p.changeLast(func(s *match.Step[V]) { s.Consecutive = true })
}

// Optional lets a match leave out the last step.
func (p Pattern[V]) Optional() Pattern[V] {
	return p.changeLast(func(s *match.Step[V]) { s.Optional = true })
}

// Within says that a match's last record must come less than d after its first.
func (p Pattern[V]) Within(d time.Duration) Pattern[V] {
	var err error
	p.spec.Within, err = span.Millis("the time limit", d, time.Millisecond)
	return p.with(err)
}

// Skip says what a match rules out. By default it rules out nothing, so matches can overlap. It needs [Pattern.Within].
func (p Pattern[V]) Skip(s Skip) Pattern[V] {
	p.spec.Skip = s.inner
	return p
}

// Limit bounds the partial matches of one key. The default is 1,000. A record that would make more is a bad record.
func (p Pattern[V]) Limit(n int) Pattern[V] {
	p.spec.Limit = n
	return p
}

// WithGrace waits d of event time for records that are out of order, and results come that much later. The default is two
// minutes, or none if the topic has a delay. Later records are set aside.
func (p Pattern[V]) WithGrace(d time.Duration) Pattern[V] {
	ms, err := span.Millis("the grace period", d, 0)
	p.grace = serde.Some(ms)
	return p.with(err)
}

func (p Pattern[V]) with(fault error) Pattern[V] {
	p.faults = append(slices.Clip(p.faults), fault)
	return p
}
