package task

// lead measures how far a task has run ahead of the slowest source partition
// that has unread records. It counts records, not event time: state grows with
// records, and a limit in time would suit either a live stream or a replay of
// years, never both.
//
// The slowest task has no lead, so somebody always moves.
type lead struct {
	slowest int64
	// steps has the records read beyond slowest, by the watermark they led to.
	steps []step
	total int64
}

type step struct{ watermark, records int64 }

// stepSize is how many records share a step, which bounds their number.
const stepSize = 1024

func (l *lead) note(watermark int64, records int) {
	if records == 0 || watermark <= l.slowest {
		return
	}
	if n := len(l.steps); n == 0 || l.steps[n-1].records >= stepSize {
		l.steps = append(l.steps, step{})
	}
	last := &l.steps[len(l.steps)-1]
	last.watermark, last.records = watermark, last.records+int64(records)
	l.total += int64(records)
}

func (l *lead) hear(slowest int64) {
	l.slowest = slowest
	for len(l.steps) > 0 && l.steps[0].watermark <= slowest {
		l.total -= l.steps[0].records
		l.steps = l.steps[1:]
	}
}

func (l *lead) records() int64 { return l.total }
