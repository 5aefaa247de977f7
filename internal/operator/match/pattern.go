package match

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Order is what may lie between a step's record and the one taken before it.
type Order uint8

// The orders.
const (
	// Strict allows nothing, Relaxed records that the step does not take, and Any all records.
	Strict Order = iota
	Relaxed
	Any
)

// Event is a record that a step has taken. It is the same type as pattern.Event.
type Event[V any] = struct {
	Step  string
	Value V
	Time  time.Time
}

// Step takes one or more records, or with Not forbids one.
type Step[V any] struct {
	Name  string
	Order Order
	Not   bool
	// Is and If must both hold. Either may be nil.
	Is func(V) bool
	If func(v V, before []Event[V]) bool
	// Least and Most bound the records taken. If Least is 0 or the step is Optional, it may be left out.
	Least, Most int
	Optional    bool
	// Consecutive makes the order among its own records strict. It is otherwise relaxed.
	Consecutive bool
}

// Skip says which attempts end with a match.
type Skip struct {
	Kind SkipKind
	Step string
}

// SkipKind is that of a [Skip]. Package pattern documents each.
type SkipKind string

// The kinds.
const (
	SkipNothing  SkipKind = ""
	SkipToNext   SkipKind = "to next"
	SkipPastLast SkipKind = "past last"
	SkipToFirst  SkipKind = "to first"
	SkipToLast   SkipKind = "to last"
)

// Spec is a pattern as the user has written it.
type Spec[V any] struct {
	Steps []Step[V]
	// Within is in milliseconds, and 0 for no limit.
	Within int64
	Skip   Skip
	// Limit bounds a key's partial matches.
	Limit int
}

// String has all that matches depend on, but for the conditions.
func (s Spec[V]) String() string {
	var words []string
	for _, step := range s.Steps {
		word := [...]string{"next", "followed by", "followed by any"}[step.Order] + " " + step.Name
		if step.Not {
			word = "not " + word
		}
		if step.Least != 1 || step.Most != 1 {
			word += strings.Replace(fmt.Sprintf(" %d to %d times", step.Least, step.Most), fmt.Sprint("to ", math.MaxInt), "or more", 1)
		}
		if step.Consecutive {
			word += " in a row"
		}
		if step.Optional {
			word += " or not at all"
		}
		words = append(words, word)
	}
	if s.Within > 0 {
		words = append(words, fmt.Sprint("within ", time.Duration(s.Within)*time.Millisecond))
	}
	if s.Skip.Kind != SkipNothing {
		words = append(words, strings.TrimSpace(fmt.Sprintf("skip %s %s", s.Skip.Kind, s.Skip.Step)))
	}
	return strings.TrimPrefix(strings.Join(words, "; "), "next ")
}

// MaxSteps leaves a set of steps the bits for what else a partial match waits for.
const MaxSteps = 60

// set has a bit for each step.
type set uint64

const (
	// awaitsEnd is set while only an absence is left to be seen, and awaitsNext until a record has followed.
	awaitsEnd set = 1 << (MaxSteps + iota)
	awaitsNext
)

// Pattern is a checked [Spec].
type Pattern[V any] struct {
	Spec[V]
	// first has the steps that can begin a match.
	first set
	// after has, for a step that has taken enough, what may come next.
	after []sequel
}

type sequel struct {
	waits set
	// completes says that nothing more is needed.
	completes bool
	// forbids is the index of the negative step that follows, or 0.
	forbids int
}

// Compile checks a pattern.
func Compile[V any](spec Spec[V]) (*Pattern[V], error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	p := &Pattern[V]{Spec: spec, after: make([]sequel, len(spec.Steps))}
	rest := sequel{completes: true}
	for i, step := range slices.Backward(spec.Steps) {
		switch p.after[i] = rest; {
		case step.Not && i == len(spec.Steps)-1:
			rest = sequel{waits: awaitsEnd, forbids: i}
		case step.Not && step.Order == Strict:
			rest.waits, rest.forbids = rest.waits|awaitsNext, i
		case step.Not:
			rest.forbids = i
		case step.optional():
			rest.waits |= 1 << i
		default:
			rest = sequel{waits: 1 << i}
		}
	}
	if p.first = rest.waits; rest.completes {
		return nil, errors.New("every step is optional, so no records at all would be a match; require one")
	}
	return p, nil
}

func (s *Step[V]) optional() bool { return s.Optional || s.Least == 0 }

func (s Spec[V]) check() error {
	switch last := len(s.Steps) - 1; {
	case last < 0:
		return errors.New("the pattern is the zero value; make one with pattern.Begin")
	case last >= MaxSteps:
		return fmt.Errorf("the pattern has %d steps, over the limit of %d; repeat a step with Times", last+1, MaxSteps)
	case s.Steps[last].Not && s.Steps[last].Order == Strict:
		return errors.New("the pattern ends with NotNext; end it with Next and the opposite condition, or with NotFollowedBy")
	case s.Steps[last].Not && s.Within == 0:
		return errors.New("the pattern ends with an absence, which only a time limit can show; add Within")
	case s.Skip.Kind != SkipNothing && s.Within == 0:
		return errors.New("a match that skips others has to wait for the attempts that began before it, which might never end; add Within")
	case s.Limit < 1:
		return fmt.Errorf("the limit is %d; it must be at least 1", s.Limit)
	case (s.Skip.Kind == SkipToFirst || s.Skip.Kind == SkipToLast) && !slices.ContainsFunc(s.Steps, func(step Step[V]) bool { return step.Name == s.Skip.Step && !step.Not }):
		return fmt.Errorf("the pattern skips to %q, and has no step of that name that takes records", s.Skip.Step)
	}
	for i, step := range s.Steps {
		if err := s.checkStep(i); err != nil {
			return fmt.Errorf("step %q %w", step.Name, err)
		}
	}
	return nil
}

func (s Spec[V]) checkStep(i int) error {
	step := s.Steps[i]
	unsure := func(j int) bool { return j < len(s.Steps) && (s.Steps[j].Not || s.Steps[j].optional()) }
	switch {
	case step.Name == "" || slices.IndexFunc(s.Steps, func(other Step[V]) bool { return other.Name == step.Name }) < i:
		return errors.New("needs a name of its own")
	case step.Least < 0 || step.Most < max(step.Least, 1):
		return fmt.Errorf("is to take from %d to %d records; give a range that has a positive number", step.Least, step.Most)
	case step.Not && (step.Least != 1 || step.Most != 1 || step.Optional || step.Consecutive):
		return errors.New("forbids a record, so it can be neither repeated nor optional")
	case step.Not && (unsure(i-1) || unsure(i+1)):
		return errors.New("forbids a record, so the steps on both sides of it must be required ones; join two absences into one condition")
	}
	return nil
}

// Ignores returns a test for the records that make no difference to the pattern, or nil if each does.
func (p *Pattern[V]) Ignores() func(V) bool {
	for i, step := range p.Steps {
		if step.Is == nil || i > 0 && step.Order == Strict || step.Consecutive && step.Most > 1 {
			return nil
		}
	}
	return func(v V) bool {
		for i := range p.Steps {
			if p.Steps[i].Is(v) {
				return false
			}
		}
		return true
	}
}
