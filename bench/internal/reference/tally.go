// Package reference says what each workload's output must be, by plain loops that use nothing of kappa's engine.
// For Nexmark, it compares one contender's output with another's.
package reference

import (
	"fmt"
	"hash/maphash"
)

var seed = maphash.MakeSeed()

// Result is a digest of an output, whatever its order. It means nothing to another process.
type Result struct {
	// table is set if only each key's last value counts, and a null deletes its key.
	table bool
	n     int
	sum   uint64
}

func hash(key, value []byte) uint64 {
	return maphash.Comparable(seed, [2]uint64{maphash.Bytes(seed, key), maphash.Bytes(seed, value)})
}

// Add expects one more record.
func (r *Result) Add(key, value []byte) { r.n, r.sum = r.n+1, r.sum+hash(key, value) }

// Equal returns an error unless both are the same.
func (r *Result) Equal(want *Result) error {
	switch {
	case r.n != want.n:
		return fmt.Errorf("wrong output: it has %d results, and should have %d", r.n, want.n)
	case r.sum != want.sum:
		return fmt.Errorf("wrong output: some of its %d results differ from the reference", r.n)
	}
	return nil
}

// Len returns the number of records, or of a table's rows.
func (r *Result) Len() int { return r.n }

// Tally follows an output, to compare it with a result.
type Tally struct {
	want *Result
	got  Result
	// rows has the hash of each key's last record, by the key's hash.
	rows map[uint64]uint64
}

// NewTally returns the tally of an empty output.
func NewTally(want *Result) *Tally {
	return &Tally{want: want, got: Result{table: want.table}, rows: map[uint64]uint64{}}
}

// Add takes the output's next record.
func (t *Tally) Add(key, value []byte) {
	if !t.want.table {
		t.got.Add(key, value)
		return
	}
	k := maphash.Bytes(seed, key)
	t.got.sum -= t.rows[k]
	if value == nil {
		delete(t.rows, k)
	} else {
		h := hash(key, value)
		t.rows[k], t.got.sum = h, t.got.sum+h
	}
	t.got.n = len(t.rows)
}

// Check returns an error unless the output so far is the result.
func (t *Tally) Check() error { return t.got.Equal(t.want) }
