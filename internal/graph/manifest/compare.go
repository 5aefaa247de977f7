package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kappa/kappa/internal/base/shape"
)

// Conflicts returns a sentence for each way in which t would misread what was written to its topic.
func (t Internal) Conflicts(was Internal, detailed bool) (conflicts []string) {
	differ := func(what string, was, now string) {
		if was != now {
			conflicts = append(conflicts, what+" "+was+", and would now be "+now)
		}
	}
	subject, kind := t.String(), func(t Internal) string {
		// A grace period is among its node's settings.
		text, _, _ := strings.Cut(t.Store, ", grace ")
		if strings.HasSuffix(t.Store, " over windows") && !strings.HasSuffix(text, " over windows") {
			text += " over windows"
		}
		if detailed {
			text = strings.TrimSpace(text + " " + t.Mode)
		}
		return fmt.Sprintf("%q", text)
	}
	if differ(subject+" was", kind(was), kind(t)); len(conflicts) == 0 {
		differ("the layout of "+subject+" was", fmt.Sprint("format ", was.Format), fmt.Sprint("format ", t.Format))
		differ("the serdes of "+subject+" were", strings.Join(was.Serdes, ", "), strings.Join(t.Serdes, ", "))
	}
	if len(conflicts) == 0 {
		conflicts = ShapeConflicts(subject, was.Shapes, t.Shapes)
	}
	return conflicts
}

// ShapeConflicts compares the shapes of a topic's keys and values.
func ShapeConflicts(subject string, was, now []shape.Shape) (conflicts []string) {
	for i := range min(len(was), len(now)) {
		what, difference := "values", now[i].ValueDifference(was[i])
		if i == 0 {
			what, difference = "keys", cmp.Or(now[i].KeyDifference(was[i]), difference)
		}
		if difference != "" {
			conflicts = append(conflicts, fmt.Sprintf("the %s of %s %s", what, subject, difference))
		}
	}
	return conflicts
}

// Moves returns a sentence for each way in which t would look for keys elsewhere than they were put.
func (t Internal) Moves(was Internal) (conflicts []string) {
	if was.Partitioner != t.Partitioner {
		conflicts = append(conflicts, fmt.Sprintf("the partitioner of %s was %s, and would now be %s", t, was.Partitioner, t.Partitioner))
	}
	if was.Partitions != t.Partitions {
		conflicts = append(conflicts, fmt.Sprintf("the number of partitions of %s was %d, and would now be %d", t, was.Partitions, t.Partitions))
	}
	return conflicts
}

// Dropped returns the internal topics that an earlier topology used and m does not.
func (m *Manifest) Dropped(earlier *Manifest) []Internal {
	return slices.DeleteFunc(slices.Clone(earlier.Internal), func(was Internal) bool {
		now, ok := m.Find(was.Topic)
		return was.Retired || ok && !now.Retired
	})
}

// Gained returns the stores that m has and an earlier topology did not use.
func (m *Manifest) Gained(earlier *Manifest) []Internal {
	return slices.DeleteFunc(earlier.Dropped(m), func(t Internal) bool { return t.Store == "" })
}

// Inherit adds what an earlier topology made and m has no use for, so that it is still
// found when the application is reset or deleted.
func (m *Manifest) Inherit(earlier *Manifest) {
	m.Backfills, m.Alone = max(m.Backfills, earlier.Backfills), max(m.Alone, earlier.Alone)
	for _, was := range earlier.Internal {
		if _, ok := m.Find(was.Topic); !ok {
			was.Retired = true
			m.Internal = append(m.Internal, was)
		}
	}
	for _, was := range earlier.Outputs {
		if was.Owned && !slices.ContainsFunc(m.Outputs, func(o Output) bool { return o.Topic == was.Topic }) {
			m.Outputs = append(m.Outputs, was)
		}
	}
}

// Find returns one of the internal topics.
func (m *Manifest) Find(topic string) (Internal, bool) {
	if i := slices.IndexFunc(m.Internal, func(t Internal) bool { return t.Topic == topic }); i >= 0 {
		return m.Internal[i], true
	}
	return Internal{}, false
}

// String names the store, the repartition or the forwarding.
func (t Internal) String() string {
	if t.Forward {
		return "the forwarding of topic " + t.Name
	}
	if t.Store == "" {
		return fmt.Sprintf("repartition %q", t.Name)
	}
	return fmt.Sprintf("store %q", t.Name)
}
