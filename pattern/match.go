package pattern

import (
	"iter"
	"slices"
	"time"
)

// Match is the records that a pattern's steps have taken, in order of time.
type Match[V any] []Event[V]

// Event is one of those records.
type Event[V any] = struct {
	// Step names the step that took it.
	Step  string
	Value V
	Time  time.Time
}

// All returns the values that a step has taken.
func (m Match[V]) All(step string) (values []V) {
	for _, e := range m {
		if e.Step == step {
			values = append(values, e.Value)
		}
	}
	return values
}

// First returns the first value that a step has taken, or V's zero if it has none.
func (m Match[V]) First(step string) V { return valueOf(slices.All(m), step) }

// Last returns the last value that a step has taken, or V's zero if it has none.
func (m Match[V]) Last(step string) V { return valueOf(slices.Backward(m), step) }

func valueOf[V any](events iter.Seq2[int, Event[V]], step string) (none V) {
	for _, e := range events {
		if e.Step == step {
			return e.Value
		}
	}
	return none
}
