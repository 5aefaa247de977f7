package sim_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/internal/testing/patterntest"
	"github.com/kappa/kappa/kstream"
	"github.com/kappa/kappa/pattern"
	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
	"github.com/kappa/kappa/store"
)

// patternJob looks for a random pattern, and keeps each key's events in a list and a map.
func patternJob(tr *trial) (midway, atLast func()) {
	// A key's ways to match multiply with its events, unless time bounds them.
	spec, grace := patterntest.Random(tr.rng), pick[int64](tr.rng, 0, 4, 20)
	spec.Within = min(cmp.Or(spec.Within, 15), 15)
	records := make([]patterntest.Record, len(tr.log))
	for i, e := range tr.log {
		records[i] = patterntest.Record{ID: i, Kind: tr.rng.IntN(patterntest.Kinds), N: tr.rng.IntN(5), Time: e.time}
	}
	record := func(v []byte) patterntest.Record { return records[v[1]] }
	matches, timeouts := pattern.Find(tr.keyed, "pattern", patterntest.Build(spec, record).WithGrace(ms(grace)))
	kstream.MapValues(matches, func(k string, m pattern.Match[[]byte]) []byte { return []byte(k + patterntest.Show(m, record)) }).To(bytesTopic[string]("found"))
	kstream.MapValues(timeouts, func(k string, m pattern.Match[[]byte]) []byte {
		return []byte(k + patterntest.TimeOut(patterntest.Show(m, record)))
	}).To(bytesTopic[string]("found"))

	accepted, _ := tr.inOrder(grace)
	byKey := map[string][]patterntest.Record{}
	for _, e := range accepted {
		byKey[e.key] = append(byKey[e.key], records[e.id])
	}
	return nil, func() {
		got := map[string][]string{}
		for _, value := range tr.output("found") {
			got[string(value[:1])] = append(got[string(value[:1])], string(value[1:]))
		}
		for key := range 'z' {
			if want := spec.Naive(byKey[string(key)]); !want.Ambiguous {
				require.ElementsMatch(tr, want.Results, got[string(key)], "%+v", spec)
			}
		}
		tr.requireNoState()
	}
}

// membersJob keeps each key's last three events in a list, and those with new remainders in a map, and makes a table of both.
func membersJob(tr *trial) (midway, atLast func()) {
	ordered, _ := kstream.OrderByTime(tr.keyed, "order", ms(4))
	recent, firsts := store.NewList("recent", serde.String(), serde.Bytes()), store.NewMap("firsts", serde.String(), serde.Int32(), serde.Bytes())
	totals := store.NewKeyValue("totals", serde.String(), serde.Bytes())
	kstream.ProcessTable(ordered, "rows", serde.Bytes(), func(ctx processor.Context, set func(serde.Optional[[]byte]) error) processor.Func[string, []byte] {
		recent, firsts, totals := recent.Open(ctx), firsts.Open(ctx), totals.Open(ctx)
		return func(r processor.Record[string, []byte]) error {
			id, field := r.Value[1:], int32(r.Value[1]%4)
			_, known, err := firsts.Get(r.Key, field)
			if known {
				err = firsts.Delete(r.Key, field)
			} else if err == nil {
				err = firsts.Put(r.Key, field, id)
			}
			var all []byte
			err = errors.Join(err, recent.Append(r.Key, id), recent.Trim(r.Key, 3), totals.Update(r.Key, func(ids *[]byte, _ bool) bool {
				*ids = append(*ids, id...)
				all = *ids
				return true
			}))
			size, failure := firsts.Len(r.Key)
			row := fmt.Append(nil, all, bytes.Join(slices.Collect(recent.Scan(r.Key)), nil), size, maps.Collect(firsts.Scan(r.Key)))
			return errors.Join(err, failure, set(serde.Some(row)))
		}
	}, recent, firsts, totals).To(bytesTopic[string]("rows"))

	accepted, _ := tr.inOrder(4)
	want, ids, fields := map[string]string{}, map[string][]byte{}, map[string]map[int32][]byte{}
	for _, e := range accepted {
		if fields[e.key] == nil {
			fields[e.key] = map[int32][]byte{}
		}
		ids[e.key] = append(ids[e.key], e.id)
		all, own, field := ids[e.key], fields[e.key], int32(e.id%4)
		if own[field] = append(own[field], e.id); len(own[field]) > 1 {
			delete(own, field)
		}
		want[strconv.Quote(e.key)] = fmt.Sprintf("%v %v %v %v", all, all[max(len(all)-3, 0):], len(own), own)
	}
	return nil, func() { require.Equal(tr, want, tr.lastValues("rows")) }
}

// lastValues returns each key's in a topic of one partition.
func (tr *trial) lastValues(topic string) map[string]string {
	rows := map[string]string{}
	for _, r := range tr.cluster.Log(wire.Partition{Topic: topic}) {
		if rows[string(r.Key)] = string(r.Value); r.Value == nil {
			delete(rows, string(r.Key))
		}
	}
	return rows
}
