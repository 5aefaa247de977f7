package request

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/kappa/kappa/processor"
	"github.com/kappa/kappa/serde"
)

// Letter is what the headers of a dead letter, or of a record that was set aside, say.
type Letter struct {
	processor.Position
	Node, Error string
	Timestamp   int64
	// Way is zero if the letter is from a release that wrote none.
	Way Way
}

// Way is how a letter can be put back in.
type Way struct {
	Version int    `json:"version"`
	App     string `json:"app"`
	// Input and Partition are where the task read the letter's bytes. Input is empty if it cannot be put back.
	Input     string `json:"input,omitempty"`
	Partition int32  `json:"partition,omitempty"`
	// Step tells the node from others, should its name change.
	Step uint32 `json:"step,omitempty"`
	// Time is the event time, or 0 if the record could not be decoded.
	Time     int64 `json:"time,omitempty"`
	Combined bool  `json:"combined,omitempty"`
	// Skipped says that an operator had it passed over.
	Skipped bool `json:"skipped,omitempty"`
	// Backfill is the ID of the one that met the record, if any did.
	Backfill string `json:"backfill,omitempty"`
}

const wayHeader = "kappa-redrive"

// AppendHeaders returns a record's headers with the letter's after them.
func (l *Letter) AppendHeaders(headers []serde.Header) []serde.Header {
	l.Way.Version = version
	way, _ := json.Marshal(l.Way) // this type always encodes
	return append(slices.Clip(headers),
		serde.Header{Key: processor.HeaderError, Value: []byte(l.Error)},
		serde.Header{Key: processor.HeaderNode, Value: []byte(l.Node)},
		serde.Header{Key: processor.HeaderTopic, Value: []byte(l.Topic)},
		serde.Header{Key: processor.HeaderPartition, Value: strconv.AppendInt(nil, int64(l.Partition), 10)},
		serde.Header{Key: processor.HeaderOffset, Value: strconv.AppendInt(nil, l.Offset, 10)},
		serde.Header{Key: processor.HeaderTimestamp, Value: strconv.AppendInt(nil, l.Timestamp, 10)},
		serde.Header{Key: wayHeader, Value: way},
	)
}

// CutLetter is the inverse of [Letter.AppendHeaders]. It takes the last header of each name, since a letter that was
// fed back and failed again has its earlier cause too. If one is missing or malformed, it takes none and returns nil.
func CutLetter(headers []serde.Header) (*Letter, []serde.Header) {
	rest, whole := slices.Clone(headers), true
	text := func(name string) string {
		for i, h := range slices.Backward(rest) {
			if h.Key == name {
				rest = slices.Delete(rest, i, i+1)
				return string(h.Value)
			}
		}
		whole = whole && name == wayHeader
		return ""
	}
	number := func(name string, bits int) int64 {
		n, err := strconv.ParseInt(text(name), 10, bits)
		whole = whole && err == nil
		return n
	}
	l := &Letter{
		Position: processor.Position{Topic: text(processor.HeaderTopic), Partition: int32(number(processor.HeaderPartition, 32)), Offset: number(processor.HeaderOffset, 64)},
		Node:     text(processor.HeaderNode), Error: text(processor.HeaderError), Timestamp: number(processor.HeaderTimestamp, 64),
	}
	if way := text(wayHeader); !whole || way != "" && json.Unmarshal([]byte(way), &l.Way) != nil {
		return nil, headers
	}
	return l, rest
}
