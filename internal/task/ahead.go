package task

import (
	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// lookup is one input's need of another's table. Records wait for what the table's partition held
// when they were first heard of, and no longer: a table that is always being written would otherwise
// hold them up for ever.
type lookup struct {
	table *Input
	// The records before offset covered need the table up to offset needed, which is -1 until it is known.
	covered, needed int64
	// stale says that the table's end was heard of too long before those records.
	stale bool
}

// freshFor is how long a partition's end is believed, in milliseconds.
const freshFor = 100

// mayLookUp reports whether the input's decoded record would find in its tables what it should.
// If one of them has to be read ahead first, that has begun.
func (in *Input) mayLookUp() bool {
	for i := range in.lookups {
		l := &in.lookups[i]
		table := l.table
		if in.records[0].Offset >= l.covered {
			l.covered, l.needed = max(in.end, in.fed), -1
			table.awaitUpstream()
		}
		if table.backlog.Pending() {
			return false
		}
		if l.needed < 0 {
			l.needed = min(table.high, table.bound)
			l.stale = table.bound == eventtime.End && len(table.spec.Upstream) == 0 && in.task.now-table.fedAt > freshFor
		}
		switch {
		case len(table.records) == 0 && table.fed < l.needed:
			// Committed rows may lie behind another writer's open transaction.
			return false
		case len(table.records) > 0 && table.spec.Node.ReadsAhead && (l.stale || table.mark.Ahead < l.needed):
			if !table.paused() {
				table.beginAhead(l.needed, l.stale)
				l.stale = false
			}
			return false
		}
	}
	return true
}

// mayDelete reports whether the input's decoded record may go to its table. A delete must wait until
// the table has been read ahead for the records that are waiting, or the key's next row would pass for its
// first once the delete has been forgotten.
func (in *Input) mayDelete() bool {
	if in.spec.Node.Source.Table && in.records[0].Value != nil {
		return true
	}
	for _, reader := range in.readers {
		if reader.decoded && !reader.mayLookUp() {
			return false
		}
	}
	return true
}

// ahead is the reading of a table's input beyond its turn. Its records then go only to the
// table's store of first rows, or to the tasks of their keys, and no other input is read meanwhile.
type ahead struct {
	input *Input
	// to is the offset at which it ends, or -1 until a Feed has told the partition's end.
	to int64
	// records and rest are what the input had in hand, if that reaches far enough. Otherwise
	// rest is nil, and they will be fetched again.
	records []wire.Record
	rest    wire.Supply
}

func (in *Input) beginAhead(needed int64, stale bool) {
	in.decoded = false
	if !stale && in.fed >= needed {
		in.task.ahead = ahead{in, in.fed, in.records, in.rest}
		in.rest = in.rest.Rest()
		return
	}
	in.task.ahead = ahead{input: in, to: -1}
	in.moveTo(max(in.mark.Ahead, in.mark.Next))
}

func (in *Input) moveTo(offset int64) {
	in.records, in.fed, in.end, in.moved = nil, offset, -1, true
}

// readAhead takes one step, and reports whether there was one to take.
func (t *Task) readAhead() (bool, error) {
	in, a := t.ahead.input, &t.ahead
	if a.to < 0 && in.end >= 0 {
		a.to = min(in.high, in.bound)
	}
	switch {
	case in.failure != nil:
		return false, in.failure
	case len(in.records) > 0:
		return true, in.deliverAhead()
	case a.to < 0 || in.fed < a.to:
		return false, nil
	}
	if in.mark.Ahead = in.fed; a.rest == nil {
		in.moveTo(in.mark.Next)
	} else {
		in.records, in.rest = a.records, a.rest
	}
	t.ahead = ahead{}
	return true, nil
}

// deliverAhead passes over a record that is bad. It is dealt with when its turn comes.
func (in *Input) deliverAhead() error {
	if r := &in.records[0]; r.Offset >= in.mark.Ahead {
		if !in.skipped(r) && in.decode(r) == nil {
			if err := in.handleAhead(r); err != nil {
				return err
			}
		}
		if in.task.err != nil {
			return in.task.err
		}
		in.mark.Ahead = r.Offset + 1
	}
	in.dropHead()
	return nil
}

func (in *Input) handleAhead(r *wire.Record) (err error) {
	m, mark := &in.meta, &in.mark
	if w := &mark.AheadWatermark.Value; in.spec.Writer == nil && mark.AheadWatermark.Valid && in.setOrigins(r, max(mark.Watermark, *w), max(mark.LogWatermark, *w)) {
		*w = max(*w, in.shownTime(r)-in.timing.Delay)
	}
	switch {
	case in.sentBeforeRescale(r):
	case m.Misplaced:
		err = in.forward(r)
	case in.spec.Node.ReadsAhead:
		m.Ahead, m.Origin, m.LogOrigin = true, m.Time, m.Time
		err = in.reader.Deliver(m)
		m.Ahead = false
	}
	return err
}
