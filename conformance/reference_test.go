package conformance

import (
	"maps"
	"slices"
	"strings"
)

// The naive references: kappa's documented rules as plain loops over a whole scenario.

func naiveRepartition(s scenario) (all []output) {
	for i, r := range s.records {
		all = append(all, output{i, s.keyOf(r), r.value, r.time})
	}
	return all
}

// lastInstant returns the time that a window's results have.
func (s scenario) lastInstant(key string) int64 {
	switch first := bounds(key)[0]; {
	case strings.HasPrefix(s.operator, "session"):
		return first
	case strings.HasPrefix(s.operator, "sliding"):
		return first + s.size
	default:
		return first + s.size - 1
	}
}

func (s scenario) result(cause int, key, value string) output {
	return output{cause, key, value, s.lastInstant(key)}
}

func naiveTimeWindows(s scenario) (all []output) {
	open := map[string]string{}
	for i, r := range s.records {
		for start := r.time - r.time%s.advance(); s.keyOf(r) != null && start >= 0 && start+s.size > r.time; start -= s.advance() {
			if key := windowKey(s.keyOf(r), start); s.origin(i) < start+s.size+s.grace {
				if open[key] = union(open[key], text(r.value)); !s.final() {
					all = append(all, s.result(i, key, open[key]))
				}
			}
		}
		for key, value := range open {
			if s.final() && s.origin(i) > s.lastInstant(key)+s.grace {
				all = append(all, s.result(i, key, value))
				delete(open, key)
			}
		}
	}
	return all
}

// accepted returns a topic's records that are not late, under their keys, in order of time.
func (s scenario) accepted(topic string, nullValues bool) map[string][]record {
	all := map[string][]record{}
	for i, r := range s.records {
		if key := s.keyOf(r); r.topic == topic && (key == null || !s.late(i)) && (nullValues || r.value != null) {
			all[key] = append(all[key], r)
		}
	}
	for _, records := range all {
		slices.SortStableFunc(records, func(a, b record) int { return int(a.time - b.time) })
	}
	return all
}

func valuesBetween(records []record, first, last int64) (set string) {
	for _, r := range records {
		if first <= r.time && r.time <= last {
			set = union(set, text(r.value))
		}
	}
	return set
}

func naiveSliding(s scenario) (all []output) {
	for key, records := range s.accepted(left, false) {
		starts := map[int64]bool{}
		for _, r := range records {
			starts[max(0, r.time-s.size)], starts[r.time+1] = true, true
		}
		for start := range starts {
			if set := valuesBetween(records, start, start+s.size); set != null && key != null {
				all = append(all, s.result(0, windowKey(key, start), set))
			}
		}
	}
	return all
}

func naiveSessions(s scenario) (all []output) {
	for key, records := range s.accepted(left, true) {
		first := 0
		for i, r := range records {
			if key != null && (i+1 == len(records) || records[i+1].time > r.time+s.size) {
				start := records[first].time
				all, first = append(all, s.result(0, windowKey(key, r.time, start), valuesBetween(records, start, r.time))), i+1
			}
		}
	}
	return all
}

func naiveSuppress(s scenario) (all []output) {
	held, due := map[string]record{}, map[string]int64{}
	for i, r := range s.records {
		if r.key != null {
			if _, ok := held[r.key]; !ok {
				due[r.key] = s.origin(i) + s.size
			}
			held[r.key] = r
		}
		for key, h := range held {
			if due[key] <= s.origin(i) {
				all = append(all, output{i, key, h.value, h.time})
				delete(held, key)
			}
		}
	}
	return all
}

func (s scenario) keepsLeft() bool { return !strings.HasSuffix(s.operator, "inner") }

func naiveStreamJoin(s scenario) (all []output) {
	lefts, rights := s.accepted(left, false), s.accepted(right, false)
	matches := func(key string, l, r record) bool {
		return key != null && l.time-s.size <= r.time && r.time <= l.time+s.step
	}
	for key, records := range lefts {
		for _, l := range records {
			before := len(all)
			for _, r := range rights[key] {
				if matches(key, l, r) {
					all = append(all, output{0, key, pair(l.value, r.value), max(l.time, r.time)})
				}
			}
			if len(all) == before && s.keepsLeft() {
				all = append(all, output{0, key, pair(l.value, null), l.time})
			}
		}
	}
	for key, records := range rights {
		for _, r := range records {
			if strings.HasSuffix(s.operator, "outer") && !slices.ContainsFunc(lefts[key], func(l record) bool { return matches(key, l, r) }) {
				all = append(all, output{0, key, pair(null, r.value), r.time})
			}
		}
	}
	return all
}

func naiveAsOf(s scenario) (all []output) {
	for key, records := range s.accepted(left, false) {
		for _, l := range records {
			var row record
			for j, v := range s.records {
				if v.topic == right && v.key == key && key != null && !s.late(j) && s.origin(j) <= l.time && v.time >= row.time {
					row = v
				}
			}
			if row.value != null || s.keepsLeft() {
				all = append(all, output{0, key, pair(l.value, row.value), l.time})
			}
		}
	}
	return all
}

// joinAfresh joins two whole tables after each record that counts, and emits every row.
func joinAfresh(s scenario, counts func(i int, old record) bool, target func(record) string) (all []output) {
	tables := map[string]map[string]record{left: {}, right: {}}
	for i, r := range s.records {
		if r.key == null || !counts(i, tables[r.topic][r.key]) {
			continue
		}
		tables[r.topic][r.key] = r
		for l := range maps.Values(tables[left]) {
			o, partner := output{i, l.key, null, max(r.time, l.time)}, tables[right][target(l)]
			if partner.value != null {
				o.time = max(o.time, partner.time)
			}
			if l.value != null && (partner.value != null || s.keepsLeft()) {
				o.value = pair(l.value, partner.value)
			}
			all = append(all, o)
		}
	}
	return all
}

func naiveForeignKey(s scenario) []output {
	return joinAfresh(s, func(int, record) bool { return true }, func(l record) string { return letter(l.value) })
}

func naiveVersioned(s scenario) []output {
	return joinAfresh(s, func(i int, old record) bool {
		return s.records[i].topic == right || !s.late(i) && s.records[i].time >= old.time
	}, func(l record) string { return l.key })
}
