package progress

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/kappa/kappa/internal/base/eventtime"
	"github.com/kappa/kappa/internal/graph/flow"
	"github.com/kappa/kappa/internal/kafka/wire"
	"github.com/kappa/kappa/serde"
)

// Mark is a task's committed progress in one input partition.
type Mark struct {
	// Next is the offset of the next record to read.
	Next int64
	// Watermark is the partition's. LogWatermark is what the log alone makes it.
	Watermark, LogWatermark int64
	// Idle says that the partition was at its end and had been silent.
	Idle bool
	// Behind says that the partition had unread records.
	Behind bool
	// Busy says that the task had not finished acting on its watermarks.
	Busy bool
	// Ahead is the offset up to which the partition has been read ahead for its table's first rows.
	Ahead int64
	// AheadWatermark is what the log makes the watermark at Ahead. It is valid if the records up to there
	// that belong to other tasks have been forwarded.
	AheadWatermark serde.Optional[int64]
	// Rescaled is what had been forwarded ahead when the number of tasks last changed.
	Rescaled Sent
	// First is the offset up to which a forward topic goes before the partitions of its source. A rescale
	// may have made the later records of its keys the task's own.
	First int64
	// Early is the early watermark of a partition of the user's, where that is above Watermark.
	Early serde.Optional[int64]
	// Records counts those that have been read, and Forwarded those of them that went to other tasks.
	Records, Forwarded int64
	// Pause says why the partition is not being read.
	Pause Pause
	// Requests is the offset before which those for this partition have been carried out.
	Requests int64
	// Topology is the signature of the one that committed the mark, or 0.
	Topology uint32
	// Times are the task's, and so the same for each of its partitions.
	Times []Time
	// Lineage is drawn when a task first commits. Local state of another
	// lineage comes from before a reset.
	Lineage uint64
	// Changelog is at most the sum of the ends of the task's changelogs, whose
	// names have the checksum Stores.
	Changelog int64
	Stores    uint32
	// Topic is a checksum of the id of the partition's topic, or 0 if brokers give none.
	Topic uint32
	// Width is how many partitions the topic had when this one was first read.
	Width int32
}

// Pause is why a partition is paused.
type Pause int8

// The reasons.
const (
	Running Pause = iota
	// Asked is an operator's pause.
	Asked
	// Switching is that at the end of a backfill.
	Switching
	// Exporting is that while the stores are exported.
	Exporting
)

// Sent says that the records before an offset have been forwarded, if they belonged to another of so many tasks.
type Sent struct {
	Until int64
	Tasks int32
}

// Time is how far a task has come in one respect, which [WatermarkID], [EarlyID] or [ClosedID] names.
type Time struct {
	ID   uint32
	Time int64
}

// WatermarkID names a task's watermark for a repartition topic that it writes.
func WatermarkID(topic string) uint32 { return flow.TopicID(topic) }

// EarlyID names its early watermark for that topic. A mark has it only while that is the higher.
func EarlyID(topic string) uint32 { return flow.TopicID(topic + "/early") }

// ClosedID names the time before which the i-th user of a store takes no more records.
func ClosedID(changelog string, i int) uint32 { return flow.TopicID(changelog + "/" + strconv.Itoa(i)) }

// These stand before a mark's other fields, where those are stored among the times. No topic has such a name.
var (
	aheadID          = uint32(0)
	aheadWatermarkID = flow.TopicID("/ahead")
	rescaledUntilID  = flow.TopicID("/rescaled/until")
	rescaledTasksID  = flow.TopicID("/rescaled/tasks")
	firstID          = flow.TopicID("/first")
	earlyID          = flow.TopicID("/early")
	recordsID        = flow.TopicID("/records")
	forwardedID      = flow.TopicID("/forwarded")
	pauseID          = flow.TopicID("/paused")
	requestsID       = flow.TopicID("/requests")
	topologyID       = flow.TopicID("/topology")
)

// Start returns the mark of a partition that has not been read yet.
func Start(next int64) Mark {
	return Mark{Next: next, Watermark: eventtime.Unknown, LogWatermark: eventtime.Unknown, Behind: true}
}

// SentAhead reports that records beyond Next may have been forwarded, among the present tasks.
func (m *Mark) SentAhead() bool { return m.Forwarded > 0 && m.Ahead > m.Next && m.AheadWatermark.Valid }

// Time returns one of the task's times, or core.Unknown and false.
func (m *Mark) Time(id uint32) (int64, bool) {
	for _, t := range m.Times {
		if t.ID == id {
			return t.Time, true
		}
	}
	return eventtime.Unknown, false
}

// The metadata is "kappa:", the version, ":" and then, in unpadded base64, a
// big-endian header followed by the times. A reader ignores those that it does not know.
const (
	markPrefix  = "kappa:"
	markVersion = 1
)

type header struct {
	Idle, Behind, Busy      bool
	Lineage                 uint64
	Watermark, LogWatermark int64
	Changelog               int64
	Stores, Topic           uint32
	Width                   int32
}

// Offset returns the mark as Kafka stores it.
func (m *Mark) Offset() wire.Offset {
	// No call can fail: the types have a fixed size.
	b, _ := binary.Append(nil, binary.BigEndian, header{m.Idle, m.Behind, m.Busy, m.Lineage, m.Watermark, m.LogWatermark, m.Changelog, m.Stores, m.Topic, m.Width})
	b, _ = binary.Append(b, binary.BigEndian, m.Times)
	add := func(present bool, id uint32, value int64) {
		if present {
			b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(b, id), uint64(value))
		}
	}
	add(m.Ahead > m.Next, aheadID, m.Ahead)
	add(m.Ahead > m.Next && m.AheadWatermark.Valid, aheadWatermarkID, m.AheadWatermark.Value)
	add(m.Rescaled.Until > m.Next, rescaledUntilID, m.Rescaled.Until)
	add(m.Rescaled.Until > m.Next, rescaledTasksID, int64(m.Rescaled.Tasks))
	add(m.First > m.Next, firstID, m.First)
	add(m.Early.Valid, earlyID, m.Early.Value)
	add(m.Records > 0, recordsID, m.Records)
	add(m.Forwarded > 0, forwardedID, m.Forwarded)
	add(m.Pause != Running, pauseID, int64(m.Pause))
	add(m.Requests > 0, requestsID, m.Requests)
	add(m.Topology != 0, topologyID, int64(m.Topology))
	return wire.Offset{Next: m.Next, Metadata: markPrefix + strconv.Itoa(markVersion) + ":" + base64.RawStdEncoding.EncodeToString(b)}
}

// ErrForeign says that an offset was committed by something else than kappa.
var ErrForeign = errors.New("the offset was not committed by kappa")

// Parse is the inverse of [Mark.Offset].
func Parse(o wire.Offset) (Mark, error) {
	rest, ok := strings.CutPrefix(o.Metadata, markPrefix)
	if !ok {
		return Start(o.Next), ErrForeign
	}
	version, text, _ := strings.Cut(rest, ":")
	if version != strconv.Itoa(markVersion) {
		return Mark{}, fmt.Errorf("the offset's metadata has format %.20q, and this kappa reads format %d; upgrade kappa", version, markVersion)
	}
	b, err := base64.RawStdEncoding.DecodeString(text)
	var h header
	if err == nil {
		var n int
		n, err = binary.Decode(b, binary.BigEndian, &h)
		b = b[n:]
	}
	size := binary.Size(Time{})
	if err != nil || len(b)%size != 0 {
		return Mark{}, fmt.Errorf("the offset's metadata %.100q is damaged; reset the application", o.Metadata)
	}
	m := Mark{
		Next: o.Next, Watermark: h.Watermark, LogWatermark: h.LogWatermark,
		Idle: h.Idle, Behind: h.Behind, Busy: h.Busy, Lineage: h.Lineage, Changelog: h.Changelog, Stores: h.Stores,
		Topic: h.Topic, Width: h.Width,
	}
	for ; len(b) > 0; b = b[size:] {
		m.set(Time{binary.BigEndian.Uint32(b), int64(binary.BigEndian.Uint64(b[4:]))})
	}
	return m, nil
}

func (m *Mark) set(t Time) {
	switch t.ID {
	case aheadID:
		m.Ahead = t.Time
	case aheadWatermarkID:
		m.AheadWatermark = serde.Some(t.Time)
	case rescaledUntilID:
		m.Rescaled.Until = t.Time
	case rescaledTasksID:
		m.Rescaled.Tasks = int32(t.Time)
	case firstID:
		m.First = t.Time
	case earlyID:
		m.Early = serde.Some(t.Time)
	case recordsID:
		m.Records = t.Time
	case forwardedID:
		m.Forwarded = t.Time
	case pauseID:
		m.Pause = Pause(t.Time)
	case requestsID:
		m.Requests = t.Time
	case topologyID:
		m.Topology = uint32(t.Time)
	default:
		m.Times = append(m.Times, t)
	}
}

// An offset at which an application has yet to begin has one of these as its metadata. That
// makes it no mark, but tells it from an offset that another tool has moved since.
const (
	presetAt       = "kappa-start:1"
	presetEarliest = "kappa-start:1:earliest"
)

// Preset returns the offset for a start at next.
func Preset(next int64) wire.Offset { return wire.Offset{Next: next, Metadata: presetAt} }

// PresetEarliest returns the offset for a start at a log's beginning, which is start for now.
func PresetEarliest(start int64) wire.Offset {
	return wire.Offset{Next: start, Metadata: presetEarliest}
}

// Earliest reports whether an offset is from [PresetEarliest].
func Earliest(o wire.Offset) bool { return o.Metadata == presetEarliest }

// Moved reports whether an offset is neither a mark nor a preset, and so another tool's.
func Moved(o wire.Offset) bool {
	return !strings.HasPrefix(o.Metadata, markPrefix) && !strings.HasPrefix(o.Metadata, presetAt)
}
