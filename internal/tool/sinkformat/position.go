// Package sinkformat has what sinks store, for them and for the sources that read it back.
package sinkformat

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
)

const positionVersion = 1

// Position is how far a topic's partition has been copied.
type Position struct {
	// Version is set when it is encoded.
	Version int `json:"version"`
	// Topic is the name in the topology, without AppVersion.
	Topic      string `json:"topic"`
	AppVersion string `json:"appVersion,omitempty"`
	// Replaced lists the earlier values of AppVersion, which may not take the target back.
	Replaced []string `json:"replaced,omitempty"`
	TopicID  string   `json:"topicId,omitempty"`
	Next     int64    `json:"next"`
	// Checked is a time, in Unix milliseconds, at which no tombstone from Next on had been removed.
	// Only a mirror of a compacted topic has it.
	Checked int64 `json:"checked,omitempty"`
}

func (p Position) String() string {
	p.Version = positionVersion
	text, _ := json.Marshal(p) // strings and numbers cannot fail
	return string(text)
}

// ParsePosition reads what [Position.String] wrote.
func ParsePosition(stored string) (p Position, _ error) {
	if err := json.Unmarshal([]byte(stored), &p); err != nil || p.Version != positionVersion || p.Next < 0 {
		return p, fmt.Errorf("%.200q is not of format %d; a later release of kappa may have written it", stored, positionVersion)
	}
	return p, nil
}

// TopicID returns a topic's id as Kafka's tools print it. It is empty before Kafka 2.8.
func TopicID(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}
