package state

import "slices"

// rowOverhead estimates what a cached row costs besides its key and value: the
// row itself, a slot in the table, and a place in the index.
const rowOverhead = 200

// usage is memory in bytes. Dirty rows are also counted as pinned.
type usage struct{ clean, pinned, dirty int64 }

func (u *usage) add(d usage) {
	u.clean, u.pinned, u.dirty = u.clean+d.clean, u.pinned+d.pinned, u.dirty+d.dirty
}

// Cache is the memory budget that the stores of one goroutine share. It evicts
// clean rows by itself. Pinned rows are the owner's to bound, by committing and
// writing back.
type Cache struct {
	limit    int64
	total    usage
	sections []*section
	// lent is the bytes that operators hold besides rows.
	lent int64
	// yielded is the part of the limit that clean rows leave to the replicas.
	yielded int64
	// guessed is the part of the dirty rows' size that rests on no row seen so far.
	guessed int64
	// overflow, if set, gives the error for a change while more than mostDirty is dirty.
	overflow  func() error
	mostDirty int64
}

// NewCache returns a cache of limit bytes.
func NewCache(limit int64) *Cache { return &Cache{limit: limit} }

// LimitDirty has [Store.CheckRoom] fail with overflow's error while the changed
// rows certainly take more than so many bytes.
func (c *Cache) LimitDirty(bytes int64, overflow func() error) {
	c.mostDirty, c.overflow = bytes, overflow
}

// Dirty is the size of the rows changed since they were last sealed.
func (c *Cache) Dirty() int64 { return c.total.dirty }

// Pinned is the size of the rows that the backend does not hold yet.
func (c *Cache) Pinned() int64 { return c.total.pinned }

// Size is the size of all cached rows, and of what has been borrowed.
func (c *Cache) Size() int64 { return c.total.clean + c.total.pinned + c.lent }

// Needed is what the cache takes however little is left for clean rows.
func (c *Cache) Needed() int64 { return c.total.pinned + c.lent + min(c.total.clean, c.reserve()) }

// Yield has clean rows leave so many bytes of the limit to replicas which hold so many rows. If the cache could not take
// half of those, it keeps only the busiest: most lookups would miss anyway, and a small cache is the faster one then.
func (c *Cache) Yield(bytes, rows int64) {
	if c.yielded = max(bytes, 0); rows*rowOverhead > 2*c.limit {
		c.yielded = c.limit
	}
}

func (c *Cache) reserve() int64 { return c.limit / 8 }

// trim evicts from the sections with the most clean bytes. It goes a little
// below the limit, so that the search for a victim is rare.
//
// However much is pinned, it leaves some clean rows. Otherwise a page that was just
// read ahead would go at once, and be read again for each of its rows.
func (c *Cache) trim() {
	reserve, limit := c.reserve(), c.limit-c.yielded
	if c.Size() <= limit || c.total.clean <= reserve {
		return
	}
	over := func() bool { return c.total.clean > reserve && c.Size() > limit-c.limit/64 }
	for over() {
		victim := slices.MaxFunc(c.sections, func(a, b *section) int {
			return int(min(max(a.used.clean-b.used.clean, -1), 1))
		})
		floor := victim.used.clean / 2
		for victim.evict() && over() && victim.used.clean > floor {
			continue
		}
	}
}

func (c *Cache) forget(s *section) {
	u := s.used
	c.total.clean -= u.clean
	c.total.pinned -= u.pinned
	c.total.dirty -= u.dirty
	c.sections = slices.DeleteFunc(c.sections, func(other *section) bool { return other == s })
}
