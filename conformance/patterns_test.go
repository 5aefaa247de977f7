package conformance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/patterntest"
	"github.com/kappa/kappa/pattern"
)

var patterns = flag.Int("patterns", 1000, "with -java, how many random patterns are compared with Flink")

type patternCase struct {
	patterntest.Spec
	records []patterntest.Record
}

// String is a line for Patterns.java: the time limit and the skip, the steps, and the records, with "|" between them.
func (c patternCase) String() string {
	var steps, records []string
	for _, s := range c.Steps {
		if s.Most == pattern.Unlimited {
			s.Most = -1
		}
		steps = append(steps, fmt.Sprintf("%s %d %s %d %d %t %t", s.Order, s.Takes, s.If, s.Least, s.Most, s.Optional, s.Consecutive))
	}
	for _, r := range c.records {
		records = append(records, fmt.Sprint(r.ID, r.Kind, r.N, r.Time))
	}
	return fmt.Sprintf("%d %s %d|%s|%s", c.Within, c.Skip, c.SkipTo, strings.Join(steps, ";"), strings.Join(records, ";"))
}

// flinkResults returns Flink's results for each case. It reports every partial match that runs out of time, after a "!".
// Of those, kappa's is the longest for each first record that has no match.
func flinkResults(t *testing.T, cases []patternCase) (all [][]string) {
	t.Helper()
	var input strings.Builder
	for _, c := range cases {
		fmt.Fprintln(&input, c)
	}
	cmd := javaCommandWith(t, "../scripts/flink", "java/flink", "Patterns")
	cmd.Stdin = strings.NewReader(input.String())
	output, err := cmd.Output()
	require.NoError(t, err)
	for line := range strings.Lines(string(output)) {
		var results []string
		longest, matched := map[string]string{}, map[string]bool{}
		for result := range strings.FieldsSeq(line) {
			shown, timedOut := strings.CutPrefix(result, "!")
			first, _, _ := strings.Cut(patterntest.TimeOut(shown), "+")
			if !timedOut {
				results, matched[first] = append(results, shown), true
			} else if strings.Count(shown, ":") > strings.Count(longest[first], ":") {
				longest[first] = shown
			}
		}
		for first, shown := range longest {
			if !matched[first] {
				results = append(results, patterntest.TimeOut(shown))
			}
		}
		slices.Sort(results)
		all = append(all, results)
	}
	require.Len(t, all, len(cases))
	return all
}

// patternDifferences are the cases in which kappa may differ from Flink on purpose. docs/patterns.md has the reasons.
var patternDifferences = map[string]func(c patternCase) bool{
	"ties": func(c patternCase) bool { return c.Naive(c.records).Ties },
	"a record that is both forbidden and the next step's": func(c patternCase) bool {
		return someStep(c, func(_, step, after patterntest.Step) bool {
			return step.Order == "NotFollowedBy" && step.Takes&after.Takes != 0
		})
	},
	"an absence after a repeat": func(c patternCase) bool {
		return someStep(c, func(before, step, _ patterntest.Step) bool { return step.Not() && before.Most > 1 })
	},
}

func someStep(c patternCase, test func(before, step, after patterntest.Step) bool) bool {
	padded := slices.Concat([]patterntest.Step{{}}, c.Steps, []patterntest.Step{{}})
	for i := range c.Steps {
		if test(padded[i], padded[i+1], padded[i+2]) {
			return true
		}
	}
	return false
}

// TestPatternsEqualFlink draws cases until it has enough to which no listed difference applies. Those must all be equal. Each
// difference must also be real: some case to which it alone applies has to differ.
func TestPatternsEqualFlink(t *testing.T) {
	var cases []patternCase
	var excuses []string
	for seed, plain := uint64(0), 0; plain < *patterns; seed++ {
		rng := rand.New(rand.NewPCG(seed, 7))
		c := patternCase{patterntest.Random(rng), patterntest.Records(rng, 6+rng.IntN(14))}
		var apply []string
		for name, applies := range patternDifferences {
			if applies(c) {
				apply = append(apply, name)
			}
		}
		if len(apply) == 0 {
			plain++
		}
		if len(apply) <= 1 {
			cases, excuses = append(cases, c), append(excuses, strings.Join(apply, ""))
		}
	}
	tried, differing, matching := map[string]int{}, map[string]int{}, 0
	for i, want := range flinkResults(t, cases) {
		got := cases[i].Run(t, cases[i].records, func() bool { return false })
		if tried[excuses[i]]++; !slices.Equal(want, got) {
			differing[excuses[i]]++
			if excuses[i] == "" {
				t.Errorf("%s\nFlink: %s\nkappa: %s", cases[i], want, got)
			}
		} else if excuses[i] == "" && len(got) > 0 && got[0][0] == 's' {
			matching++
		}
	}
	t.Logf("%d of %d patterns are equal, and %d of them have matches", tried[""]-differing[""], tried[""], matching)
	for name := range patternDifferences {
		t.Logf("%s: %d of %d differ", name, differing[name], tried[name])
		assert.Positive(t, differing[name], "no case shows the difference %q", name)
	}
}
