package manifest

import (
	"fmt"
	"slices"
	"strings"
)

// Conflicts returns a sentence for each way in which m would misread what an earlier
// topology has stored.
func (m *Manifest) Conflicts(earlier *Manifest) []string {
	var conflicts []string
	for _, now := range m.Internal {
		was, ok := earlier.Find(now.Topic)
		if !ok {
			continue
		}
		differ := func(what string, was, now string) {
			if was != now {
				conflicts = append(conflicts, what+" "+was+", and would now be "+now)
			}
		}
		subject := now.String()
		differ(subject+" was", fmt.Sprintf("%q", was.Store), fmt.Sprintf("%q", now.Store))
		if was.Store == now.Store {
			differ("the layout of "+subject+" was", fmt.Sprint("format ", was.Format), fmt.Sprint("format ", now.Format))
			differ("the serdes of "+subject+" were", strings.Join(was.Serdes, ", "), strings.Join(now.Serdes, ", "))
		}
		differ("the partitioner of "+subject+" was", was.Partitioner, now.Partitioner)
		differ("the number of partitions of "+subject+" was", fmt.Sprint(was.Partitions), fmt.Sprint(now.Partitions))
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
