package packed

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

// ReadPage shows see a page, which is valid only during the call. A missing page is an error.
type ReadPage func(run uint64, page uint32, see func([]byte)) error

// Store reads and writes the runs of one storage. It is safe for concurrent use.
type Store struct {
	read ReadPage
	// room is the bytes that are left for indexes.
	room atomic.Int64
	// blocks has those that reads often begin in. Each has one slot that it may be in.
	blocks []atomic.Pointer[keptBlock]
}

type keptBlock struct {
	run  uint64
	page uint32
	block
}

// keepOneIn is how seldom a block that has been read is kept. One that is popular soon will be,
// and the others cost no allocation.
const keepOneIn = 16

// New returns a Store that keeps up to so many bytes of indexes and blocks in memory.
func New(read ReadPage, memory int64) *Store {
	s := &Store{read: read, blocks: make([]atomic.Pointer[keptBlock], memory/4/blockSize+1)}
	s.room.Store(memory - memory/4)
	return s
}

// Load opens a run that was written earlier.
func (s *Store) Load(summary Summary) (*Run, error) {
	r := &Run{Summary: summary}
	for end := r.Pages; end > 0; end = r.sections[len(r.sections)-1].first {
		if err := s.read(r.ID, end-1, func(page []byte) { r.addSection(page, end-1) }); err != nil {
			return nil, err
		}
	}
	slices.Reverse(r.sections)
	return r, nil
}

func (r *Run) addSection(x index, page uint32) {
	bounds := x.bounds()
	blocks := bounds.len() - 1
	lower, _ := bounds.row(0)
	upper, _ := bounds.row(blocks)
	r.lower = string(lower)
	r.sections = append(r.sections, &section{upper: string(upper), first: page - uint32(blocks), last: page})
}

// Forget gives back the memory of a run that nobody will read again.
func (s *Store) Forget(r *Run) {
	for _, sec := range r.sections {
		if x := sec.kept.Swap(nil); x != nil {
			s.room.Add(int64(len(*x)))
		}
	}
	for page := range min(r.Pages, uint32(len(s.blocks))) {
		if kept := s.slot(r, page).Load(); kept != nil && kept.run == r.ID {
			s.slot(r, page).CompareAndSwap(kept, nil)
		}
	}
}

// Get returns a copy of a key's value in a stack of runs, or nil.
func (s *Store) Get(runs []*Run, key []byte) (value []byte, err error) {
	hash, found := xxhash.Sum64(key), false
	for i := len(runs) - 1; i >= 0 && !found && err == nil; i-- {
		var page uint32
		if page, found, err = s.locate(runs[i], key, hash); found {
			value, found, err = s.search(runs[i], page, key)
		}
	}
	return value, err
}

// locate returns the page that a key would be in, unless the run cannot have it.
func (s *Store) locate(r *Run, key []byte, hash uint64) (page uint32, maybe bool, err error) {
	if string(key) < r.lower || string(key) >= r.upper() {
		return 0, false, nil
	}
	sec := r.sections[r.sectionOf(key)]
	if x := sec.kept.Load(); x != nil {
		if !x.mayHave(hash) {
			return 0, false, nil
		}
		return sec.first + x.blockOf(key), true, nil
	}
	return s.locateOnDisk(r, sec, key, hash)
}

func (s *Store) locateOnDisk(r *Run, sec *section, key []byte, hash uint64) (page uint32, maybe bool, err error) {
	err = s.read(r.ID, sec.last, func(data []byte) {
		x := index(data)
		page, maybe = sec.first+x.blockOf(key), x.mayHave(hash)
		s.keep(sec, x)
	})
	return page, maybe && err == nil, err
}

// keep copies an index into memory if there is room.
func (s *Store) keep(sec *section, x index) {
	if size := int64(len(x)); s.room.Add(-size) < 0 || !sec.kept.CompareAndSwap(nil, new(slices.Clone(x))) {
		s.room.Add(size)
	}
}

// search looks in one block. A tombstone is found, and nil.
func (s *Store) search(r *Run, page uint32, key []byte) ([]byte, bool, error) {
	if b := s.keptBlock(r, page); b != nil {
		value, found := b.get(key)
		return value, found, nil
	}
	var value []byte
	var found bool
	err := s.read(r.ID, page, func(b []byte) {
		value, found = block(b).get(key)
		s.offerBlock(r, page, b)
	})
	return value, found, err
}

func (s *Store) slot(r *Run, page uint32) *atomic.Pointer[keptBlock] {
	return &s.blocks[(r.ID*0x9E3779B97F4A7C15>>32+uint64(page))%uint64(len(s.blocks))]
}

func (s *Store) keptBlock(r *Run, page uint32) block {
	if kept := s.slot(r, page).Load(); kept != nil && kept.run == r.ID && kept.page == page {
		return kept.block
	}
	return nil
}

func (s *Store) offerBlock(r *Run, page uint32, b block) {
	if len(b) <= blockSize && rand.IntN(keepOneIn) == 0 {
		s.slot(r, page).Store(&keptBlock{r.ID, page, slices.Clone(b)})
	}
}
