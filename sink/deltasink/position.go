package deltasink

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// position is a sink's in one partition. Delta keeps only a number for each application id. So the position's last number
// is that, and its other text is part of the id. Whenever that text changes, there is a new id, of the next generation.
type position struct {
	generation int
	// The number stands between the two texts. It is -1 if there is none.
	before, after string
	number        int64
}

func (p position) String() string {
	if p.number < 0 {
		return p.before
	}
	return p.before + strconv.FormatInt(p.number, 10) + p.after
}

var lastNumber = regexp.MustCompile(`(?s)^(.*?)(0|[1-9][0-9]{0,17})([^0-9]*)$`)

// next returns the position that follows p with the given text.
func (p position) next(text string) position {
	next := position{generation: p.generation, before: text, number: -1}
	if parts := lastNumber.FindStringSubmatch(text); parts != nil {
		next.before, next.after = parts[1], parts[3]
		next.number, _ = strconv.ParseInt(parts[2], 10, 64) // it has too few digits to fail
	}
	if p.generation == 0 || next.before != p.before || next.after != p.after || next.number < p.number {
		next.generation++
	}
	return next
}

// owner begins the ids of a sink's partition, and has the format's version.
func owner(sink string, partition int32) string {
	return fmt.Sprintf("kappa 1 %s %d ", sink, partition)
}

func (p position) transaction(owner string, now int64) *transaction {
	return &transaction{AppID: fmt.Sprintf("%s%d %d %s%s", owner, p.generation, len(p.before), p.before, p.after), Version: p.number + 1, LastUpdated: &now}
}

// positionIn returns the one of the highest generation. It is empty if there is none.
func positionIn(transactions map[string]*transaction, owner string) (position, error) {
	latest := position{number: -1}
	for id, t := range transactions {
		rest, ours := strings.CutPrefix(id, owner)
		if !ours {
			continue
		}
		var generation, at int
		parts := strings.SplitN(rest, " ", 3)
		if _, err := fmt.Sscan(rest, &generation, &at); err != nil || len(parts) < 3 || at < 0 || at > len(parts[2]) {
			return latest, fmt.Errorf("the application id %.200q in the table's log is no position", id)
		}
		if generation > latest.generation {
			latest = position{generation, parts[2][:at], parts[2][at:], t.Version - 1}
		}
	}
	return latest, nil
}
