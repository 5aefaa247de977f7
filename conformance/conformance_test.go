package conformance

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	scenarios = flag.Uint64("scenarios", 25, "with -java, the number of fresh scenarios for each operator")
	firstSeed = flag.Uint64("seed", 0, "with -java, the first fresh seed; 0 picks one")
)

// expected returns Java's answer in the form that kappa's must equal.
func expected(t *testing.T, op *operator, s scenario, answer string) []output {
	t.Helper()
	all := parseAnswer(t, answer)
	if op.windowed {
		for i, o := range all {
			all[i].time = s.lastInstant(o.key)
		}
	}
	return op.form(all)
}

// compare checks an operator's scenarios against Java's answers and against its reference.
func compare(t *testing.T, op *operator, first, count uint64, answer func(seed uint64, s scenario) string) {
	t.Helper()
	var whole, drawn, given, outputs, naive int
	for seed := first; seed < first+count; seed++ {
		s := generate(op, seed)
		common := s.common(op.differences)
		want := expected(t, op, common, answer(seed, common))
		require.Equal(t, lines(want), lines(op.form(runKappa(t, common))), "Java differs at seed %d: %s", seed, common)
		drawn, given, outputs = drawn+len(s.records), given+len(common.records), outputs+len(want)
		if len(common.records) == len(s.records) {
			whole++
		}
		if op.naive == nil {
			require.Empty(t, op.differences, "a difference needs a reference")
			continue
		}
		f := op.naiveForm
		if f == nil {
			f = op.form
		}
		require.Equal(t, lines(f(op.naive(s))), lines(f(runKappa(t, s))), "the reference differs at seed %d: %s", seed, s)
		naive++
	}
	require.Positive(t, outputs)
	t.Logf("%s: %d against Java (%d whole, %d%% of the records, %d outputs), %d against the reference",
		op.name, count, whole, 100*given/drawn, outputs, naive)
}

func TestJava(t *testing.T) {
	withScenarios(t, func(j java) {
		if *update {
			writeAnswers(t, j)
		}
		t.Run("committed", func(t *testing.T) { checkAnswers(t, j) })
		first := *firstSeed
		if first == 0 {
			first = committedSeeds + uint64(rand.Uint32())
		}
		t.Logf("to repeat: -java -seed %d -scenarios %d", first, *scenarios)
		for _, op := range operators {
			t.Run(op.name, func(t *testing.T) {
				compare(t, op, first, *scenarios, func(_ uint64, s scenario) string { return j.answer(t, s) })
			})
		}
	})
}

func TestCommittedAnswers(t *testing.T) {
	answers := committedAnswers(t)
	for _, op := range operators {
		t.Run(op.name, func(t *testing.T) {
			compare(t, op, 0, committedSeeds, func(seed uint64, _ scenario) string { return answers[label(op, seed)] })
		})
	}
}

// TestTheComparisonCanFail gives kappa a slightly wrong task, which Java's answers must expose.
func TestTheComparisonCanFail(t *testing.T) {
	answers := committedAnswers(t)
	exposed := func(op *operator, spoil func(*scenario)) bool {
		for seed := range uint64(committedSeeds) {
			s := generate(op, seed).common(op.differences)
			want := expected(t, op, s, answers[label(op, seed)])
			if spoil(&s); !slices.Equal(want, op.form(runKappa(t, s))) {
				return true
			}
		}
		return false
	}
	for _, op := range operators {
		assert.True(t, exposed(op, func(s *scenario) { s.records[0].value = null }), "%s with a value lost", op.name)
	}
	become := func(name string) func(*scenario) { return func(s *scenario) { s.operator = name } }
	longerGrace, wider := func(s *scenario) { s.grace++ }, func(s *scenario) { s.size++ }
	for name, spoil := range map[string]func(*scenario){
		"count":               func(s *scenario) { s.records[0].time++ },
		"tumbling":            longerGrace,
		"hopping-final":       longerGrace,
		"versioned":           longerGrace,
		"session":             wider,
		"sliding":             wider,
		"suppress":            wider,
		"stream-stream-inner": wider,
		"session-final":       become("session"),
		"stream-stream-outer": become("stream-stream-left"),
		"as-of-left":          become("stream-table-left"),
		"table-table-left":    become("table-table-outer"),
		"foreign-key-inner":   become("foreign-key-left"),
	} {
		op := operators[slices.IndexFunc(operators, func(op *operator) bool { return op.name == name })]
		assert.True(t, exposed(op, spoil), name)
	}
}
