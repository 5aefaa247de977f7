package join

import (
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/graph/rowkey"
	"github.com/kappa/kappa/internal/operator"
	"github.com/kappa/kappa/internal/state"
)

// This file takes a key out of the rows that it shares with others. The task deletes its own.

// ofKey reports whether the key of a record's row is one of the user's key's.
func ofKey(rowKey []byte, key flow.Forgotten) bool {
	own, _ := rowkey.StreamJoin.Key(rowKey)
	return key.Is(own)
}

// forget follows [blocks.close]. It may be called on nil.
func (l *blocks) forget(key flow.Forgotten) error {
	if l == nil {
		return nil
	}
	for _, b := range l.closed {
		value, err := l.value(b.serial)
		var kept []byte
		for f := (operator.Fields{Rest: value}); len(f.Rest) > 0; {
			if r := readBlockRecord(&f); !ofKey(r.stem, key) {
				kept = operator.AppendField(operator.AppendField(kept, r.stem), r.held)
			}
		}
		if err == nil && len(kept) < len(value) {
			err = l.store.Set(string(l.rowKey(b.serial)), b.latest, kept)
		}
		if l.store.Borrow(-blockEntrySize * int64(b.records)); err != nil {
			return err
		}
	}
	l.index, l.closed, l.gone = blockIndex{}, nil, 0
	return l.load()
}

// forgetExpiries follows [operator.Expiries.Close].
func forgetExpiries(queue *state.Queue[string], key flow.Forgotten) error {
	for row, err := range queue.Rows.Scan("", "", false) {
		if err == nil {
			err = queue.Rows.Load(row)
		}
		if err != nil {
			return err
		}
		time, first := state.SplitQueueKey(row.Key())
		var others operator.Expiries
		found, f := false, operator.Fields{Rest: []byte(row.Value)}
		var kept [][]byte
		for rowKey := []byte(first); rowKey != nil; rowKey = f.Bytes() {
			if ofKey(rowKey, key) {
				found = true
			} else {
				kept = append(kept, rowKey)
			}
		}
		if !found {
			continue
		}
		queue.Delete(row.Key())
		for _, rowKey := range kept {
			others.Add(queue, time, rowKey)
		}
		others.Close(queue)
	}
	return nil
}
