package op

import "github.com/kappa/kappa/internal/core"

// expiries gathers the keys of rows that may be removed some time after they expire, so that
// dozens of them cost one row in a queue. That row has the latest of their times and the first
// of their keys, and in its value the other keys, as fields.
type expiries struct {
	first, others []byte
	latest        int64
}

// fullExpiries is the size of the other keys at which the row is put.
const fullExpiries = 2 << 10

func (e *expiries) add(q *core.Queue[string], time int64, rowKey []byte) {
	if len(rowKey) > fullExpiries {
		q.Put(q.Key(time, rowKey), 0, "")
		return
	}
	if len(e.first) == 0 {
		e.first, e.latest = append(e.first, rowKey...), time
	} else {
		e.others, e.latest = appendField(e.others, rowKey), max(e.latest, time)
	}
	if len(e.others) >= fullExpiries {
		e.close(q)
	}
}

// close puts what has been gathered. It must come before each commit.
func (e *expiries) close(q *core.Queue[string]) {
	if len(e.first) > 0 {
		q.Put(q.Key(e.latest, e.first), 0, string(e.others))
		e.first, e.others = e.first[:0], e.others[:0]
	}
}

// drainExpiries is [drain] for a queue whose rows may each stand for several keys.
func drainExpiries(n *core.Node, q *core.Queue[string], t int64, expire func(rowKey string) error) (done bool, err error) {
	return whileDue(n, q, t, func() error {
		head, _ := q.Head() // whileDue has found it
		if err := q.Rows.Load(head); err != nil {
			return err
		}
		others := fields{rest: []byte(head.Value)}
		_, first := q.Pop()
		err := expire(first)
		for err == nil && len(others.rest) > 0 {
			key := others.bytes()
			if len(key) == 0 {
				return errFields
			}
			err = expire(string(key))
		}
		return err
	})
}
