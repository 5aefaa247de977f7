package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// event is a line of a generated file. Its times are in seconds.
type event struct {
	key, line  string
	at, origin int64
}

// disordered returns events as four partitions with a delay of 20 s see them.
// Their lines are spelt as no encoder would spell them again.
func disordered() []event {
	random := rand.New(rand.NewPCG(3, 3))
	all := make([]event, 2000)
	var highest [4]int64
	for i := range all {
		e := &all[i]
		e.at = 1_357_000_000 + int64(i) - random.Int64N(150)
		highest[i%4] = max(highest[i%4], e.at)
		e.origin = max(e.at, highest[i%4]-20)
		key := "null"
		if random.IntN(20) > 0 {
			e.key = fmt.Sprint("k", random.IntN(6))
			key = `"` + e.key + `"`
		}
		e.line = fmt.Sprintf("\t"+`{"t" : %d, "k":%s, "note":"<é\u00e9>"} `, e.at*1000, key) + []string{"\n", "\r\n"}[random.IntN(2)]
	}
	return all
}

type span struct {
	key        string
	start, end int64
}

// plainLoop counts events that all have keys, and returns the lines of the late ones.
type plainLoop func([]event) (counts map[span]int64, late []string)

func plainHopping(size, hop, grace int64) plainLoop {
	return func(all []event) (counts map[span]int64, late []string) {
		counts = map[span]int64{}
		for _, e := range all {
			counted := false
			for start := e.at - e.at%hop; start+size > e.at; start -= hop {
				if e.origin < start+size+grace {
					counts[span{e.key, start, start + size}]++
					counted = true
				}
			}
			if !counted {
				late = append(late, e.line)
			}
		}
		return counts, late
	}
}

func plainSessions(gap, grace int64) plainLoop {
	return func(all []event) (counts map[span]int64, late []string) {
		counts = map[span]int64{}
		times := map[string][]int64{}
		for _, e := range all {
			if e.origin > e.at+grace {
				late = append(late, e.line)
			} else {
				times[e.key] = append(times[e.key], e.at)
			}
		}
		for key, at := range times {
			slices.Sort(at)
			first := 0
			for i := range at {
				if i == len(at)-1 || at[i+1]-at[i] > gap {
					counts[span{key, at[first], at[i]}] = int64(i + 1 - first)
					first = i + 1
				}
			}
		}
		return counts, late
	}
}

func parseCounts(t *testing.T, stdout string) (counts map[span]int64, total int) {
	t.Helper()
	counts = map[span]int64{}
	var previous result
	for line := range strings.Lines(stdout) {
		var r result
		require.NoError(t, json.Unmarshal([]byte(line), &r))
		require.Positive(t, cmp.Or(r.Start.Compare(previous.Start), cmp.Compare(r.Key, previous.Key)), "out of order or repeated: %s", line)
		counts[span{r.Key, r.Start.Unix(), r.End.Unix()}] = r.Count
		total, previous = total+int(r.Count), r
	}
	return counts, total
}

func TestWindowKindsEqualPlainLoops(t *testing.T) {
	all := disordered()
	var file strings.Builder
	for _, e := range all {
		file.WriteString(e.line)
	}
	path := writeFile(t, "events.jsonl", file.String())
	keyed := slices.DeleteFunc(slices.Clone(all), func(e event) bool { return e.key == "" })
	withoutKey := len(all) - len(keyed)

	for flags, loop := range map[string]plainLoop{
		"-window 1m":                      plainHopping(60, 60, 0),
		"-window 1m -grace 30s":           plainHopping(60, 60, 30),
		"-window 1m -hop 25s -grace 10s":  plainHopping(60, 25, 10),
		"-gap 10s":                        plainSessions(10, 0),
		"-gap 10s -grace 1m -instances 2": plainSessions(10, 60),
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			wantCounts, wantLate := loop(keyed)
			require.NotEmpty(t, wantLate)
			latePath := filepath.Join(t.TempDir(), "late")
			code, stdout, stderr := execute(t, append(strings.Fields(flags), "-key", "k", "-time", "t", "-delay", "20s", "-late", latePath, path)...)
			require.Zero(t, code, stderr)

			counts, counted := parseCounts(t, stdout)
			assert.Equal(t, wantCounts, counts)
			late := readFile(t, latePath)
			assert.Equal(t, strings.Join(wantLate, ""), late)
			assert.Contains(t, stderr, fmt.Sprintf("read %d, late %d, without key %d\n", len(all), len(wantLate), withoutKey))
			if strings.Contains(flags, "-hop") {
				assert.Contains(t, stderr, "late for some of their windows")
			} else {
				assert.Equal(t, len(all), counted+strings.Count(late, "\n")+withoutKey)
			}
		})
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestLateFileIsWrittenWhenEmpty(t *testing.T) {
	for _, path := range []string{filepath.Join(t.TempDir(), "new"), writeFile(t, "old", "from an earlier run\n")} {
		code, _, stderr := execute(t, "-partitions", "1", "-late", path)
		require.Zero(t, code, stderr)
		assert.Empty(t, readFile(t, path))
	}
}

func TestLateFileIsNeverTheInput(t *testing.T) {
	content := fmt.Sprintf(`{"k":"a","t":%q}`, time.UnixMilli(0).Format(time.RFC3339))
	input := writeFile(t, "events", content)
	require.NoError(t, os.Symlink(input, input+".soft"))
	require.NoError(t, os.Link(input, input+".hard"))
	for _, late := range []string{input, filepath.Dir(input) + "/./events", input + ".soft", input + ".hard"} {
		code, _, stderr := execute(t, "-key", "k", "-time", "t", "-late", late, input)
		assert.Equal(t, 2, code)
		assert.Contains(t, stderr, "would overwrite it")
		assert.Equal(t, content, readFile(t, input))
	}
}
