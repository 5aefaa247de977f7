package packed

import "slices"

const (
	// tiny is the size below which runs count as alike, and waste as none.
	tiny = 32 << 10
	// large is the size above which disk space matters more than copying.
	large = 64 << 20
)

// Use is how a stack is being read. Its value is the number of runs of a like size at which those are merged.
type Use int

// A scan reads a block of each run, where a lookup asks only its filter. Without either, as in
// a restore, it pays to wait longest and copy each row least often.
const (
	Scanned  Use = 4
	LookedUp Use = 16
	Unread   Use = 32
)

// Plan says whether to merge runs[from:] now. The first busy runs are being merged already.
//
// All are merged once half of their bytes are waste, or two fifths if they are large. Otherwise a run is
// merged with all the newer ones when those have grown to several times its size, so that the number of
// runs, and how often a row is copied, grow with the logarithm of the size.
func Plan(runs []*Run, busy int, use Use) (from int, ok bool) {
	fanIn := int(use)
	// A merge or a scan holds a block of each run, so large rows must not be in many.
	if slices.ContainsFunc(runs, func(r *Run) bool { return r.Size/int64(r.Pages) > 8*blockSize }) {
		fanIn = int(Scanned)
	}
	var newer, size, waste int64
	for i := len(runs) - 1; i >= busy; i-- {
		own := max(runs[i].Size, tiny)
		if len(runs)-i >= fanIn && newer >= own*int64(fanIn-1)*7/8 {
			from, ok = i, true
		}
		newer, size, waste = newer+own, size+runs[i].Size, waste+runs[i].Waste
	}
	if busy == 0 && waste > tiny && (2*waste >= size || size > large && 5*waste >= 2*size) {
		return 0, true
	}
	return from, ok
}
