// Package envelope is the format of a value in a repartition or forward topic:
//
//	byte     version, 1
//	byte     flags: 1 the value is null, 2 a log origin follows, 4 a source follows,
//	         8 a timestamp follows, 16 the value is several records combined
//	uvarint  event time
//	uvarint  origin - event time
//	uvarint  origin - log origin                        (flag 2)
//	uint32, uvarint, uvarint  topic ID, partition, offset  (flag 4)
//	varint   timestamp in the source - event time       (flag 8)
//	the value's own bytes
//
// The record's key and headers are the user's. Its Kafka timestamp is the time
// of writing, so that no retention setting can mistake it for old.
package envelope

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
)

const version = 1

const (
	nullValue = 1 << iota
	hasLogOrigin
	hasSource

	hasWritten
	combined
	// KnownFlags are those that [Open] accepts.
	KnownFlags = nullValue | hasLogOrigin | hasSource | hasWritten | combined
)

// Content says what an envelope holds, besides the times and the source.
type Content struct {
	// Null says that no value follows, and Combined that it stands for several records.
	Null, Combined bool
	// Written has it carry [flow.Meta.Written].
	Written bool
}

// Append appends the envelope's head. Unless the value is null, its bytes go after it.
func Append(dst []byte, m *flow.Meta, c Content) []byte {
	var flags byte
	if c.Null {
		flags |= nullValue
	}
	if c.Combined {
		flags |= combined
	}
	if c.Written && m.Written != m.Time {
		flags |= hasWritten
	}
	if m.LogOrigin != m.Origin {
		flags |= hasLogOrigin
	}
	if m.Source.Topic != 0 {
		flags |= hasSource
	}
	dst = binary.AppendUvarint(append(dst, version, flags), uint64(m.Time))
	dst = binary.AppendUvarint(dst, uint64(m.Origin-m.Time))
	if flags&hasLogOrigin != 0 {
		dst = binary.AppendUvarint(dst, uint64(m.Origin-m.LogOrigin))
	}
	if flags&hasSource != 0 {
		dst = binary.BigEndian.AppendUint32(dst, m.Source.Topic)
		dst = binary.AppendUvarint(dst, uint64(m.Source.Partition))
		dst = binary.AppendUvarint(dst, uint64(m.Source.Offset))
	}
	if flags&hasWritten != 0 {
		dst = binary.AppendVarint(dst, m.Written-m.Time)
	}
	return dst
}

// Combined reports whether an envelope that [Open] has accepted stands for several records.
func Combined(src []byte) bool { return src[1]&combined != 0 }

var errDamaged = errors.New("the value is not a repartition envelope; only this application may write to its internal topics")

// Open sets m's times and source, and returns the value's bytes: nil for a null.
func Open(src []byte, m *flow.Meta) ([]byte, error) {
	if len(src) < 2 {
		return nil, errDamaged
	}
	if src[0] != version {
		return nil, fmt.Errorf("the value has envelope format %d, and this kappa reads format %d; upgrade kappa, or stop whatever else writes to the topic", src[0], version)
	}
	flags, r := src[1], reader{rest: src[2:]}
	time := r.number()
	origin := time + r.number()
	logOrigin := origin
	if flags&hasLogOrigin != 0 {
		logOrigin -= r.number()
	}
	var source flow.Position
	if flags&hasSource != 0 {
		topic, partition, offset := r.uint32(), r.number(), r.number()
		source = flow.Position{Topic: topic, Partition: int32(partition), Offset: offset}
		r.bad = r.bad || topic == 0 || partition > math.MaxInt32
	}
	written := time
	if flags&hasWritten != 0 {
		written += r.signed()
	}
	if flags&^KnownFlags != 0 || flags&nullValue != 0 && len(r.rest) > 0 {
		return nil, errDamaged
	}
	if r.bad || time > eventtime.Max || origin < time || logOrigin < time {
		return nil, errDamaged
	}
	m.Time, m.Origin, m.LogOrigin, m.Written, m.Source = time, origin, logOrigin, written, source
	if flags&nullValue != 0 {
		return nil, nil
	}
	return r.rest, nil
}

type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) number() int64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || int64(v) < 0 {
		r.bad = true
		return 0
	}
	r.rest = r.rest[n:]
	return int64(v)
}

func (r *reader) signed() int64 {
	v, n := binary.Varint(r.rest)
	r.rest, r.bad = r.rest[max(n, 0):], r.bad || n <= 0
	return v
}

func (r *reader) uint32() uint32 {
	if len(r.rest) < 4 {
		r.bad = true
		return 0
	}
	v := binary.BigEndian.Uint32(r.rest)
	r.rest = r.rest[4:]
	return v
}
