package conformance

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strings"
)

const (
	left, right = "l", "r"
	// null stands for a null key or value.
	null = ""
	// endKey is the key of the last records, whose times close every window before them.
	endKey = "e"
)

type record struct {
	topic, key, value string
	time              int64
}

// scenario is an operator's settings, in milliseconds, and its input.
type scenario struct {
	operator string
	// size is a window's size or gap, a join's reach back, or an interval. step is a join's reach
	// ahead, or one less than a window's advance. grace is also a versioned table's history.
	size, step, grace int64
	// rekey keys the left stream by its values' letters first.
	rekey bool
	// early picks EmitEarly over the default emission, where either must do.
	early   bool
	records []record
}

// generate draws few keys and close times, so that ties and boundaries are common.
func generate(op *operator, seed uint64) scenario {
	name := fnv.New64a()
	name.Write([]byte(op.name))
	rng := rand.New(rand.NewPCG(seed, name.Sum64()))
	s := scenario{
		operator: op.name, size: 1 + rng.Int64N(10), step: rng.Int64N(6), grace: rng.Int64N(9),
		rekey: op.rekeys && rng.IntN(3) == 0, early: rng.IntN(2) == 0,
	}
	now, disorder, keys := 1000*rng.Int64N(4), 1+rng.Int64N(16), 1+rng.IntN(3)
	for i := range 10 + rng.IntN(30) {
		if now += rng.Int64N(4); rng.IntN(20) == 0 {
			now += rng.Int64N(25)
		}
		r := record{topic: op.topics[rng.IntN(len(op.topics))], time: now}
		if rng.IntN(3) == 0 {
			r.time = max(0, now-rng.Int64N(disorder))
		}
		if rng.IntN(12) > 0 {
			r.key = string("abc"[rng.IntN(keys)])
		}
		if rng.IntN(7) > 0 {
			// Some values recur, to make updates that change nothing.
			r.value = fmt.Sprintf("%c%d", "aabbcz"[rng.IntN(6)], i*min(1, rng.IntN(4)))
		}
		s.records = append(s.records, r)
	}
	// The right topic ends later, so that the last left record need not wait for it.
	for i, topic := range op.topics {
		s.records = append(s.records, record{topic, endKey, endKey, now + 1000 + int64(i)})
	}
	return s
}

// keyOf returns the key under which a record reaches the operator.
func (s scenario) keyOf(r record) string {
	if s.rekey && r.topic == left {
		return letter(r.value)
	}
	return r.key
}

// skipped reports whether a record is a null that its source skips, and takes no time from. It
// knows the operators that have a reference.
func (s scenario) skipped(r record) bool {
	is := func(kind string) bool { return strings.HasPrefix(s.operator, kind) }
	return r.value == null && (is("sliding") || is("stream-stream") || is("as-of") && r.topic == left)
}

// origin returns the highest time in the i-th record's topic, up to and including it.
func (s scenario) origin(i int) (highest int64) {
	for _, r := range s.records[:i+1] {
		if r.topic == s.records[i].topic && !s.skipped(r) {
			highest = max(highest, r.time)
		}
	}
	return highest
}

// late is the rule of every operator but tumbling and hopping windows.
func (s scenario) late(i int) bool { return s.origin(i) > s.records[i].time+s.grace }

// String returns the line that Scenarios.java reads.
func (s scenario) String() string {
	var b strings.Builder
	fmt.Fprint(&b, s.operator, " ", s.size, s.step, s.grace, s.rekey)
	for _, r := range s.records {
		fmt.Fprintf(&b, " %s:%s:%s:%d", r.topic, r.key, r.value, r.time)
	}
	return b.String()
}
