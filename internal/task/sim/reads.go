package sim

// RowsRead returns how many rows tasks have asked their backends for, or passed in a scan of one.
// tag is the first byte of their keys, or empty for all.
func (c *Cluster) RowsRead(tag string) (total int) {
	for first, n := range c.rowsRead {
		if tag == "" || tag[0] == byte(first) {
			total += n
		}
	}
	return total
}

// readCounts counts rows by the first byte of their keys, and the empty key under 0.
type readCounts [256]int

func (r *readCounts) add(key []byte) {
	if len(key) == 0 {
		r[0]++
	} else {
		r[key[0]]++
	}
}

// countedSource counts each row that is read.
type countedSource struct {
	*storePartition
	counts *readCounts
}

func (s countedSource) Get(key []byte) ([]byte, error) {
	s.counts.add(key)
	return s.get(key)
}

func (s countedSource) Scan(from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	return s.shard.Scan(from, to, reverse, func(key, value []byte) bool {
		s.counts.add(key)
		return visit(key, value)
	})
}
