package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/kappa/kappa"
)

// result is one line of output.
type result struct {
	Key   string    `json:"key"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Count int64     `json:"count"`
}

// printCounts writes JSON Lines in order of start and then key.
func printCounts(w io.Writer, counts map[windowKey]int64) error {
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, k := range slices.SortedFunc(maps.Keys(counts), func(a, b windowKey) int {
		return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Key.Value, b.Key.Value))
	}) {
		if err := encoder.Encode(result{Key: k.Key.Value, Start: k.Start, End: k.End, Count: counts[k]}); err != nil {
			return err
		}
	}
	return out.Flush()
}

func printSummary(w io.Writer, statuses []kappa.Status) {
	var read, late, partlyLate, withoutKey int64
	for _, s := range statuses {
		read += s.Counts.Read
		late += s.Counts.Late
		partlyLate += s.Counts.PartlyLate
		withoutKey += s.Counts.NullKeys
	}
	fmt.Fprintf(w, "read %d, late %d, without key %d\n", read, late, withoutKey)
	if late > 0 {
		fmt.Fprintln(w, "late events are not in the counts; raise -delay or -grace to include them")
	}
	if partlyLate > 0 {
		fmt.Fprintf(w, "%d more were late for some of their windows, and are counted in the rest\n", partlyLate)
	}
}
