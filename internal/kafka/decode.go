package kafka

import (
	"cmp"
	"slices"

	"github.com/kappa/kappa/internal/batch"
	"github.com/kappa/kappa/internal/spare"
)

// maxSpan is the size beyond which no more batches of an answer are decompressed.
const maxSpan = 16 << 20

// span is what one partition's part of a fetch answer amounts to.
type span struct {
	// Packed has the committed records, and as Next the position after the last whole batch.
	Packed
	// size is the bytes that it holds, and wasted those that were fetched and are not held.
	size, wasted int
	// cutOff says that the answer ended within its first batch.
	cutOff bool
}

// decodeBlock picks the committed records of a block from offset on, and takes over its memory.
func decodeBlock(from *block, offset int64) (span, error) {
	s := span{Packed: Packed{Reach: Reach{Next: offset, Stable: from.stable, High: from.high}}}
	aborts := newAbortFilter(from.aborted)
	// unpacked has what was compressed. Bodies stay valid where it was before it grew.
	var unpacked []byte
	inPlace := false
	for log := from.log; len(log) > 0 && len(unpacked) < maxSpan; {
		b, rest, err := batch.Cut(log)
		if err != nil {
			return s, err
		}
		if b == nil {
			s.cutOff = len(log) == len(from.log)
			break
		}
		if s.Next, log = max(s.Next, b.LastOffset()+1), rest; !aborts.visible(b) || b.Count() == 0 {
			continue
		}
		if b.Compressed() && unpacked == nil {
			unpacked = spare.Bytes.Get(4 * len(from.log))
		}
		var r batch.Reader
		if r, unpacked, err = b.Open(unpacked); err != nil {
			return s, err
		}
		// Whole batches come back, so the first may begin before offset.
		s.batches, s.count, inPlace = append(s.batches, packedBatch{r, offset}), s.count+b.Count(), inPlace || !b.Compressed()
	}
	if s.memory, s.size = [][]byte{unpacked}, len(unpacked); inPlace {
		s.memory, s.size = append(s.memory, from.log), s.size+len(from.log)
	} else {
		s.wasted = len(from.log)
		spare.Bytes.Put(from.log)
	}
	return s, nil
}

// abortFilter follows which producers are inside an aborted transaction.
type abortFilter struct {
	// ahead holds the transactions not reached yet, in order.
	ahead  []abortedTransaction
	inside map[int64]bool
}

func newAbortFilter(aborted []abortedTransaction) abortFilter {
	if len(aborted) == 0 {
		return abortFilter{}
	}
	slices.SortFunc(aborted, func(a, b abortedTransaction) int { return cmp.Compare(a.first, b.first) })
	return abortFilter{ahead: aborted, inside: map[int64]bool{}}
}

// visible reports whether b holds committed data. It must be shown every batch, in order.
func (f *abortFilter) visible(b batch.Batch) bool {
	for len(f.ahead) > 0 && f.ahead[0].first <= b.LastOffset() {
		f.inside[f.ahead[0].producer] = true
		f.ahead = f.ahead[1:]
	}
	if !b.Control() {
		return !b.Transactional() || !f.inside[b.Producer()]
	}
	if f.inside[b.Producer()] && b.Aborts() {
		delete(f.inside, b.Producer())
	}
	return false
}
