package reference

import (
	"iter"
	"slices"
	"time"

	"github.com/kappa/kappa/bench/internal/input"
)

type records = iter.Seq[input.Record]

// Copy is the records whose keys do not end in 0.
func Copy(in records) *Result {
	var result Result
	for r := range in {
		if r.Key[len(r.Key)-1] != '0' {
			result.Add(r.Key, r.Value)
		}
	}
	return &result
}

func counted(counts map[string]int64) *Result {
	result := Result{table: true}
	for key, n := range counts {
		result.Add([]byte(key), input.Long(n))
	}
	return &result
}

// Count is the number of records of each key.
func Count(in records) *Result {
	counts := map[string]int64{}
	for r := range in {
		counts[string(r.Key)]++
	}
	return counted(counts)
}

// starts returns the starts of the windows that contain a time.
func starts(t int64, size, advance time.Duration) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		step := advance.Milliseconds()
		for start := t / step * step; start+size.Milliseconds() > t; start -= step {
			if !yield(start) {
				return
			}
		}
	}
}

// Windows is the number of records of each key in each minute, for minutes that start every advance.
func Windows(in records, advance time.Duration) *Result {
	counts := map[string]int64{}
	for r := range in {
		for start := range starts(r.Time, time.Minute, advance) {
			counts[string(r.Key)+string(input.Long(start))]++
		}
	}
	return counted(counts)
}

// Final is the tumbling count, with each window written exactly once.
func Final(in records) *Result {
	result := Windows(in, time.Minute)
	result.table = false
	return result
}

// ByAd is the tumbling count of n clicks by the ad in their values.
func ByAd(n int) *Result {
	return Windows(func(yield func(input.Record) bool) {
		for i := range n {
			if !yield(input.Record{Key: input.AdOf(i), Time: input.TimeOf(i)}) {
				return
			}
		}
	}, time.Minute)
}

// Sessions is the number of records in each run of a key's records that are at most 3 s apart.
func Sessions(in records) *Result {
	times := map[string][]int64{}
	for r := range in {
		times[string(r.Key)] = append(times[string(r.Key)], r.Time)
	}
	counts := map[string]int64{}
	for key, ts := range times {
		first := 0
		for i, t := range ts {
			if i == len(ts)-1 || ts[i+1]-t > 3000 {
				counts[key+string(input.Long(t, ts[first]))] = int64(i + 1 - first)
				first = i + 1
			}
		}
	}
	return counted(counts)
}

// Pattern is the last click of each three of a key within 5 s whose costs end in 0 to 2, 3 to 5 and 6 to 9, each being the first that can be.
func Pattern(in records) *Result {
	type begun struct {
		time  int64
		steps byte
	}
	var result Result
	open := map[string][]begun{}
	for r := range in {
		var kept []begun
		step := min((r.Value[len(r.Value)-2]-'0')/3, 2)
		for _, b := range append(open[string(r.Key)], begun{time: r.Time}) {
			if b.steps == step {
				b.steps++
			}
			switch {
			case b.steps == 0 || r.Time-b.time >= 5000:
			case b.steps == 3:
				result.Add(r.Key, r.Value)
			default:
				kept = append(kept, b)
			}
		}
		open[string(r.Key)] = kept
	}
	return &result
}

// TableJoin is each click followed by its key's row.
func TableJoin(in records) *Result {
	var result Result
	rows := map[string][]byte{}
	for r := range in {
		if r.Topic == "table" {
			rows[string(r.Key)] = r.Value
		} else if row, found := rows[string(r.Key)]; found {
			result.Add(r.Key, slices.Concat(r.Value, row))
		}
	}
	return &result
}

// StreamJoin is each left record followed by each right one that has its key and is within 5 s of it.
func StreamJoin(in records) *Result {
	rights := map[string][]input.Record{}
	for r := range in {
		if r.Topic == "right" {
			rights[string(r.Key)] = append(rights[string(r.Key)], r)
		}
	}
	var result Result
	for l := range in {
		for _, r := range rights[string(l.Key)] {
			if l.Topic == "left" && max(l.Time-r.Time, r.Time-l.Time) <= 5000 {
				result.Add(l.Key, slices.Concat(l.Value, r.Value))
			}
		}
	}
	return &result
}
