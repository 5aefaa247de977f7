package packed

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/state/backend"
)

// stack is a shard on pages in memory.
type stack struct {
	*testing.T
	*Store
	pages [][][]byte
	runs  []*Run
	// reads counts pages, and written bytes. The read numbered failAt fails.
	reads, written, failAt int
}

func newStack(t *testing.T, memory int64) *stack {
	t.Helper()
	s := &stack{T: t}
	s.Store = New(func(run uint64, page uint32, see func([]byte)) error {
		if s.reads++; s.reads == s.failAt {
			return assert.AnError
		}
		lent := bytes.Clone(s.pages[run][page])
		see(lent)
		clear(lent)
		return nil
	}, memory)
	return s
}

func (s *stack) output() Output {
	id := len(s.pages)
	s.pages = append(s.pages, nil)
	return Output{ID: uint64(id), Put: func(page []byte) error {
		s.pages[id], s.written = append(s.pages[id], bytes.Clone(page)), s.written+len(page)
		return nil
	}}
}

func (s *stack) push(r *Run, err error) {
	require.NoError(s, err)
	if r != nil {
		s.runs = append(s.runs, r)
	}
}

func (s *stack) write(rows map[string][]byte) {
	var changes []backend.Change
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		changes = append(changes, backend.Change{Key: key, Value: rows[key]})
	}
	s.push(s.Write(s.output(), s.runs, changes))
}

func (s *stack) merge(from int) {
	r, err := s.Merge(s.output(), s.runs, from)
	for _, old := range s.runs[from:] {
		s.Forget(old)
		s.pages[old.ID] = nil
	}
	s.runs = s.runs[:from]
	s.push(r, err)
}

func (s *stack) settle(use Use) {
	for from, ok := Plan(s.runs, 0, use); ok; from, ok = Plan(s.runs, 0, use) {
		s.merge(from)
	}
}

func (s *stack) size() (sum int) {
	for _, r := range s.runs {
		sum += int(r.Size)
	}
	return sum
}

func numbered(from, until int, value []byte) map[string][]byte {
	rows := map[string][]byte{}
	for i := from; i < until; i++ {
		rows[fmt.Sprintf("%010d", uint64(i)*2_654_435_761%10_000_000_000)] = value
	}
	return rows
}

func TestAgreesWithAModel(t *testing.T) {
	for seed, memory := range []int64{0, 16 << 10, 16 << 20} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		// Long keys fill a section with few blocks.
		newKey := func() string {
			key := strings.Repeat("k", random.IntN(3)/2*900)
			for range random.IntN(6) {
				key += "\x00\x01a\xff"[random.IntN(4):][:1]
			}
			return key
		}
		bound := func() []byte {
			if random.IntN(4) == 0 {
				return nil
			}
			return []byte(newKey())
		}
		s, model, sections := newStack(t, memory), map[string][]byte{}, 0
		for step := range 150 {
			rows, deletes := map[string][]byte{}, random.IntN(11)
			for range random.IntN(1 << random.IntN(11)) {
				key := newKey()
				if rows[key] = nil; random.IntN(10) >= deletes {
					rows[key] = fmt.Appendf(nil, "%*d", random.IntN(100<<(random.IntN(100)/99*10)), step)
				}
			}
			s.write(rows)
			maps.Copy(model, rows)
			maps.DeleteFunc(model, func(_ string, value []byte) bool { return value == nil })
			if len(s.runs) > 0 && random.IntN(5) == 0 {
				s.merge(random.IntN(len(s.runs)))
			}
			for i, r := range s.runs {
				if sections = max(sections, len(r.sections)); random.IntN(10) == 0 {
					s.Forget(r)
					var err error
					s.runs[i], err = s.Load(r.Summary)
					require.NoError(t, err)
				}
			}

			keys := slices.Sorted(maps.Keys(model))
			for range 6 {
				key := newKey()
				value, err := s.Get(s.runs, []byte(key))
				require.NoError(t, err)
				require.Equal(t, model[key], value, "seed %d, step %d", seed, step)

				from, to, reverse, limit := bound(), bound(), random.IntN(2) == 0, 1<<random.IntN(12)
				want := slices.DeleteFunc(slices.Clone(keys), func(k string) bool { return k < string(from) || to != nil && k >= string(to) })
				if reverse {
					slices.Reverse(want)
				}
				var got []string
				require.NoError(t, s.Scan(s.runs, from, to, reverse, func(key, value []byte) bool {
					got = append(got, string(key))
					return bytes.Equal(model[string(key)], value) && len(got) < limit
				}))
				require.True(t, slices.Equal(want[:min(limit, len(want))], got), "seed %d, step %d", seed, step)
			}
			require.GreaterOrEqual(t, s.room.Load(), int64(0))
		}
		require.Greater(t, sections, 3)
		for _, r := range s.runs {
			s.Forget(r)
		}
		assert.Equal(t, memory-memory/4, s.room.Load())
		for i := range s.blocks {
			require.Nil(t, s.blocks[i].Load())
		}
	}
}

func TestAnAbsentKeySeldomCostsAPageAndNeverAnAllocation(t *testing.T) {
	const rows = 20_000
	s := newStack(t, 1<<20)
	s.write(numbered(0, rows, []byte("value")))
	var free []byte
	for key := range numbered(rows, 2*rows, nil) {
		before := s.reads
		value, err := s.Get(s.runs, []byte(key))
		require.NoError(t, err)
		require.Nil(t, value)
		if s.reads == before {
			free = []byte(key)
		}
	}
	assert.Less(t, s.reads, rows/100)
	assert.Zero(t, testing.AllocsPerRun(100, func() { _, _ = s.Get(s.runs, free) }))
}

func TestAFailedReadFailsWhateverNeededIt(t *testing.T) {
	s := newStack(t, 0)
	s.write(numbered(0, 1000, []byte("old")))
	s.write(numbered(0, 500, nil))
	s.write(numbered(400, 600, []byte("new")))
	for name, use := range map[string]func() error{
		"Get":   func() error { _, err := s.Get(s.runs, []byte("2654435761")); return err },
		"Scan":  func() error { return s.Scan(s.runs, []byte("1"), nil, false, func(_, _ []byte) bool { return true }) },
		"Merge": func() error { _, err := s.Merge(s.output(), s.runs, 1); return err },
	} {
		for s.failAt = 1; ; s.failAt += 1 + s.failAt/10 {
			s.reads = 0
			err := use()
			if s.reads < s.failAt {
				require.NoError(t, err, name)
				require.Greater(t, s.failAt, 1, name)
				break
			}
			require.ErrorIs(t, err, assert.AnError, name)
		}
	}
}

func TestMergesBoundRunsCopyingAndWaste(t *testing.T) {
	const writes, perWrite = 200, 400
	value := make([]byte, 100)
	each := perWrite * rowSize(10, len(value))
	for name, tc := range map[string]struct {
		rows               func(i int) map[string][]byte
		use                Use
		runs, copies, size int
	}{
		"Restore": {func(i int) map[string][]byte { return numbered(i*perWrite, (i+1)*perWrite, value) }, Unread, 40, 3, writes},
		"Growth":  {func(i int) map[string][]byte { return numbered(i*perWrite, (i+1)*perWrite, value) }, Scanned, 12, 5, writes},
		"Overwrites": {func(i int) map[string][]byte {
			return numbered(i%10*perWrite, (i%10+1)*perWrite, value)
		}, Unread, 24, 3, 24},
		"Queue": {func(i int) map[string][]byte {
			rows := numbered(i*perWrite, (i+1)*perWrite, value)
			maps.Copy(rows, numbered(max(i-10, 0)*perWrite, max(i-9, 0)*perWrite, nil))
			return rows
		}, Unread, 24, 3, 24},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, 1<<20)
			for i := range writes {
				s.write(tc.rows(i))
				s.settle(tc.use)
				require.LessOrEqual(t, len(s.runs), tc.runs)
				require.LessOrEqual(t, s.size(), tc.size*each)
			}
			assert.Less(t, s.written, tc.copies*writes*each)
		})
	}
}

func TestLargeRowsAreInFewRuns(t *testing.T) {
	s := newStack(t, 0)
	for i := range 40 {
		s.write(numbered(i, i+1, make([]byte, 100<<10)))
		s.settle(Unread)
		require.Less(t, len(s.runs), 10)
	}
}

// Pages are decoded only once they have passed their checksum, so what matters is that any rows come back.
func FuzzRows(f *testing.F) {
	f.Add([]byte("a=1,b=2;a,ab=3;b"), uint16(3000))
	f.Fuzz(func(t *testing.T, script []byte, padding uint16) {
		s, model := newStack(t, 1<<20), map[string][]byte{}
		for write := range bytes.SplitSeq(script[:min(len(script), 400)], []byte(";")) {
			rows := map[string][]byte{}
			for row := range bytes.SplitSeq(write, []byte(",")) {
				key, value, set := bytes.Cut(row, []byte("="))
				if rows[string(key)] = nil; set {
					rows[string(key)] = append(make([]byte, 1+int(padding)), value...)
				}
			}
			s.write(rows)
			s.settle(Unread)
			maps.Copy(model, rows)
		}
		for key, want := range model {
			got, err := s.Get(s.runs, []byte(key))
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
		maps.DeleteFunc(model, func(_ string, value []byte) bool { return value == nil })
		var keys []string
		require.NoError(t, s.Scan(s.runs, nil, nil, false, func(key, _ []byte) bool { keys = append(keys, string(key)); return true }))
		require.Equal(t, slices.Sorted(maps.Keys(model)), keys)
	})
}
