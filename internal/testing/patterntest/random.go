// Package patterntest makes random patterns, and finds their matches by trying every way to take the records.
package patterntest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/kappa/kappa/pattern"
)

// Record is one of a key's. Kind is below [Kinds].
type Record struct {
	ID, Kind, N int
	Time        int64
}

// Kinds is how many kinds of record there are.
const Kinds = 4

// Step is one of a [Spec], whose name is "s" and its index.
type Step struct {
	// Order is the name of the method that adds it.
	Order string
	// Takes has a bit for each kind.
	Takes int
	// If is "", "rising" or "even".
	If                    string
	Least, Most           int
	Optional, Consecutive bool
}

// Not reports that the step forbids a record.
func (s Step) Not() bool { return strings.HasPrefix(s.Order, "Not") }

func (s Step) is(r Record) bool { return s.Takes>>r.Kind&1 != 0 }

func (s Step) holds(r Record, before []Record) bool {
	switch s.If {
	case "rising":
		return len(before) == 0 || r.N >= before[len(before)-1].N
	case "even":
		return (r.N+len(before))%2 == 0
	}
	return true
}

// Spec is a pattern as plain data.
type Spec struct {
	Steps []Step
	// Within is in milliseconds, and 0 for none.
	Within int64
	// Skip is "" or the name of a function of package pattern, and SkipTo the index of the step that it names.
	Skip   string
	SkipTo int
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// Random returns a valid pattern.
func Random(rng *rand.Rand) Spec {
	for {
		s := Spec{Within: pick[int64](rng, 0, 4, 8, 15, 30), Skip: pick(rng, "", "", "", "ToNext", "PastLast", "ToFirst", "ToLast")}
		for i := range pick(rng, 1, 2, 2, 3, 3, 3, 4, 4, 5) {
			step := Step{Order: "Next", Takes: 1<<rng.IntN(Kinds) | 1<<rng.IntN(Kinds+2)%(1<<Kinds), If: pick(rng, "", "", "", "rising", "even"), Least: 1, Most: 1}
			if i > 0 {
				step.Order = pick(rng, "Next", "FollowedBy", "FollowedBy", "FollowedBy", "FollowedByAny", "NotNext", "NotFollowedBy", "NotFollowedBy")
			}
			if !step.Not() && rng.IntN(3) == 0 {
				step.Least = 1 + rng.IntN(2)
				step.Most, step.Consecutive = pick(rng, 2, 3, pattern.Unlimited), rng.IntN(3) == 0
			}
			step.Optional = !step.Not() && rng.IntN(6) == 0
			s.Steps = append(s.Steps, step)
		}
		if s.SkipTo = rng.IntN(len(s.Steps)); s.valid() {
			return s
		}
	}
}

func (s Spec) valid() bool {
	last := s.Steps[len(s.Steps)-1]
	for i, step := range s.Steps {
		unsure := func(j int) bool { return j < len(s.Steps) && (s.Steps[j].Not() || s.Steps[j].Optional) }
		if step.Not() && (unsure(i-1) || unsure(i+1)) {
			return false
		}
	}
	return last.Order != "NotNext" && (s.Within > 0 || !last.Not() && s.Skip == "") && !s.Steps[s.SkipTo].Not() &&
		slices.ContainsFunc(s.Steps, func(step Step) bool { return !step.Optional })
}

// Records returns n in order of time, some of them at the same time.
func Records(rng *rand.Rand, n int) []Record {
	records, now := make([]Record, n), int64(1)
	for i := range records {
		now += pick[int64](rng, 0, 1, 1, 1, 2, 3)
		records[i] = Record{i, rng.IntN(Kinds), rng.IntN(5), now}
	}
	return records
}

// Build returns the pattern, for values that stand for records.
func Build[V any](s Spec, record func(V) Record) (p pattern.Pattern[V]) {
	for i, step := range s.Steps {
		add := map[string]func(string, func(V) bool) pattern.Pattern[V]{
			"Next": p.Next, "FollowedBy": p.FollowedBy, "FollowedByAny": p.FollowedByAny, "NotNext": p.NotNext, "NotFollowedBy": p.NotFollowedBy,
		}[step.Order]
		if i == 0 {
			add = pattern.Begin[V]
		}
		if p = add(fmt.Sprint("s", i), func(v V) bool { return step.is(record(v)) }).Times(step.Least, step.Most); step.Optional {
			p = p.Optional()
		}
		if step.Consecutive {
			p = p.Consecutive()
		}
		if step.If != "" {
			p = p.If(func(v V, before pattern.Match[V]) bool {
				var records []Record
				for _, e := range before {
					records = append(records, record(e.Value))
				}
				return step.holds(record(v), records)
			})
		}
	}
	if s.Within > 0 {
		p = p.Within(time.Duration(s.Within) * time.Millisecond)
	}
	to := fmt.Sprint("s", s.SkipTo)
	skips := map[string]pattern.Skip{"ToNext": pattern.ToNext(), "PastLast": pattern.PastLast(), "ToFirst": pattern.ToFirst(to), "ToLast": pattern.ToLast(to)}
	return p.Skip(skips[s.Skip]).Limit(100_000)
}

// Show writes a match as in "s0:3,s1:5", by the ids of its records.
func Show[V any](m pattern.Match[V], record func(V) Record) string {
	var taken []string
	for _, e := range m {
		taken = append(taken, fmt.Sprint(e.Step, ":", record(e.Value).ID))
	}
	return strings.Join(taken, ",")
}

// TimeOut writes what is certain of a time-out that [Show] has written: the id of its first record, and its length.
func TimeOut(shown string) string {
	first, _, _ := strings.Cut(shown, ",")
	_, id, _ := strings.Cut(first, ":")
	return fmt.Sprintf("time-out:%s+%d", id, strings.Count(shown, ","))
}
