package conformance

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// form reduces an output to what is compared. It may alter its argument.
type form func([]output) []output

// sequence keeps everything: order, cause, key, value and time.
func sequence(all []output) []output { return all }

// byKey ignores the order of different keys among the outputs of one input.
func byKey(all []output) []output {
	slices.SortStableFunc(all, func(a, b output) int { return cmp.Or(a.cause-b.cause, strings.Compare(a.key, b.key)) })
	return all
}

// realDeletes drops the tombstones of rows that are absent.
func realDeletes(all []output) (kept []output) {
	present := map[string]bool{}
	for _, o := range all {
		if o.value != null || present[o.key] {
			kept = append(kept, o)
		}
		present[o.key] = o.value != null
	}
	return kept
}

func realDeletesByKey(all []output) []output { return byKey(realDeletes(all)) }

// changes is byKey, less the updates that leave their row as it was.
func changes(all []output) (kept []output) {
	rows := map[string]string{}
	for _, o := range byKey(all) {
		if o.value != rows[o.key] {
			kept = append(kept, o)
		}
		rows[o.key] = o.value
	}
	return kept
}

func untimedChanges(all []output) []output {
	for i := range all {
		all[i].time = 0
	}
	return changes(all)
}

// multiset ignores order and cause. It leaves out endKey, whose windows never end.
func multiset(all []output) []output {
	all = slices.DeleteFunc(all, func(o output) bool { return strings.HasPrefix(o.key, endKey) })
	for i := range all {
		all[i].cause = 0
	}
	slices.SortFunc(all, func(a, b output) int {
		return cmp.Or(cmp.Compare(a.time, b.time), strings.Compare(a.key, b.key), strings.Compare(a.value, b.value))
	})
	return all
}

// lastTable keeps each key's last output, unless that is a delete.
func lastTable(all []output) []output {
	rows := map[string]output{}
	for _, o := range all {
		if rows[o.key] = o; o.value == null {
			delete(rows, o.key)
		}
	}
	return multiset(slices.Collect(maps.Values(rows)))
}
