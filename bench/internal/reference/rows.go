package reference

import (
	"bytes"
	"hash/maphash"
	"strconv"
)

// Rows follows the output of a query whose rows are JSON objects, so that two programs' can be compared. Only the values of
// their fields count. Those have no commas, braces or escapes.
type Rows struct {
	Result
	// Tallied says that a row is a name and a count, and then anything. Only the total for each name matters.
	Tallied bool
	// last has the part of each key's last record in the result. Records with a key replace each other.
	last map[uint64]Result
}

// Add takes the output's next record, which may hold a list of rows.
func (r *Rows) Add(key, value []byte) {
	var part Result
	for row := range bytes.SplitSeq(value, []byte("}")) {
		if len(row) > 1 {
			n, digest := r.digest(row)
			part.n, part.sum = part.n+n, part.sum+uint64(n)*digest
		}
	}
	if r.n, r.sum = r.n+part.n, r.sum+part.sum; key == nil {
		return
	}
	if r.last == nil {
		r.last = map[uint64]Result{}
	}
	k := maphash.Bytes(seed, key)
	r.n, r.sum, r.last[k] = r.n-r.last[k].n, r.sum-r.last[k].sum, part
}

// digest also returns how many times a row counts.
func (r *Rows) digest(row []byte) (n int, digest uint64) {
	for field := range bytes.SplitSeq(row, []byte(",")) {
		_, value, named := bytes.Cut(field, []byte(":"))
		switch {
		case !named:
			continue
		case r.Tallied && digest != 0:
			n, _ = strconv.Atoi(string(value))
			return n, digest
		case value[0] != '"' && bytes.Contains(value, []byte(".")):
			value = bytes.TrimSuffix(bytes.TrimRight(value, "0"), []byte("."))
		}
		digest = maphash.Comparable(seed, [2]uint64{digest, maphash.Bytes(seed, value)})
	}
	return 1, digest
}
