package conformance

import (
	"slices"
	"strings"
)

// difference reports whether a record meets a deliberate difference from Kafka Streams, or a defect
// of it, given the records before. docs/kafka-streams.md lists them all.
type difference func(s scenario, i int) bool

// common returns the scenario without the records that meet a difference.
func (s scenario) common(differences []difference) scenario {
	s.records = slices.Clone(s.records)
	for i := 0; i < len(s.records); {
		if slices.ContainsFunc(differences, func(meets difference) bool { return meets(s, i) }) {
			s.records = slices.Delete(s.records, i, i+1)
		} else {
			i++
		}
	}
	return s
}

// streamTime returns the highest time before the i-th record, in either topic.
func (s scenario) streamTime(i int) int64 {
	highest := int64(-1)
	for _, r := range s.records[:i] {
		highest = max(highest, r.time)
	}
	return highest
}

// keyless is dropped by a repartition in Kafka Streams.
func keyless(s scenario, i int) bool { return s.keyOf(s.records[i]) == null }

// keylessAhead moves kappa's watermark, and no operator's clock in Kafka Streams.
func keylessAhead(s scenario, i int) bool {
	r := s.records[i]
	return keyless(s, i) && !slices.ContainsFunc(s.records[:i], func(p record) bool { return p.topic == r.topic && p.time >= r.time })
}

// keylessVersionAhead is keylessAhead for the table of an as-of join.
func keylessVersionAhead(s scenario, i int) bool {
	return s.records[i].topic == right && keylessAhead(s, i)
}

// outOfOrder starts a suppression at its origin in kappa, and at its time in Kafka Streams.
func outOfOrder(s scenario, i int) bool { return s.records[i].time < s.streamTime(i) }

// lastMoment may change a session that suppress in Kafka Streams has released 1 ms before it closes.
func lastMoment(s scenario, i int) bool { return s.streamTime(i) >= s.records[i].time+s.grace }

// behindEitherSide joins, in Kafka Streams, whatever the other store has not yet expired. Where a
// record reaches no way ahead, the store expires its partner 1 ms early.
func behindEitherSide(s scenario, i int) bool {
	return s.streamTime(i) > s.records[i].time+s.grace || s.step == 0 && lastMoment(s, i)
}

// unmatchedAtOnce is emitted by Kafka Streams without its grace, though a partner may yet come.
func unmatchedAtOnce(s scenario, i int) bool {
	r := s.records[i]
	if r.topic == left {
		return r.time+s.step < s.streamTime(i)
	}
	return strings.HasSuffix(s.operator, "outer") && r.time+s.size < s.streamTime(i)
}

// racingLookup is late, or has an answer in Kafka Streams that depends on how the topics interleave.
func racingLookup(s scenario, i int) bool {
	r := s.records[i]
	if r.topic == right {
		return false
	}
	for j, v := range s.records {
		expired := j < i && v.time > r.time+s.grace
		racing := v.key == s.keyOf(r) && v.time <= r.time && (j > i || s.origin(j) > r.time)
		if v.topic == right && (expired || racing) {
			return true
		}
	}
	return s.late(i)
}

// behindForgottenDelete is a version older than a delete that overwrote a version of its own time.
// The versioned store of Kafka Streams can keep no trace of such a delete.
func behindForgottenDelete(topic string) difference {
	return func(s scenario, i int) bool {
		r, written := s.records[i], map[int64]bool{}
		for _, p := range s.records[:i] {
			if r.topic != topic || p.topic != topic || p.key != r.key || p.time <= r.time {
				continue
			}
			if p.value == null && written[p.time] {
				return true
			}
			written[p.time] = p.value != null
		}
		return false
	}
}
