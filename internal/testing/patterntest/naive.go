package patterntest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Outcome is what a pattern gives once time has ended.
type Outcome struct {
	// Results are sorted, and written by [Show] and [TimeOut].
	Results []string
	// Ties says that the pattern skips, and that two matches begin and end together. Ambiguous says that they are also
	// equally long, so that either may win.
	Ties, Ambiguous bool
}

// taken is a record's index and its step's.
type taken struct{ at, step int }

type found struct {
	path []taken
	// end is the index of the last record, or of none for a match that waits for the time limit.
	end int
}

// search has the records that are within the time limit of a first one.
type search struct {
	Spec
	records []Record
	matches []found
	// longest is the most records of a partial match that lasts to the time limit.
	longest int
}

// Naive follows the manual's rules, and knows nothing of how the library finds matches.
func (s Spec) Naive(records []Record) (o Outcome) {
	skipTo := 0
	for first, r := range records {
		end := first
		for end < len(records) && (s.Within == 0 || records[end].Time < r.Time+s.Within) {
			end++
		}
		x := &search{Spec: s, records: records[:end]}
		for _, step := range s.candidates(nil) {
			if x.takes(step, first, nil) {
				x.extend([]taken{{first, step}})
			}
		}
		if len(x.matches) == 0 && x.longest > 0 && s.Within > 0 && first >= skipTo {
			o.Results = append(o.Results, fmt.Sprintf("time-out:%d+%d", r.ID, x.longest-1))
		}
		slices.SortStableFunc(x.matches, func(a, b found) int { return cmp.Or(a.end-b.end, len(b.path)-len(a.path)) })
		for i := 0; i < len(x.matches) && first >= skipTo; i++ {
			m := x.matches[i]
			if s.Skip != "" && i+1 < len(x.matches) && x.matches[i+1].end == m.end {
				o.Ties, o.Ambiguous = true, o.Ambiguous || len(x.matches[i+1].path) == len(m.path)
			}
			o.Results, skipTo = append(o.Results, x.show(m.path)), max(skipTo, s.skipTo(m.path))
		}
	}
	slices.Sort(o.Results)
	return o
}

func (x *search) show(path []taken) string {
	var texts []string
	for _, t := range path {
		texts = append(texts, fmt.Sprintf("s%d:%d", t.step, x.records[t.at].ID))
	}
	return strings.Join(texts, ",")
}

func (s Spec) skipTo(path []taken) int {
	named := slices.DeleteFunc(slices.Clone(path), func(t taken) bool { return t.step != s.SkipTo })
	switch {
	case s.Skip == "ToNext":
		return path[0].at + 1
	case s.Skip == "PastLast":
		return path[len(path)-1].at + 1
	case s.Skip == "ToFirst" && len(named) > 0:
		return named[0].at
	case s.Skip == "ToLast" && len(named) > 0:
		return named[len(named)-1].at
	}
	return 0
}

// repeats returns a path's last step, and how many records that has.
func repeats(path []taken) (step, n int) {
	if len(path) == 0 {
		return -1, 0
	}
	step = path[len(path)-1].step
	return step, len(path) - slices.IndexFunc(path, func(t taken) bool { return t.step == step })
}

// candidates returns the steps that may take the next record. The number of steps stands for the pattern's end.
func (s Spec) candidates(path []taken) (steps []int) {
	last, n := repeats(path)
	if last >= 0 && n < s.Steps[last].Most {
		steps = append(steps, last)
	}
	if last >= 0 && n < s.Steps[last].Least {
		return steps
	}
	for i := last + 1; i < len(s.Steps); i++ {
		if s.Steps[i].Not() {
			continue
		}
		if steps = append(steps, i); !s.Steps[i].Optional {
			return steps
		}
	}
	return append(steps, len(s.Steps))
}

func (x *search) takes(step, at int, path []taken) bool {
	var before []Record
	for _, t := range path {
		before = append(before, x.records[t.at])
	}
	return x.Steps[step].is(x.records[at]) && x.Steps[step].holds(x.records[at], before)
}

// allowed reports that nothing between a path and the record at an index keeps a step from taking that. The index may be past the last.
func (x *search) allowed(path []taken, step, at int) bool {
	last, n := repeats(path)
	order, from := "FollowedByAny", path[len(path)-1].at+1
	switch {
	case step == last && x.Steps[step].Consecutive:
		order = "Next"
	case step == last:
		order = "FollowedBy"
	case step < len(x.Steps):
		order = x.Steps[step].Order
	}
	var not string
	if n >= x.Steps[last].Least && last+1 < len(x.Steps) {
		not = x.Steps[last+1].Order
	}
	for i := from; i < at; i++ {
		if order == "Next" || order == "FollowedBy" && x.takes(step, i, path) || not == "NotFollowedBy" && x.takes(last+1, i, path) {
			return false
		}
	}
	return not != "NotNext" || from == len(x.records) || !x.takes(last+1, from, path)
}

func (x *search) extend(path []taken) {
	last, end := path[len(path)-1].at, len(x.records)
	for _, step := range x.candidates(path) {
		switch {
		case step < len(x.Steps):
			for at := last + 1; at < end; at++ {
				if x.takes(step, at, path) && x.allowed(path, step, at) {
					x.extend(append(slices.Clip(path), taken{at, step}))
				}
			}
			if x.allowed(path, step, end) {
				x.longest = max(x.longest, len(path))
			}
		case !x.Steps[step-1].Not():
			x.matches = append(x.matches, found{path, last})
		case x.allowed(path, step, end):
			x.matches = append(x.matches, found{path, end})
		}
	}
}
