package survey

import "slices"

// Placement is how the records of a sub-topology with state have come to its tasks, since it began or was last rescaled.
type Placement struct {
	Sub   string `json:"sub"`
	Tasks int32  `json:"tasks"`
	// Hashes names those that place its keys.
	Hashes []string `json:"hashes"`
	// Read counts the records of the user's topics, and Forwarded those that were read by another task than their key's.
	Read      int64 `json:"read"`
	Forwarded int64 `json:"forwarded"`
	// Busiest is the task that has handled the most records, and Skew how many times the mean that is. It is 0 if there are none.
	Busiest int32   `json:"busiest"`
	Skew    float64 `json:"skew"`
}

// Placements has one for each sub-topology that keeps state by key.
func (l *Look) Placements() (all []Placement) {
	for _, sub := range l.Manifest.Subs {
		p := Placement{Sub: sub.ID, Tasks: sub.Tasks}
		for _, t := range l.Manifest.Internal {
			if t.Sub == sub.ID && t.Store != "" && t.Hash != "" && !t.Retired && !slices.Contains(p.Hashes, t.Hash) {
				p.Hashes = append(p.Hashes, t.Hash)
			}
		}
		if len(p.Hashes) == 0 {
			continue
		}
		handled, total := make([]int64, sub.Tasks), int64(0)
		for in, part := range inputs(sub) {
			m := l.Board.Mark(part)
			handled[sub.Task(part.Index)] += m.Records - m.Forwarded
			if total += m.Records - m.Forwarded; !in.Repartition {
				p.Read, p.Forwarded = p.Read+m.Records, p.Forwarded+m.Forwarded
			}
		}
		if total > 0 {
			most := slices.Max(handled)
			p.Busiest, p.Skew = int32(slices.Index(handled, most)), float64(most)*float64(sub.Tasks)/float64(total)
		}
		// What is forwarded ahead of its turn has not been counted as read yet.
		p.Forwarded = min(p.Forwarded, p.Read)
		all = append(all, p)
	}
	return all
}
