package control

import (
	"encoding/json"
	"fmt"

	"github.com/kappa/kappa/internal/kafka"
	"github.com/kappa/kappa/internal/kafka/wire"
)

// format is the version of the JSON records that this package defines.
const format = 1

// Operation is something that is done to a stopped application in several steps.
type Operation string

// The operations.
const (
	Reset Operation = "reset"
	// Rewind is a reset that an instance began, on finding that its offsets had been moved.
	Rewind  Operation = "rewind"
	Delete  Operation = "delete"
	Import  Operation = "import"
	Rescale Operation = "rescale"
)

// Intent says that an operation has begun and not ended. No instance runs meanwhile.
type Intent struct {
	Operation Operation `json:"operation"`
	// Command is what to run in order to finish it.
	Command string `json:"command"`
	// To is a reset's start as the user gave it, and Offsets is what that came to.
	To      string  `json:"to,omitempty"`
	Offsets Offsets `json:"offsets,omitempty"`
	// Remake has the topics that are to be made again, since they may be gone by now.
	Remake []kafka.TopicSpec `json:"remake,omitempty"`
	// Stage is how far a rescale has come.
	Stage Stage `json:"stage,omitempty"`
}

// Record returns the intent as it is stored.
func (i *Intent) Record() Record { return encode(IntentKey, i) }

// Intent returns the unfinished operation, or nil.
func (l Log) Intent() (*Intent, error) { return decode[Intent](IntentKey, l.Get(IntentKey)) }

// Imported says which state was copied from another application.
type Imported struct {
	// Ends has where the copy ends in each changelog partition.
	Ends Offsets `json:"ends"`
}

// Record returns it as it is stored.
func (i *Imported) Record() Record { return encode(ImportedKey, i) }

// Imported returns what has been imported since the last reset, or nil.
func (l Log) Imported() (*Imported, error) { return decode[Imported](ImportedKey, l.Get(ImportedKey)) }

// Offsets is offsets by topic and partition.
type Offsets map[string]map[int32]int64

// Nest is the inverse of [Offsets.Flat].
func Nest(flat map[wire.Partition]int64) Offsets {
	nested := Offsets{}
	for p, offset := range flat {
		if nested[p.Topic] == nil {
			nested[p.Topic] = map[int32]int64{}
		}
		nested[p.Topic][p.Index] = offset
	}
	return nested
}

// Flat returns the offsets by partition.
func (o Offsets) Flat() map[wire.Partition]int64 {
	flat := map[wire.Partition]int64{}
	for topic, offsets := range o {
		for i, offset := range offsets {
			flat[wire.Partition{Topic: topic, Index: i}] = offset
		}
	}
	return flat
}

type versioned[T any] struct {
	Version int `json:"version"`
	Value   *T  `json:"value"`
}

func encode[T any](key string, value *T) Record {
	b, _ := json.Marshal(versioned[T]{format, value}) // this package's types always encode
	return Record{Key: key, Value: b}
}

func decode[T any](key string, b []byte) (*T, error) {
	if b == nil {
		return nil, nil
	}
	var v versioned[T]
	if err := json.Unmarshal(b, &v); err != nil || v.Version != format || v.Value == nil {
		return nil, fmt.Errorf("key %q of the control topic is not a record of format %d; upgrade kappa, or stop whatever else writes there", key, format)
	}
	return v.Value, nil
}
