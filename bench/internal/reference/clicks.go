package reference

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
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

// ByAd is the tumbling count of clicks by the ad in their values.
func ByAd(in records) *Result {
	return Windows(func(yield func(input.Record) bool) {
		for r := range in {
			if r.Key = field(r.Value, `"ad":"`, '"'); !yield(r) {
				return
			}
		}
	}, time.Minute)
}

// field returns what lies between a name and an end in a click.
func field(click []byte, name string, end byte) []byte {
	_, rest, _ := bytes.Cut(click, []byte(name))
	return rest[:bytes.IndexByte(rest, end)]
}

func costOf(click []byte) int {
	cost, _ := strconv.Atoi(string(field(click, `"cost":`, '}')))
	return cost
}

// Map is each click's ad and page, and its cost doubled.
func Map(in records) *Result {
	var result Result
	var b []byte
	for r := range in {
		b = append(append(b[:0], `{"ad":"`...), field(r.Value, `"ad":"`, '"')...)
		b = append(append(b, `","page":"`...), field(r.Value, `"page":"`, '"')...)
		b = strconv.AppendInt(append(b, `","charge":`...), 2*int64(costOf(r.Value)), 10)
		result.Add(r.Key, append(b, '}'))
	}
	return &result
}

// Profile is each key's number of clicks, their cost, and their last five pages.
func Profile(in records) *Result {
	type profile struct {
		clicks, cost int
		pages        [5]string
	}
	profiles := map[string]*profile{}
	for r := range in {
		p := profiles[string(r.Key)]
		if p == nil {
			p = new(profile)
			profiles[string(r.Key)] = p
		}
		copy(p.pages[:], p.pages[1:])
		p.clicks, p.cost, p.pages[4] = p.clicks+1, p.cost+costOf(r.Value), string(field(r.Value, `"page":"`, '"'))
	}
	result := Result{table: true}
	for key, p := range profiles {
		result.Add([]byte(key), fmt.Appendf(nil, `{"clicks":%d,"cost":%d,"pages":["%s"]}`, p.clicks, p.cost, strings.Join(p.pages[max(5-p.clicks, 0):], `","`)))
	}
	return &result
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
			rows[string(r.Key)] = bytes.Clone(r.Value)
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
			r.Value = bytes.Clone(r.Value)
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
