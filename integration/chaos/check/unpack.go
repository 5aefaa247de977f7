package check

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// unpack rewrites the join's rows as if each record had a row and an expiry of its own. One that is
// malformed, or would go too early, stays as it is, and so is found wrong.
//
// A shared row goes with its latest record. So while that is not expired, those that are do not count.
// Blocks go in the order of their numbers, so one may also wait for an earlier block of its partition.
func unpack(rows []*kgo.Record, watermark int64) (single []*kgo.Record) {
	expired := func(row []byte) bool { return watermark > due(row)+grace }
	lingering := map[string]bool{}
	var liveBlocks []*kgo.Record
	spentBlocks := map[*kgo.Record]bool{}
	for _, r := range rows {
		var parts []*kgo.Record
		add := func(key, value []byte) {
			parts = append(parts, &kgo.Record{Key: key, Value: value, Partition: r.Partition, Offset: r.Offset})
		}
		key, value := &cursor{rest: r.Key}, &cursor{rest: r.Value}
		switch tag := string(key.take(1)); {
		case tag == "b":
			for len(value.rest) > 0 && !value.bad {
				row := slices.Concat(value.field(), make([]byte, 4))
				if held := value.field(); !expired(row) {
					add(row, held)
					add(expiryKey(row, due(row)), nil)
				}
			}
			if spentBlocks[r] = len(parts) == 0 && len(r.Value) > 0 && !value.bad; len(parts) > 0 {
				liveBlocks = append(liveBlocks, r)
			}
		case tag == "x" && len(r.Value) > 0:
			latest := key.time()
			for row := key.rest; !value.bad; row = value.field() {
				if expired(row) {
					lingering[string(row)] = true
				} else {
					add(expiryKey(row, due(row)), nil)
				}
				if key.bad = key.bad || due(row) > latest; len(value.rest) == 0 {
					break
				}
			}
		}
		if len(parts) == 0 || key.bad || value.bad {
			parts = []*kgo.Record{r}
		}
		single = append(single, parts...)
	}
	return slices.DeleteFunc(single, func(r *kgo.Record) bool {
		return lingering[string(r.Key)] || spentBlocks[r] && slices.ContainsFunc(liveBlocks, func(live *kgo.Record) bool {
			return live.Partition == r.Partition && bytes.HasPrefix(live.Key, r.Key[:min(2, len(r.Key))]) && bytes.Compare(live.Key, r.Key) < 0
		})
	})
}

// due returns the last time that a partner of a row's record could have.
func due(row []byte) int64 {
	key := &cursor{rest: row}
	key.take(1)
	key.take(int(key.unsigned(2)))
	return key.time() + reach
}

func expiryKey(row []byte, due int64) []byte {
	return append(binary.BigEndian.AppendUint64([]byte("x"), uint64(due)^1<<63), row...)
}
